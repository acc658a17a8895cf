#include <cmath>

#include "rushlight/onnx/import/call.h"

namespace rushlight::onnx::importing {
namespace {

/// (batch, length, heads * width) as (batch, heads, length, width).
Symbol split_heads(const Call& node, Symbol x, const char* count) {
  if (x.rank() != 3) return x;
  return transpose(call("unflatten", {x, 2, Ints{node.integer(count), -1}}, x.blurred(1)), 1, 2);
}

Symbol join_heads(Symbol x, Symbol model) {
  return model.rank() == 3 ? call("flatten", {transpose(x, 1, 2), 2}, x.blurred(-1)) : x;
}

/// What is added to the scores for the mask, the padding, causality and the window. May be null.
Symbol attention_bias(const Call& node, Symbol query, Symbol key) {
  const Int length = size(query, 2), total = size(key, 2);
  const Symbol zero = scalar(0, query.dtype()), lengths = node.optional(6);
  Symbol bias = node.optional(3);
  if (bias) {
    bias = bias.dtype() == DType::Bool ? where(bias, zero, -HUGE_VAL) : cast(bias, query.dtype());
    if (node.opset >= 24) bias = pad(bias, {0}, {total - size(bias, -1)}, -HUGE_VAL);
  }
  const auto allow = [&](Symbol is_allowed) {
    bias = where(is_allowed, bias ? bias : zero, -HUGE_VAL);
  };
  const Symbol keys = arange(0, total);
  Symbol places = unsqueeze(arange(0, length), 1);
  if (node.optional(4)) {
    places = places + size(node[4], 2);
  } else if (lengths) {
    places = places + (along(lengths, 0, 4) - length);
  }
  if (lengths) allow(compare("lt", {keys, along(lengths, 0, 4)}));
  const int64_t left = node.integer("left_window_size", -1),
                right = node.flag("is_causal") ? 0 : node.integer("right_window_size", -1);
  if (left >= 0) allow(compare("ge", {keys, places - left}));
  if (right >= 0) allow(compare("le", {keys, places + right}));
  return bias;
}

/// Step by step, for the options that `scaled_dot_product_attention` lacks.
Symbol attend_in_steps(Call& node, Symbol query, Symbol key, Symbol value, Symbol bias) {
  const auto shared = [&](Symbol heads) {
    return call("repeat_interleave", {heads, floor_divide(size(query, 1), size(heads, 1)), 1});
  };
  const Symbol scale = node.find("scale")
                           ? scalar(node.real("scale", 0), DType::Float64)
                           : map("rsqrt", {cast(integers({size(query, 3)}, 0), DType::Float64)});
  const double cap = node.real("softcap", 0);
  Symbols stages{multiply_matrices(query * scale, transpose(shared(key), 2, 3))};
  stages.push_back(cap == 0 ? stages[0] : map("tanh", {stages[0] / cap}) * cap);
  stages.push_back(bias ? stages[1] + bias : stages[1]);
  const Symbol scores = cast(stages[2], node.dtype("softmax_precision", query.dtype()));
  const Symbol sees = compare("ne", {reduce("amax", scores, {-1}, true), -HUGE_VAL});
  stages.push_back(
      cast(where(sees, call("softmax", {where(sees, scores, 0), -1}), 0), query.dtype()));
  const int64_t mode = node.integer("qk_matmul_output_mode", 0);
  RL_CHECK(mode >= 0 && mode <= 3, "'qk_matmul_output_mode' cannot be {}", mode);
  node.give(3, stages[mode]);
  return multiply_matrices(stages[3], cast(shared(value), query.dtype()));
}

Symbol attention(Call& node) {
  const Symbol query = split_heads(node, node[0], "q_num_heads");
  Symbol key = split_heads(node, node[1], "kv_num_heads"),
         value = split_heads(node, node[2], "kv_num_heads");
  if (node.optional(4)) key = concatenate({node[4], key}, 2);
  if (node.optional(5)) value = concatenate({node[5], value}, 2);
  node.give(1, key);
  node.give(2, value);
  if (node.wants(3) || node.real("softcap", 0) != 0 || node.find("softmax_precision")) {
    return join_heads(attend_in_steps(node, query, key, value, attention_bias(node, query, key)),
                      node[0]);
  }
  const bool is_only_causal = node.flag("is_causal") && !node.optional(3) && !node.optional(4) &&
                              !node.optional(6) && !node.find("left_window_size");
  const Arg scale = node.find("scale") ? Arg(node.real("scale", 0)) : Arg(nullptr);
  const Symbol result = call("scaled_dot_product_attention",
                             {query, key, cast(value, query.dtype()),
                              is_only_causal ? Symbol() : attention_bias(node, query, key), 0.0,
                              is_only_causal, named("scale"), scale, named("enable_gqa"), true});
  return join_heads(result, node[0]);
}

Symbol rotary_embedding(Call& node) {
  const Symbol x = split_heads(node, node[0], "num_heads");
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  const Int width = given == 0 ? size(x, 3) : given, half = floor_divide(width, 2);
  const auto table = [&](Symbol cache) {
    cache->is_statistic = true;
    if (node.optional(3)) cache = call("embedding", {cache, node[3]}, cache.blurred(1));
    return unsqueeze(slice(cache, 2, 0, half), 1);
  };
  const Symbol cosines = table(node[1]), sines = table(node[2]);
  const bool is_interleaved = node.flag("interleaved");
  const Symbol first = is_interleaved ? slice(x, 3, 0, width, 2) : slice(x, 3, 0, half),
               second = is_interleaved ? slice(x, 3, 1, width, 2) : slice(x, 3, half, width);
  Symbols parts{first * cosines - second * sines, first * sines + second * cosines};
  if (is_interleaved)
    parts = {call("flatten", {call("stack", {parts, -1}, x.blurred(1)), 3}, x.blurred())};
  if (given != 0) parts.push_back(slice(x, 3, width));
  return join_heads(concatenate(parts, 3), node[0]);
}

constexpr Rule kRules[] = {
    {"Attention", 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size "
     "scale softcap softmax_precision",
     attention},
    {"RotaryEmbedding", 4, "interleaved num_heads rotary_embedding_dim", rotary_embedding},
};

}  // namespace

Rules transformer_rules() { return kRules; }

}  // namespace rushlight::onnx::importing
