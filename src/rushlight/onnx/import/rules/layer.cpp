// Products, norms, losses and random numbers.
#include "rushlight/onnx/import/call.h"

namespace rushlight::onnx::importing {
namespace {

Symbol gemm(Call& node) {
  const Symbol a =
      node.flag("transA") && node[0].known_rank() != 1 ? transpose(node[0], -2, -1) : node[0];
  const Symbol weight = node.flag("transB") ? node[1] : transpose(node[1], 0, 1);
  const double alpha = node.real("alpha", 1), beta = node.real("beta", 1);
  const Symbol addend = beta == 0 ? Symbol() : node.optional(2);
  const Form form = node.opset < 29 ? of_rank(a.dtype(), 2) : a.blurred();
  if (alpha == 1 && (beta == 1 || !addend)) return call("linear", {a, weight, addend}, form);
  const DType dtype = a.is_floating() ? a.dtype() : DType::Float64;
  const Symbol result = cast(call("linear", {a, weight}, form), dtype) * alpha;
  return cast(addend ? result + cast(addend, dtype) * beta : result, a.dtype());
}

Symbol einsum(Call& node) {
  std::string equation = node.text("equation", nullptr);
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const bool is_spelt_out = arrow != std::string::npos && equation.find('.') == std::string::npos;
  return call("_einsum", {equation.c_str(), node.inputs},
              of_rank(node[0].dtype(), is_spelt_out ? equation.size() - arrow - 2 : kUnknown));
}

Symbol mean_square(Symbol x, const Ints& axes, bool keeps_axes = true) {
  return reduce("mean", map("square", {x}), axes, keeps_axes);
}

Symbol batch_norm(Call& node) {
  const Symbol x = node[0];
  for (const size_t input : {3, 4}) node[input]->is_statistic = true;
  const double epsilon = node.real("epsilon", 1e-5);
  const auto apply = [&](Symbol input, Symbol mean, Symbol variance) {
    return call(
        "batch_norm",
        {input, flatten(node[1]), flatten(node[2]), mean, variance, !mean, 0.0, epsilon, true},
        *input);
  };
  const auto fixed = [&](size_t input) {
    return flatten(node[input]->data.defined() ? node[input] : call("detach", {node[input]}));
  };
  if (node.flag("training_mode")) {
    Ints axes{0};
    for (int64_t d = 2; d < x.rank(); ++d) axes.emplace_back(d);
    const Symbol mean = reduce("mean", x, axes, true),
                 measured[] = {flatten(mean), mean_square(x - mean, axes, false)};
    for (const size_t i : {0, 1}) {
      const Symbol running = node[3 + i];
      node.give(1 + i, map("lerp", {cast(measured[i], running.dtype()), running,
                                    node.real("momentum", 0.9)}));
    }
    return apply(x, {}, {});
  }
  if (node.flag("spatial", true) || node[1].known_rank() == 1) return apply(x, fixed(3), fixed(4));
  return reshape_as(apply(call("flatten", {x, 1}, of_rank(x.dtype(), 2)), fixed(3), fixed(4)), x);
}

Symbol instance_norm(Call& node) {
  return call(
      "instance_norm",
      {node[0], node[1], node[2], nullptr, nullptr, true, 0.0, node.real("epsilon", 1e-5), true},
      *node[0]);
}

/// The operators widen 16-bit floats themselves, so only a `stash_type` of double needs a cast.
Symbol stashed(const Call& node) {
  const bool is_double = node.dtype("stash_type", DType::Float32) == DType::Float64;
  return is_double ? cast(node[0], DType::Float64) : node[0];
}

Symbol group_norm(Call& node) {
  const Symbol x = stashed(node);
  const int64_t groups = node.integer("num_groups");
  // Before opset 21 there is one factor for each group.
  const auto per_channel = [&](Symbol values) {
    if (node.opset < 21)
      values = call("repeat_interleave", {values, floor_divide(size(x, 1), groups), 0});
    return cast(values, x.dtype());
  };
  return cast(
      call("group_norm",
           {x, groups, per_channel(node[1]), per_channel(node[2]), node.real("epsilon", 1e-5)}, *x),
      node[0].dtype());
}

/// The node's first axis, counted from the end.
int64_t first_normalized_axis(const Call& node) {
  const int64_t axis = node.integer("axis", -1);
  RL_CHECK(axis >= -kMaxDims, "axis {} is out of range", axis);
  return axis < 0 ? axis : node[0].axis(axis) - node[0].rank();
}

Symbol layer_norm(Call& node) {
  const int64_t first = first_normalized_axis(node);
  const double epsilon = node.real("epsilon", 1e-5);
  if (node.wants(1) || node.wants(2)) {
    Ints axes;
    for (int64_t d = first; d < 0; ++d) axes.emplace_back(d);
    const Symbol x = cast(node[0], node.dtype("stash_type", DType::Float32)),
                 mean = reduce("mean", x, axes, true);
    node.give(1, mean);
    node.give(2, map("rsqrt", {mean_square(x - mean, axes) + epsilon}));
  }
  return cast(normalize_last(stashed(node), -first, node[1], node.optional(2), epsilon),
              node[0].dtype());
}

Symbol rms_norm(Call& node) {
  const Symbol x = stashed(node);
  const Symbol normalized =
      call("rms_norm",
           {x, sizes(x, first_normalized_axis(node)), nullptr, node.real("epsilon", 1e-5)}, *x);
  return cast(normalized, node[1].dtype()) * node[1];
}

Symbol mean_variance_norm(Call& node) {
  const Ints axes = to_ints(node.list("axes", {0, 2, 3}));
  const Symbol x = widen(node[0]), centred = x - reduce("mean", x, axes, true);
  return cast(centred / (map("sqrt", {mean_square(centred, axes)}) + node.real("epsilon", 1e-9)),
              node[0].dtype());
}

Symbol lp_norm(Call& node) {
  const Symbol norms =
      call("norm", {node[0], node.integer("p", 2), Ints{node.integer("axis", -1)}, true});
  return node[0] / where(compare("ne", {norms, 0}), norms, 1);
}

Symbol local_response_norm(Call& node) {
  const Symbol x = widen(node[0]);
  const Int span = node.integer("size"), before = floor_divide(span - 1, 2);
  // The channels become an image's rows.
  const Symbol squares = reshape(map("square", {x}), {size(x, 0), 1, size(x, 1), -1});
  const Symbol means =
      call("avg_pool2d", {pad(squares, {before, 0}, {span - 1 - before, 0}), Ints{span, 1}, 1});
  const Symbol base = reshape_as(means, x) * node.real("alpha", 1e-4) + node.real("bias", 1);
  return cast(x / map("pow", {base, node.real("beta", 0.75)}), node[0].dtype());
}

Symbol likelihood_loss(const Call& node, Symbol log_probabilities) {
  const bool is_reduced = node.choice("reduction", "mean sum none") != 2;
  if (node.optional(2)) node[2]->is_statistic = true;
  return call("nll_loss_nd",
              {log_probabilities, cast(node[1], DType::Int64), node.optional(2),
               node.text("reduction", "mean"), node.integer("ignore_index", INT64_MIN)},
              of_rank(node[0].dtype(), is_reduced ? 0 : node[1].known_rank()));
}

Symbol cross_entropy_loss(Call& node) {
  const Symbol log_probabilities = call("log_softmax", {node[0], 1});
  node.give(1, log_probabilities);
  return likelihood_loss(node, log_probabilities);
}

Symbol dropout(Call& node) {
  const Symbol x = node[0], training = node.optional(2);
  if (!training || (training.is_constant() && training->data.item().equals(0))) {
    const DType dtype = node.opset < 10 ? x.dtype() : DType::Bool;
    if (node.wants(1)) node.give(1, map("ones_like", {x, named("dtype"), dtype}, dtype));
    return x;
  }
  RL_CHECK_AS(NotImplemented, !node.find("seed"), "'seed' is not supported; use manual_seed");
  if (node.optional(1)) node[1]->is_statistic = true;
  const Symbol ratio =
      cast(training, x.dtype()) * (node.optional(1) ? cast(node[1], x.dtype()) : Arg(0.5));
  const Symbol mask = compare("ge", {call("rand_like", {x}), ratio});
  node.give(1, mask);
  return where(mask, x / map("rsub", {ratio, 1}), 0);
}

Symbol random(Call& node) {
  const bool is_like = !node.inputs.empty();
  const DType dtype = node.dtype("dtype", is_like ? node[0].dtype() : DType::Float32);
  const Ints shape = to_ints(node.list("shape"));
  return call(node.op,
              {is_like ? Arg(builtin("tensor.shape", {node[0]})) : Arg(shape), named("dtype"),
               dtype, named("device"), Arg::device()},
              of_rank(dtype, is_like ? node[0].known_rank() : std::ssize(shape)));
}

Symbol normal(Call& node) { return random(node) * node.real("scale", 1) + node.real("mean", 0); }

Symbol uniform(Call& node) {
  const double low = node.real("low", 0);
  return random(node) * (node.real("high", 1) - low) + low;
}

Symbol bernoulli(Call& node) {
  return cast(call("bernoulli", {node[0]}), node.dtype("dtype", node[0].dtype()));
}

Symbol multinomial(Call& node) {
  const Symbol draws =
      call("multinomial", {call("softmax", {node[0], -1}), node.integer("sample_size", 1), true},
           of_rank(DType::Int64, 2));
  return cast(draws, node.dtype("dtype", DType::Int32));
}

constexpr Rule kRules[] = {
    {"Einsum", kAny, "equation", einsum},
    {"Gemm", 3, "alpha beta broadcast transA transB", gemm},
    {"MatMul", 2, "", [](Call& node) { return multiply_matrices(node[0], node[1]); }},

    {"BatchNormalization", 5, "epsilon is_test momentum spatial training_mode", batch_norm},
    {"GroupNormalization", 3, "epsilon num_groups stash_type", group_norm},
    {"InstanceNormalization", 3, "epsilon", instance_norm},
    {"LayerNormalization", 3, "axis epsilon stash_type", layer_norm},
    {"LpNormalization", 1, "axis p", lp_norm},
    {"LRN", 1, "alpha beta bias size", local_response_norm},
    {"MeanVarianceNormalization", 1, "axes epsilon", mean_variance_norm},
    {"RMSNormalization", 2, "axis epsilon stash_type", rms_norm},

    {"NegativeLogLikelihoodLoss", 3, "ignore_index reduction",
     [](Call& node) { return likelihood_loss(node, node[0]); }},
    {"SoftmaxCrossEntropyLoss", 3, "ignore_index reduction", cross_entropy_loss},

    {"Bernoulli", 1, "dtype", bernoulli},
    {"Dropout", 3, "is_test ratio seed", dropout},
    {"Multinomial", 1, "dtype sample_size", multinomial},
    {"RandomNormal", 0, "dtype mean scale shape", normal, "randn"},
    {"RandomNormalLike", 1, "dtype mean scale", normal, "randn"},
    {"RandomUniform", 0, "dtype high low shape", uniform, "rand"},
    {"RandomUniformLike", 1, "dtype high low", uniform, "rand"},
};

}  // namespace

Symbol multiply_matrices(Symbol a, Symbol b, Symbol bias) {
  const int64_t left = a.known_rank(), right = b.known_rank();
  // `linear` keeps its weight packed between calls.
  if (right == 2 && b->data.defined())
    return call("linear", {a, transpose(b, 0, 1), bias}, a.blurred());
  const int64_t rank = std::min(left, right) < 1    ? kUnknown
                       : std::min(left, right) == 1 ? std::max(left, right) - 1
                                                    : std::max(left, right);
  const Symbol product = call("matmul", {a, b}, of_rank(a.dtype(), rank));
  return bias ? product + bias : product;
}

Symbol normalize_last(Symbol x, int64_t rank, Symbol weight, Symbol bias, double epsilon) {
  // A size of 1 may be meant to broadcast, which `layer_norm` does not do.
  const auto fits = [&](Symbol values) {
    return values && values.dtype() == x.dtype() && values.known_rank() == rank &&
           std::ranges::all_of(*values->sizes, [](int64_t size) { return size > 1; });
  };
  const bool takes_weight = fits(weight), takes_bias = takes_weight && fits(bias);
  Symbol result = call("layer_norm",
                       {x, sizes(takes_weight ? weight : x, -rank),
                        takes_weight ? weight : Symbol(), takes_bias ? bias : Symbol(), epsilon},
                       *x);
  if (weight && !takes_weight) result = result * weight;
  return bias && !takes_bias ? result + bias : result;
}

Rules layer_rules() { return kRules; }

}  // namespace rushlight::onnx::importing
