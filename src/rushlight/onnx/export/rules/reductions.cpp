// Reductions, statistics and orderings.

#include <cmath>

#include "rushlight/ir/operators.h"
#include "rushlight/onnx/export/rule.h"

namespace rushlight::onnx::exporter {
namespace {

Wire reduce_as_asked(const char* op, Wire x, const Call& c) {
  return reduce(op, x, c.dims(c.index("dim")), c.flag(c.index("keepdim")));
}

bool is_maximum(const Call& c) { return std::string_view(c.op->name).ends_with("max"); }

Results extreme(const Call& c) {
  return reduce_as_asked(is_maximum(c) ? "ReduceMax" : "ReduceMin", c[0], c);
}

Results extreme_index(const Call& c) {
  const char* op = is_maximum(c) ? "ArgMax" : "ArgMin";
  if (c.has(1)) return reduce_as_asked(op, c[0], c);
  return reshape(reduce(op, flatten(c[0]), {0}, false), Sizes(c.results[0].dim(), 1));
}

Wire any(Wire mask, const Call& c) {
  const Shape dims = c.has(1) ? c.ints(1) : c.dims(1);
  return cast(reduce("ReduceSum", cast(mask, DType::Int64), dims, c.flag(2)), DType::Bool);
}

/// var, std, var_mean and std_mean.
Results variance(const Call& c) {
  const Wire x = cast(c[0], compute_type(c.dtype()));
  const Shape dims = c.dims(c.index("dim"));
  const size_t given = std::min(c.index("unbiased"), c.index("correction"));
  const Wire correction = c.has(given) ? cast(c[given], x.dtype()) : scalar(1, x.dtype());
  Size count = 1;
  for (const int64_t dim : dims) count = count * (x.rank() > 0 ? x.size(dim) : 1);
  const Wire centred = x - reduce("ReduceMean", x, dims, true);
  const Wire freedom = cast(count.wire(), x.dtype()) - correction;
  const Wire spread = reduce_as_asked("ReduceSum", centred * centred, c) /
                      (freedom * cast(less(scalar(0, x.dtype()), freedom), x.dtype()));
  Wires results{c.op->name[0] == 's' ? emit_like("Sqrt", {spread}) : spread};
  if (c.results.size() > 1) results.push_back(reduce_as_asked("ReduceMean", x, c));
  return results;
}

Wire norm(Wire x, double p, IntArray dims, bool keep) {
  const Wire magnitude = emit_like("Abs", {x});
  if (x.rank() == 0 && p != 0) return magnitude;
  if (p == 1 || p == 2) return reduce(p == 1 ? "ReduceL1" : "ReduceL2", x, dims, keep);
  if (std::isinf(p)) return reduce(p > 0 ? "ReduceMax" : "ReduceMin", magnitude, dims, keep);
  if (p == 0) return reduce("ReduceSum", cast(cast(x, DType::Bool), x.dtype()), dims, keep);
  const Wire sums = reduce("ReduceSum", binary("Pow", magnitude, scalar(p, x.dtype())), dims, keep);
  return binary("Pow", sums, scalar(1 / p, x.dtype()));
}

Results named_norm(const Call& c) {
  refuse_unless(c.text(1) == "fro", "needs singular values");
  return norm(c.in(0), 2, c.dims(2), c.flag(3));
}

/// Each step doubles how many elements an element stands for. `combine` is a formula of a and b.
Wire scan(const Call& c, const char* combine) {
  Wire x = cast(c.in(0), widened(c.dtype()));
  const int64_t dim = c.dim(1), size = x.rank() > 0 ? x.size(dim).value() : 1;
  for (int64_t span = 1; span < size; span *= 2) {
    const Wires pairs{narrow(x, dim, 0, size - span), narrow(x, dim, span, size - span)};
    x = concat({narrow(x, dim, 0, span), formula(combine, "a b", pairs)}, dim);
  }
  return x;
}

Results cumsum(const Call& c) {
  const DType dtype = c.dtype() == DType::Float64 ? c.dtype() : compute_type(widened(c.dtype()));
  if (c[0].rank() == 0) return c[0];
  return emit_like("CumSum", {cast(c.in(0), dtype), Size(c.dim(1)).wire()});
}

/// The first `count` values in order, and their indices.
Wires top(Wire x, int64_t dim, bool descending, Size count) {
  if (x.rank() == 0) return {x, Size(0).wire()};
  if (count == 0) return {narrow(x, dim, 0, 0), narrow(x, dim, 0, 0)};
  const bool is_old = opset() < 11;
  Wire keys = cast(x, is_old && !x.is_floating() ? DType::Float64 : widened(x.dtype()));
  if (is_old && !descending) keys = keys * -1;
  Sizes sizes = x.sizes();
  sizes[dim] = count;
  Attrs attributes{{"axis", dim}};
  if (opset() < 10) attributes.emplace_back("k", count.value());
  if (!is_old) attributes.emplace_back("largest", descending ? 1 : 0);
  Wires results = emit_all("TopK", {keys, opset() < 10 ? Wire() : integers({count})},
                           {{keys.dtype(), sizes}, {DType::Int64, sizes}}, attributes);
  results[1]->is_natural = true;
  if (is_old && !descending) results[0] = results[0] * -1;
  return results;
}

Wires sorted(const Call& c) {
  return top(c[0], c.dim(1), c.flag(2), c[0].rank() > 0 ? c[0].size(c.dim(1)) : 1);
}

Results topk(const Call& c) { return top(c[0], c.dim(2), c.flag(3), c.size(1)); }

Results unique(const Call& c) {
  refuse_unless(!c.flag(2), "cannot find runs of equal values");
  const Wire x = cast(c.has(1) ? c[0] : flatten(c[0]), compute_type(widened(c.dtype())));
  const int64_t dim = c.has(1) ? c.dim(1) : 0;
  Sizes sizes = x.sizes();
  sizes[dim] = Size::unknown();
  const Form vector{DType::Int64, {Size::unknown()}};
  const Wires found =
      emit_all("Unique", {x}, {{x.dtype(), sizes}, vector, {DType::Int64, {x.size(dim)}}, vector},
               c.has(1) ? Attrs{{"axis", dim}} : Attrs());
  Wires results{found[0]};
  if (c.flag(3)) results.push_back(c.has(1) ? found[2] : reshape(found[2], c[0].sizes()));
  if (c.flag(4)) results.push_back(found[3]);
  return results;
}

/// The groups, which come sorted, are ONNX's classes. A box has a score in its own alone.
Results surviving_boxes(const Call& c) {
  refuse_unless(c.real(2) >= 0, "needs a threshold that is not negative");
  const Size count = c[0].size(0);
  // ONNX would turn a box round whose corners are swapped. Here it is empty.
  const Wires corners = split(cast(c[0], DType::Float32), 1, {2, 2});
  const Wire boxes = concat({corners[0], maximum(corners[0], corners[1])}, 1);
  Wire scores = unsqueeze(count.wire() - arange(count), 0);
  if (c.has(1)) {
    const Wire groups = emit("Unique", {c[1]}, c[1].dtype(), {Size::unknown()});
    scores = scores * cast(equal(unsqueeze(groups, 1), c[1]), DType::Int64);
  }
  const auto limit = [](double value) { return flatten(scalar(value, DType::Float32)); };
  const Wire kept = emit("NonMaxSuppression",
                         {unsqueeze(boxes, 0), unsqueeze(cast(scores, DType::Float32), 0),
                          integers({count}), limit(std::min(c.real(2), 1.0)), limit(0.5)},
                         DType::Int64, {Size::unknown(), 3});
  return scatter(full({count}, 0, DType::Int64), 0, select(kept, 1, 2), Size(1).wire());
}

constexpr Rule kRules[] = {
    {"_surviving_boxes", 11, surviving_boxes, "a negative threshold"},
    {"sum", 7, [](const Call& c) -> Results { return reduce_as_asked("ReduceSum", c.in(0), c); }},
    {"nansum", 7,
     [](const Call& c) -> Results {
       const Wire x = cast(c.in(0), widened(c.dtype()));
       return reduce_as_asked("ReduceSum", where(is_nan(x), scalar(0, x.dtype()), x), c);
     }},
    {"mean", 7, [](const Call& c) -> Results { return reduce_as_asked("ReduceMean", c.in(0), c); }},
    {"prod", 7, [](const Call& c) -> Results { return reduce_as_asked("ReduceProd", c.in(0), c); }},
    {"logsumexp", 7,
     [](const Call& c) -> Results { return reduce_as_asked("ReduceLogSumExp", c.in(0), c); }},
    {"amax amin max min", 7, extreme},
    {"argmax argmin", 7, extreme_index},
    {"max.dim min.dim", 7,
     [](const Call& c) -> Results {
       return {extreme(c)[0], extreme_index(c)[0]};
     }},
    {"any", 7, [](const Call& c) -> Results { return any(cast(c[0], DType::Bool), c); }},
    {"all", 7, [](const Call& c) -> Results { return ~any(~cast(c[0], DType::Bool), c); }},
    {"equal", 7,
     [](const Call& c) -> Results {
       refuse_unless(c[0].sizes() == c[1].sizes(), "needs sizes that are known to be the same");
       const DType dtype = widened(c.operand_dtype);
       return ~any(~equal(cast(c[0], dtype), cast(c[1], dtype)), {.arguments = {c.arguments[0]}});
     },
     "tensors whose sizes may differ"},
    {"var std var_mean std_mean", 7, variance},
    {"norm", 7,
     [](const Call& c) -> Results {
       return norm(c.in(0), c.has(1) ? c.real(1) : 2, c.dims(2), c.flag(3));
     }},
    {"cdist", 7,
     [](const Call& c) -> Results {
       return norm(unsqueeze(c[0], -2) - unsqueeze(c[1], -3), c.real(2), {-1}, false);
     }},
    {"norm.named", 7, named_norm, "the nuclear norm"},
    {"_sum_of_squares", 7,
     [](const Call& c) -> Results { return reduce_as_asked("ReduceSumSquare", c.in(0), c); }},
    {"softmax", 7, [](const Call& c) -> Results { return softmax(c.in(0), c.dim(1)); }},
    {"log_softmax", 7,
     [](const Call& c) -> Results { return softmax(c.in(0), c.dim(1), "LogSoftmax"); }},
    {"_softmax", 7,
     [](const Call& c) -> Results {
       return softmax(c[0], c.dim(1), c.flag(2) ? "LogSoftmax" : "Softmax");
     }},
    {"cumsum", 7, [](const Call& c) -> Results { return scan(c, "a + b"); }, "a dynamic axis"},
    {"cumprod", 7, [](const Call& c) -> Results { return scan(c, "a * b"); }, "a dynamic axis"},
    {"logcumsumexp", 7, [](const Call& c) -> Results { return scan(c, "logaddexp(a, b)"); },
     "a dynamic axis"},
    {"cumsum", 11, cumsum},
    {"sort", 7, [](const Call& c) -> Results { return sorted(c); }, "a dynamic axis"},
    {"sort", 10, [](const Call& c) -> Results { return sorted(c); }},
    {"argsort", 7, [](const Call& c) -> Results { return sorted(c)[1]; }, "a dynamic axis"},
    {"argsort", 10, [](const Call& c) -> Results { return sorted(c)[1]; }},
    {"topk", 7, topk, "a dynamic `k`"},
    {"topk", 10, topk},
    {"_order", 7,
     [](const Call& c) -> Results { return top(c[0], c.dim(1), c.flag(2), c.size(3))[1]; }},
    {"_unique", 11, unique, "`unique_consecutive`"},
};

}  // namespace

std::span<const Rule> reduction_rules() { return kRules; }

}  // namespace rushlight::onnx::exporter
