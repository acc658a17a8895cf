#include <cmath>

#include "rushlight/onnx/import/call.h"

namespace rushlight::onnx::importing {
namespace {

/// Before opset 7, `axis` says where the second operand's dimensions lie among the first's.
Symbol second_operand(const Call& node) {
  Symbol operand = node[1];
  if (!node.flag("broadcast") || !node.find("axis")) return operand;
  const int64_t rank = node[0].rank() - node[0].axis(node.integer("axis"));
  while (operand.rank() < rank) operand = unsqueeze(operand, -1);
  return operand;
}

Symbol unary(Call& node) { return map(node.op, {node[0]}); }
Symbol binary(Call& node) { return map(node.op, {node[0], second_operand(node)}); }
Symbol comparison(Call& node) { return compare(node.op, {node[0], second_operand(node)}); }

Symbol variadic(Call& node) {
  Symbol result = node[0];
  for (size_t i = 1; i < node.inputs.size(); ++i) result = map(node.op, {result, node[i]});
  return result;
}

Symbol divide(Call& node) {
  if (node[0].is_floating()) return binary(node);
  return map("div", {node[0], second_operand(node), named("rounding_mode"), "trunc"});
}

Symbol power(Call& node) {
  const Symbol base = node[0], exponent = second_operand(node);
  const bool is_mixed = !base.is_floating() && exponent.is_floating();
  const DType dtype = is_mixed ? DType::Float64 : base.dtype();
  const bool is_number = exponent.known_rank() == 0 && exponent.stored_number();
  const Arg second = is_number ? to_number(exponent) : Arg(cast(exponent, dtype));
  return cast(map("pow", {cast(base, dtype), second}), base.dtype());
}

Symbol erf(Call& node) {
  const Symbol x = node[0];
  return cast(map("erf", {x.is_floating() ? x : cast(x, DType::Float64)}), x.dtype());
}

Symbol clip(Call& node) {
  const auto bound = [&](const char* name, size_t input) -> Arg {
    if (node.find(name)) return node.real(name, 0);
    const Symbol given = node.optional(input);
    return !given ? Arg(nullptr) : given.stored_number() ? to_number(given) : reshape(given, {});
  };
  const Arg low = bound("min", 1), high = bound("max", 2);
  if (low.kind == Arg::None && high.kind == Arg::None) return node[0];
  // Convolutions absorb `hardtanh`.
  const bool is_range = low.kind == Arg::Real && high.kind == Arg::Real && low.real < high.real;
  return map(is_range ? "hardtanh" : "clamp", {node[0], low, high});
}

Symbol is_infinite(Call& node) {
  const bool negative = node.flag("detect_negative", true),
             positive = node.flag("detect_positive", true);
  if (!negative && !positive) return compare("lt", {node[0], node[0]});
  return compare(!negative ? "isposinf" : !positive ? "isneginf" : "isinf", {node[0]});
}

Symbol hard_sigmoid(Call& node) {
  if (is_standard_hard_sigmoid(node)) return map("hardsigmoid", {node[0]});
  return map("hardtanh", {node[0] * node.real("alpha", 0.2) + node.real("beta", 0.5), 0.0, 1.0});
}

Symbol parametric_relu(Call& node) {
  const Symbol x = node[0], slope = node[1];
  if (slope->data.defined() && x.is_floating() && x.known_rank() >= slope.rank()) {
    const int64_t count = slope->data.numel(), channel_axis = 1 - x.rank();
    const bool is_per_channel = node.opset < 7
                                    ? slope.rank() == 1
                                    : channel_axis < 0 && slope.rank() >= -channel_axis &&
                                          slope.expected_size(channel_axis) == count;
    if (count == 1 || is_per_channel) return call("prelu", {x, flatten(slope)}, *x);
  }
  return where(compare("lt", {x, 0}), x * slope, x);
}

Symbol shrink(Call& node) {
  const Symbol x = node[0].is_floating() ? node[0] : cast(node[0], DType::Float64);
  const Symbol is_kept = compare("gt", {map("abs", {x}), node.real("lambd", 0.5)});
  return cast(where(is_kept, x - map("sign", {x}) * node.real("bias", 0), 0), node[0].dtype());
}

Symbol swish(Call& node) {
  const double alpha = node.real("alpha", 1);
  return alpha == 1 ? map("silu", {node[0]}) : node[0] * map("sigmoid", {node[0] * alpha});
}

Symbol gelu(Call& node) {
  node.choice("approximate", "none tanh");
  return map("gelu", {node[0], named("approximate"), node.text("approximate", "none")});
}

Symbol bit_cast(Call& node) {
  const DType dtype = node.dtype("to");
  RL_CHECK(element_size(dtype) == element_size(node[0].dtype()), "{} and {} differ in size",
           node[0].dtype(), dtype);
  return call("view", {node[0], dtype}, of_rank(dtype, node[0].known_rank()));
}

constexpr const char* kBroadcast = "axis broadcast";
constexpr const char* kCast = "to saturate round_mode";  // The last two are for 8-bit floats.

// clang-format off
constexpr Rule kRules[] = {
    {"Abs", 1, "", unary, "abs"},
    {"Acos", 1, "", unary, "acos"},
    {"Acosh", 1, "", unary, "acosh"},
    {"Asin", 1, "", unary, "asin"},
    {"Asinh", 1, "", unary, "asinh"},
    {"Atan", 1, "", unary, "atan"},
    {"Atanh", 1, "", unary, "atanh"},
    {"BitwiseNot", 1, "", unary, "bitwise_not"},
    {"Ceil", 1, "", unary, "ceil"},
    {"Cos", 1, "", unary, "cos"},
    {"Cosh", 1, "", unary, "cosh"},
    {"Erf", 1, "", erf},
    {"Exp", 1, "", unary, "exp"},
    {"Expm1", 1, "", unary, "expm1"},
    {"Floor", 1, "", unary, "floor"},
    {"Log", 1, "", unary, "log"},
    {"Log1p", 1, "", unary, "log1p"},
    {"Neg", 1, "", unary, "neg"},
    {"Not", 1, "", unary, "logical_not"},
    {"Reciprocal", 1, "", unary, "reciprocal"},
    {"Round", 1, "", unary, "round"},
    {"Sign", 1, "", unary, "sign"},
    {"Sin", 1, "", unary, "sin"},
    {"Sinh", 1, "", unary, "sinh"},
    {"Sqrt", 1, "", unary, "sqrt"},
    {"Tan", 1, "", unary, "tan"},

    {"Add", 2, kBroadcast, binary, "add"},
    {"And", 2, kBroadcast, binary, "logical_and"},
    {"BitShift", 2, "direction", [](Call& node) { return map(node.choice("direction", "LEFT RIGHT") == 0 ? "bitwise_left_shift" : "bitwise_right_shift", {node[0], node[1]}); }},
    {"BitwiseAnd", 2, "", binary, "bitwise_and"},
    {"BitwiseOr", 2, "", binary, "bitwise_or"},
    {"BitwiseXor", 2, "", binary, "bitwise_xor"},
    {"Div", 2, kBroadcast, divide, "div"},
    {"Mod", 2, "fmod", [](Call& node) { return map(node.flag("fmod") ? "fmod" : "remainder", {node[0], node[1]}); }},
    {"Mul", 2, kBroadcast, binary, "mul"},
    {"Or", 2, kBroadcast, binary, "logical_or"},
    {"Pow", 2, kBroadcast, power},
    {"Sub", 2, kBroadcast, binary, "sub"},
    {"Xor", 2, kBroadcast, binary, "logical_xor"},

    {"Max", kAny, "", variadic, "maximum"},
    {"Mean", kAny, "", [](Call& node) { return variadic(node) / std::ssize(node.inputs); }, "add"},
    {"Min", kAny, "", variadic, "minimum"},
    {"Sum", kAny, "", variadic, "add"},

    {"Equal", 2, kBroadcast, comparison, "eq"},
    {"Greater", 2, kBroadcast, comparison, "gt"},
    {"GreaterOrEqual", 2, "", comparison, "ge"},
    {"IsInf", 1, "detect_negative detect_positive", is_infinite},
    {"IsNaN", 1, "", [](Call& node) { return compare("isnan", {node[0]}); }},
    {"Less", 2, kBroadcast, comparison, "lt"},
    {"LessOrEqual", 2, "", comparison, "le"},
    {"Where", 3, "", [](Call& node) { return where(node[0], node[1], node[2]); }},

    {"BitCast", 1, "to", bit_cast},
    {"Cast", 1, kCast, [](Call& node) { return cast(node[0], node.dtype("to")); }},
    {"CastLike", 2, kCast, [](Call& node) { return cast(node[0], node[1].dtype()); }},

    {"Celu", 1, "alpha", [](Call& node) { return map("celu", {node[0], node.real("alpha", 1)}); }},
    {"Clip", 3, "min max", clip},
    {"Elu", 1, "alpha", [](Call& node) { return map("elu", {node[0], node.real("alpha", 1)}); }},
    {"GeGLU", 2, "approximate", [](Call& node) { return gelu(node) * node[1]; }},
    {"Gelu", 1, "approximate", gelu},
    {"HardSigmoid", 1, "alpha beta", hard_sigmoid},
    {"HardSwish", 1, "", unary, "hardswish"},
    {"LeakyRelu", 1, "alpha", [](Call& node) { return map("leaky_relu", {node[0], node.real("alpha", 0.01)}); }},
    {"Mish", 1, "", unary, "mish"},
    {"PRelu", 2, "", parametric_relu},
    {"Relu", 1, "", unary, "relu"},
    {"Selu", 1, "alpha gamma", [](Call& node) { return map("elu", {node[0], node.real("alpha", 1.67326319217681884765625), node.real("gamma", 1.05070102214813232421875)}); }},
    {"Shrink", 1, "bias lambd", shrink},
    {"Sigmoid", 1, "", unary, "sigmoid"},
    {"Softplus", 1, "", unary, "softplus"},
    {"Softsign", 1, "", [](Call& node) { return node[0] / (map("abs", {node[0]}) + 1); }},
    {"SwiGLU", 2, "alpha", [](Call& node) { return swish(node) * node[1]; }},
    {"Swish", 1, "alpha", swish},
    {"Tanh", 1, "", unary, "tanh"},
    {"ThresholdedRelu", 1, "alpha", [](Call& node) { return where(compare("gt", {node[0], node.real("alpha", 1)}), node[0], 0); }},
};
// clang-format on

}  // namespace

bool is_standard_hard_sigmoid(const Call& node) {
  return std::abs(node.real("alpha", 0.2) - 1.0 / 6) < 1e-7 && node.real("beta", 0.5) == 0.5;
}

Rules pointwise_rules() { return kRules; }

}  // namespace rushlight::onnx::importing
