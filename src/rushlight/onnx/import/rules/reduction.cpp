#include "rushlight/onnx/import/call.h"

namespace rushlight::onnx::importing {
namespace {

/// The dtype in which the operators give exact sums and products.
Symbol for_sums(Symbol x) { return x.is_floating() ? x : cast(x, DType::Int64); }
Symbol as_real(Symbol x) { return x.is_floating() ? x : cast(x, DType::Float64); }

Symbol over_axes(const Call& node, const char* op, Symbol x) {
  const Ints axes = node.ints_from("axes", 1).value_or(Ints());
  if (axes.empty() && node.flag("noop_with_empty_axes")) return x;
  return reduce(op, x, axes, node.flag("keepdims", true));
}

Symbol plain(Call& node) { return over_axes(node, node.op, node[0]); }

Symbol exact(Call& node) {
  return cast(over_axes(node, node.op, for_sums(node[0])), node[0].dtype());
}

/// The sum of what the rule's operator makes of each element.
Symbol sum_of(Call& node) {
  return cast(over_axes(node, "sum", map(node.op, {widen(node[0])})), node[0].dtype());
}

Symbol mean(Call& node) { return cast(over_axes(node, "mean", as_real(node[0])), node[0].dtype()); }

Symbol l2(Call& node) {
  const Symbol squares = map("square", {widen(as_real(node[0]))});
  return cast(map("sqrt", {over_axes(node, "sum", squares)}), node[0].dtype());
}

Symbol log_sum(Call& node) {
  return cast(map("log", {over_axes(node, "sum", as_real(node[0]))}), node[0].dtype());
}

Symbol log_sum_exp(Call& node) {
  Ints axes = node.ints_from("axes", 1).value_or(Ints());
  if (axes.empty() && (node.flag("noop_with_empty_axes") || node[0].rank() == 0)) return node[0];
  if (axes.empty())
    for (int64_t d = 0; d < node[0].rank(); ++d) axes.emplace_back(d);
  return cast(reduce("logsumexp", as_real(node[0]), axes, node.flag("keepdims", true)),
              node[0].dtype());
}

Symbol extreme_index(Call& node) {
  const Symbol x = node[0];
  const int64_t axis = node.integer("axis", 0);
  const bool keeps_axis = node.flag("keepdims", true), is_last = node.flag("select_last_index");
  Form form = x.blurred(keeps_axis ? 0 : -1);
  form.dtype = DType::Int64;
  const Symbol index = fold(node.op, {is_last ? flip(x, axis) : x, axis, keeps_axis}, form);
  return is_last ? map("rsub", {index, size(x, axis) - 1}) : index;
}

Symbol accumulate(Call& node) {
  const Int axis = to_int(node[1]);
  const bool is_reversed = node.flag("reverse");
  Symbol x = for_sums(is_reversed ? flip(node[0], axis) : node[0]);
  if (node.flag("exclusive")) {
    const char* neutral = node.op == std::string_view("cumsum") ? "zeros_like" : "ones_like";
    x = concatenate({call(neutral, {slice(x, axis, 0, 1)}), slice(x, axis, 0, -1)}, axis);
  }
  const Symbol result = cast(fold(node.op, {x, axis}, *x), node[0].dtype());
  return is_reversed ? flip(result, axis) : result;
}

/// Before opset 13, the axis and all that follow it count as one.
Symbol along_rows(const Call& node, FunctionRef<Symbol(Symbol x, int64_t axis)> compute) {
  const Symbol x = node[0];
  const int64_t axis = node.integer("axis", node.opset < 13 ? 1 : -1);
  if (node.opset >= 13 || axis == -1 || axis == x.known_rank() - 1) return compute(x, axis);
  return reshape_as(compute(call("flatten", {x, axis}, {x.dtype()}), -1), x);
}

Symbol softmax(Call& node) {
  return along_rows(node, [&](Symbol x, int64_t axis) { return call(node.op, {x, axis}, *x); });
}

Symbol hardmax(Call& node) {
  return along_rows(node, [](Symbol x, int64_t axis) {
    const Symbol index = call("argmax", {x, axis, true}, {DType::Int64});
    return call("scatter", {call("zeros_like", {x}), axis, index, 1}, *x);
  });
}

Symbol top_k(Call& node) {
  const Int count = node.find("k") ? Int(node.integer("k")) : to_int(node[1]);
  // Sorted results also serve where any order would.
  const Symbols results = call_for_several(
      "topk", {node[0], count, node.integer("axis", -1), node.flag("largest", true)}, 2,
      node[0].blurred());
  results[1]->dtype = DType::Int64;
  return node.give_all(results);
}

Symbol unique(Call& node) {
  const int64_t axis = node.integer("axis", 0);
  const Symbol x = node.find("axis") ? node[0] : flatten(node[0]);
  const Symbols found =
      call_for_several("_unique", {x, axis, false, true, true}, 3, of_rank(DType::Int64, 1));
  Symbol values = variable(found[0]->var, x.blurred()), inverse = found[1], counts = found[2];
  Symbol firsts = call("scatter_reduce", {counts, 0, inverse, arange(0, size(x, axis)), "amin",
                                          named("include_self"), false});
  if (!node.flag("sorted", true)) {
    const Symbol order = call("argsort", {firsts});
    values = index_select(values, axis, order);
    firsts = index_select(firsts, 0, order);
    counts = index_select(counts, 0, order);
    inverse = index_select(call("argsort", {order}), 0, inverse);
  }
  return node.give_all({values, firsts, inverse, counts});
}

constexpr const char* kReduce = "axes keepdims noop_with_empty_axes";
constexpr const char* kIndex = "axis keepdims select_last_index";

constexpr Rule kRules[] = {
    {"ReduceL1", 2, kReduce, sum_of, "abs"},
    {"ReduceL2", 2, kReduce, l2},
    {"ReduceLogSum", 2, kReduce, log_sum},
    {"ReduceLogSumExp", 2, kReduce, log_sum_exp},
    {"ReduceMax", 2, kReduce, plain, "amax"},
    {"ReduceMean", 2, kReduce, mean},
    {"ReduceMin", 2, kReduce, plain, "amin"},
    {"ReduceProd", 2, kReduce, exact, "prod"},
    {"ReduceSum", 2, kReduce, exact, "sum"},
    {"ReduceSumSquare", 2, kReduce, sum_of, "square"},
    {"ArgMax", 1, kIndex, extreme_index, "argmax"},
    {"ArgMin", 1, kIndex, extreme_index, "argmin"},
    {"CumProd", 2, "exclusive reverse", accumulate, "cumprod"},
    {"CumSum", 2, "exclusive reverse", accumulate, "cumsum"},
    {"LogCumSumExp", 1, "axis",
     [](Call& node) {
       return call("logcumsumexp", {node[0], node.integer("axis", 0)});
     }},
    {"Hardmax", 1, "axis", hardmax},
    {"LogSoftmax", 1, "axis", softmax, "log_softmax"},
    {"Softmax", 1, "axis", softmax, "softmax"},
    {"TopK", 2, "axis k largest sorted", top_k},
    {"Unique", 1, "axis sorted", unique},
};

}  // namespace

Rules reduction_rules() { return kRules; }

}  // namespace rushlight::onnx::importing
