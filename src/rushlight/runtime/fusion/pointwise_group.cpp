#include "rushlight/runtime/fusion/pointwise_group.h"

#include <cmath>

#include "rushlight/base/config.h"
#include "rushlight/core/grad_mode.h"
#include "rushlight/core/profiler.h"
#include "rushlight/cpu/strided_loop.h"
#include "rushlight/cuda/context.h"
#include "rushlight/cuda/map.h"
#include "rushlight/ir/operators.h"
#include "rushlight/ops/pointwise/evaluate.h"

namespace rushlight {
namespace {

/// Whether a primitive's own check and shortcut, if it has any, do nothing to plain float32.
bool needs_only_expression(const Operator& op) {
  constexpr std::string_view kNames[] = {"_gelu", "add",  "hardswish", "hardtanh", "leaky_relu",
                                         "mul",   "relu", "silu",      "sub",      "where"};
  return !op.kernel || std::ranges::find(kNames, op.name) != std::end(kNames);
}

/// The primitive that a composite calls for floats, where its constants decide that.
std::pair<const char*, std::vector<ir::Var*>> lowered(const ir::Node& node) {
  const std::vector<ir::Var*>& in = node.inputs;
  const auto is = [&](size_t i, const ir::Datum& value) {
    return in[i]->constant() && !in[i]->constant()->is_tensor() &&
           equals(*in[i]->constant(), value);
  };
  if (node.calls("div") && is(2, {})) return {"true_divide", {in[0], in[1]}};
  if (node.calls("rsub")) return {"sub", {in[1], in[0], in[2]}};
  if (node.calls("gelu") && (is(1, "none") || is(1, "tanh")))
    return {is(1, "none") ? "_gelu" : "_gelu_tanh", {in[0]}};
  if (node.calls("square") || (node.calls("pow") && is(1, 2))) return {"_square", {in[0]}};
  if (node.calls("pow") && is(1, 3)) return {"_cube", {in[0]}};
  if (node.calls("clamp") && is(2, {})) return {"clamp_min", {in[0], in[1]}};
  if (node.calls("clamp") && is(1, {})) return {"clamp_max", {in[0], in[2]}};
  if (node.calls("clamp")) return {"_clamp", in};
  return {nullptr, in};
}

/// Whether the tensor's dimensions lie in the order of `strides`, as far as it has them.
bool has_order_of(const Tensor& tensor, IntArray strides) {
  const std::span<const int64_t> own = strides.last(tensor.dim());
  for (int64_t a = 0; a < tensor.dim(); ++a) {
    if (tensor.sizes()[a] > 1 && tensor.strides()[a] == 0) return false;
    for (int64_t b = 0; b < a; ++b) {
      if (tensor.sizes()[a] > 1 && tensor.sizes()[b] > 1 &&
          (tensor.strides()[a] < tensor.strides()[b]) != (own[a] < own[b]))
        return false;
    }
  }
  return true;
}

}  // namespace

std::optional<PointwiseStep> as_pointwise_step(const ir::Node& node) {
  if (node.kind != ir::Node::Operator || node.variant != ir::Node::Variant::Plain)
    return std::nullopt;
  auto [name, operands] = lowered(node);
  const Operator* op = name ? ir::find_operator(name) : node.op;
  if (!op->pointwise || op->pointwise->takes == Pointwise::Takes::Integers ||
      !needs_only_expression(*op))
    return std::nullopt;
  const ir::Type tensor_or_number = ir::Type::either({ir::Type::Tensor, ir::Type::number()});
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool wants_tensor = ir::schema_of(*op).parameters[i].type.kind == TypeKind::Tensor;
    if (!(wants_tensor ? tensor_or_number : ir::Type::number()).includes(operands[i]->type))
      return std::nullopt;
  }
  return PointwiseStep{op, std::move(operands), node.output()};
}

bool is_literal(const ir::Var* var) {
  const ir::Datum* value = var->constant();
  return value && value->is_number() && !value->is(ir::Datum::Tag::Bool) &&
         std::isfinite(value->to_scalar().to<float>());
}

PointwiseGroup::PointwiseGroup(std::span<const PointwiseStep> steps,
                               std::span<ir::Var* const> inputs, std::span<ir::Var* const> outputs)
    : input_count_(inputs.size()) {
  std::vector<const ir::Var*> values(inputs.begin(), inputs.end());
  const auto number_of = [&](const ir::Var* var) {
    return static_cast<size_t>(std::ranges::find(values, var) - values.begin());
  };
  for (const PointwiseStep& step : steps) {
    for (const ir::Var* operand : step.operands) {
      if (!is_literal(operand) || number_of(operand) < values.size()) continue;
      values.push_back(operand);
      chain_.constants.push_back(operand->constant()->to_scalar().to<float>());
    }
  }
  const size_t first_step = values.size();
  for (const PointwiseStep& step : steps) {
    if (std::ranges::find(outputs, step.result) != outputs.end())
      chain_.outputs.push_back(std::ssize(chain_.steps));
    const Pointwise& expression = *expressions_.emplace_back(step.op->pointwise);
    auto& operands =
        chain_.steps
            .emplace_back(cpu::PointwiseChain::Step{expression.expression, expression.gives_bool})
            .operands;
    uint32_t sources = 0;
    for (const ir::Var* operand : step.operands) {
      const size_t number = number_of(operand);
      const bool is_condition = operands.empty() && step.op->name == std::string_view("where");
      if (number < input_count_) (is_condition ? conditions_ : values_) |= 1U << number;
      // A `where` of two numbers has the default dtype, whatever its condition came from.
      if (!is_condition)
        sources |= number < input_count_ ? 1U << number
                   : number < first_step ? 0
                                         : sources_[number - first_step];
      operands.push_back(static_cast<int>(number));
    }
    sources_.push_back(sources);
    values.push_back(step.result);
  }
  if (kInferenceOnly) return;
  for (const int step : chain_.outputs) gpu_codes_.push_back(gpu_code(step));
}

bool PointwiseGroup::takes(const Tensor& input, size_t index) const {
  const bool is_condition = (conditions_ >> index & 1) != 0;
  if (is_condition && (values_ >> index & 1) != 0) return false;
  if (input.impl().is_number) return !is_condition && input.dtype() != DType::Bool;
  return input.dtype() == (is_condition ? DType::Bool : DType::Float32) && !input.is_pending() &&
         !input.impl().is_mkldnn && !(is_recording() && input.requires_grad());
}

bool PointwiseGroup::run(ir::Operands inputs, std::span<ir::Datum> outputs) const {
  SmallVector<Tensor, cpu::kMaxOperands> tensors, results;
  SmallVector<const Tensor*, cpu::kMaxOperands> shaped;
  const Tensor* largest = nullptr;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = tensors.emplace_back(
        inputs[i].is_number() ? Tensor::number(inputs[i].to_scalar()) : inputs[i].tensor());
    if (!takes(input, i)) return false;
    if (input.impl().is_number) continue;
    shaped.push_back(&input);
    if (!largest ||
        std::pair(input.numel(), input.dim()) > std::pair(largest->numel(), largest->dim()))
      largest = &input;
  }
  if (!largest) return false;
  const IntArray sizes = largest->sizes();
  uint32_t whole = 0;
  for (const Tensor* input : shaped) {
    const auto fits = [](int64_t own, int64_t wanted) { return own == wanted || own == 1; };
    if (input->device() != largest->device() || input->dim() > largest->dim() ||
        !std::ranges::equal(input->sizes(), sizes.last(input->dim()), fits))
      return false;
    if (input->sizes() == sizes) whole |= 1U << (input - tensors.data());
  }
  // A step on smaller tensors would be repeated for each element that they are broadcast to.
  if (std::ranges::any_of(sources_, [&](uint32_t sources) { return (sources & whole) == 0; }))
    return false;
  const Shape strides = result_strides(sizes, shaped);
  if (!std::ranges::all_of(shaped,
                           [&](const Tensor* input) { return has_order_of(*input, strides); }))
    return false;

  const ProfiledScope profiled("fused_pointwise");
  for (ir::Datum& output : outputs)
    output =
        results.emplace_back(Tensor::allocate(sizes, strides, DType::Float32, largest->device()));
  largest->is_cuda() ? run_on_gpu(results, tensors) : cpu::run_chain(chain_, results, tensors);
  return true;
}

/// Each step is its declared expression, in a lambda that gives its parameters their names.
std::string PointwiseGroup::gpu_code(int step) const {
  std::string code = "[&] { ";
  size_t number = input_count_;
  for (const float constant : chain_.constants)
    code += format("const T v{} = {:a}; ", number++, double{constant});
  for (int s = 0; s <= step; ++s) {
    std::string parameters = "T ", arguments;
    for (const char c : std::string_view(expressions_[s]->parameters))
      parameters += c == ' ' ? ", T " : std::string(1, c);
    for (const int operand : chain_.steps[s].operands)
      arguments += format("{}v{}", arguments.empty() ? "" : ", ", operand);
    code += format("const T v{} = [&]({}) -> T {{ return {}; }}({}); ", number++, parameters,
                   expressions_[s]->real_code, arguments);
  }
  return code + format("return v{}; }}()", number - 1);
}

void PointwiseGroup::run_on_gpu(TensorList results, TensorList inputs) const {
  const cuda::DeviceGuard on_device(results[0].device().index);
  std::string names;
  SmallVector<cuda::MapInput, cpu::kMaxOperands> operands;
  for (const Tensor& input : inputs) {
    names += format("v{} ", operands.size());
    operands.push_back({&input});
  }
  for (size_t i = 0; i < results.size(); ++i)
    cuda::map({names, gpu_codes_[i]}, DType::Float32, results[i], operands);
}

}  // namespace rushlight
