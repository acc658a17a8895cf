#include <cmath>

#include "rushlight/ir/operators.h"
#include "rushlight/onnx/export/rule.h"
#include "rushlight/onnx/export/rules/taps.h"

namespace rushlight::onnx::exporter {
namespace {

/// The number before the "d" in the operator's name.
int64_t spatial_rank(const Call& c) {
  const std::string_view name = c.op->name;
  return name[name.find("pool") + 4] - '0';
}

Wire batched(const Call& c) {
  return c[0].rank() == spatial_rank(c) + 1 ? unsqueeze(c[0], 0) : c[0];
}

Wires unbatched(const Call& c, Wires results) {
  results.resize(c.results.size());
  for (Wire& result : results) result = result.rank() > c[0].rank() ? squeeze(result, {0}) : result;
  return results;
}

/// A pooling's windows. Rounding up is more padding at the end, which every opset reads alike.
struct Windows {
  /// Axes along which the kernel is dynamic are reduced here, and leave windows of one element.
  Windows(const Call& c, Wire& x, const char* reduction) : rank(spatial_rank(c)) {
    const Sizes lengths = c.sizes(1, rank), steps = c.sizes(2).empty() ? lengths : c.sizes(2, rank);
    before = after = c.ints(3, rank);
    dilation = c.has(c.index("dilation")) ? c.ints(4, rank) : Shape(rank, 1);
    sizes = part(x.sizes(), 0, 2);
    for (int64_t d = 0; d < rank; ++d) {
      const bool spans_axis = !lengths[d].is_static();
      if (spans_axis) {
        require_one_window(c, d, lengths[d], x.size(d + 2));
        x = reduce(reduction, x, {d + 2}, true);
      }
      kernel.push_back(spans_axis ? 1 : lengths[d].value());
      stride.push_back(spans_axis ? 1 : steps[d].value());
      const int64_t reach = (kernel[d] - 1) * dilation[d] + 1;
      const Size size = x.size(d + 2);
      if (c.flag(c.index("ceil_mode"))) after[d] = std::min(before[d] + stride[d], reach) - 1;
      const Size room = size + (before[d] + after[d] - reach);
      if (room.is_static()) after[d] = std::max(before[d], after[d] - room.value() % stride[d]);
      sizes.push_back(room / stride[d] + 1);
    }
  }

  /// As in `max_pool1d(x, x.size(2))`.
  void require_one_window(const Call& c, int64_t d, Size length, Size size) const {
    const ir::Datum& given = c.arguments[1].example;
    const ir::Datum& example = given.has_items() ? given.items()[d % given.items().size()] : given;
    refuse_unless(example.to_int() == c.arguments[0].example.tensor().size(d - rank) &&
                      before[d] == 0 && dilation[d] == 1 && c.results.size() == 1 &&
                      !c.has(c.index("divisor_override")),
                  "needs a constant 'kernel_size', or else one plain window over the whole axis");
    if (length == size) return;
    require(equal(length.wire(), size.wire()));
    draft().assumptions.push_back(draft().origin.location);
  }

  /// Moves this much padding from the pooling into a step of its own.
  Wire pad_first(Wire x, const Shape& at_start, const Shape& at_end, double value) {
    const Sizes amounts = join(join({0, 0}, to_sizes(at_start)), {0, 0}, to_sizes(at_end));
    for (int64_t d = 0; d < rank; ++d) {
      before[d] -= amounts[d + 2].value();
      after[d] -= amounts[rank + d + 4].value();
    }
    return pad(x, amounts, "constant", scalar(value, x.dtype()));
  }

  Attrs attributes() const {
    Shape pads = before;
    pads.append(after.begin(), after.end());
    return {{"kernel_shape", kernel}, {"pads", pads}, {"strides", stride}};
  }

  int64_t rank;
  Shape kernel, stride, before, after, dilation;
  Sizes sizes;
};

Results max_pool(const Call& c) {
  const Wire images = batched(c);
  Wire x = images.is_floating() ? images : cast(images, DType::Float64);
  Windows windows(c, x, "ReduceMax");
  const bool is_dilated = rushlight::product(windows.dilation) > 1;
  refuse_unless(!is_dilated || opset() >= 10, "needs a MaxPool with dilations");
  Shape excess(windows.rank);  // Runtimes want less padding than the kernel has taps.
  for (int64_t d = 0; d < windows.rank; ++d)
    excess[d] = std::max<int64_t>(windows.after[d] - windows.kernel[d] + 1, 0);
  x = windows.pad_first(x, Shape(windows.rank), excess, -HUGE_VAL);
  Attrs attributes = windows.attributes();
  if (is_dilated) attributes.emplace_back("dilations", windows.dilation);
  Wires results{emit("MaxPool", {x}, x.dtype(), windows.sizes, attributes)};
  if (c.results.size() == 1) return unbatched(c, results);

  results = emit_all("MaxPool", {x}, {{x.dtype(), windows.sizes}, {DType::Int64, windows.sizes}},
                     attributes);
  // ONNX counts through the whole of the padded batch.
  Wire rest = results[1], places = Size(0).wire();
  for (int64_t d = x.rank() - 1; d >= 2; --d) {
    const Wire next = rest / x.size(d).wire();
    places =
        places + (rest - next * x.size(d).wire()) * product(part(images.sizes(), d + 1)).wire();
    rest = next;
  }
  return unbatched(c, {results[0], places});
}

Results average_pool(const Call& c) {
  Wire x = batched(c);
  refuse_unless(x.is_floating(), "needs floating-point images");
  Windows windows(c, x, "ReduceMean");
  bool counts_padding = c.flag(5) || c.has(6);
  if (counts_padding && !c.has(6) && IntArray(windows.before) != windows.after) {
    // The padding counts, but not what rounding up adds to it.
    x = windows.pad_first(x, Shape(windows.before), Shape(windows.before), 0);
    counts_padding = false;
  }
  Attrs attributes = windows.attributes();
  attributes.emplace_back("count_include_pad", counts_padding ? 1 : 0);
  const Wire y = emit("AveragePool", {x}, x.dtype(), windows.sizes, attributes);
  const auto taps = static_cast<double>(rushlight::product(windows.kernel));
  return unbatched(c, {c.has(6) ? y * (taps / c.real(6)) : y});
}

Taps adaptive_taps(Size from, Size to) {
  return Taps(cpu::pooling_map<double>({from.value(), to.value()}, cpu::PoolDivisor::Inside));
}

/// As `Taps::indices`, for sizes that may be dynamic.
Wire adaptive_windows(Size from, Size to) {
  if (are_static({from, to})) return adaptive_taps(from, to).indices;
  const Size most = (from + (to - 1)) / to + 1;
  return formula("smaller(i * from / to + j, ((i + 1) * from - 1) / to)", "i j from to",
                 {unsqueeze(arange(to), 1), arange(most), from.wire(), to.wire()});
}

/// One of ONNX's poolings, if the windows are all alike. `kind` is Average or Max.
Wire pool_evenly(const char* kind, Wire x, const Sizes& extent) {
  const Sizes sizes = join(part(x.sizes(), 0, 2), extent), from = part(x.sizes(), 2);
  if (from == extent) return x;
  if (product(sizes) == 0) return full(sizes, 0, x.dtype());
  if (product(extent) == 1) return emit(format("Global{}Pool", kind), {x}, x.dtype(), sizes);
  Shape kernel;
  for (size_t d = 0; d < extent.size(); ++d) {
    if (!are_static({from[d], extent[d]}) || from[d].value() % extent[d].value() != 0) return {};
    kernel.push_back(from[d].value() / extent[d].value());
  }
  return emit(format("{}Pool", kind), {x}, x.dtype(), sizes,
              {{"kernel_shape", kernel}, {"strides", kernel}});
}

Results adaptive_average_pool(const Call& c) {
  Wire x = batched(c);
  const Sizes extent = c.sizes(1, spatial_rank(c));
  if (const Wire even = pool_evenly("Average", x, extent)) return unbatched(c, {even});
  for (int64_t dim = 2; dim < x.rank(); ++dim) {
    const Size from = x.size(dim), to = extent[dim - 2];
    if (from == to) continue;
    if (are_static({from, to})) {
      x = adaptive_taps(from, to).weighted_sum(x, dim);
      continue;
    }
    const Wire is_inside =
        formula("(j + 1) * to > i * from && j * to < (i + 1) * from", "i j from to",
                {arange(to), unsqueeze(arange(from), 1), from.wire(), to.wire()});
    const Wire window = cast(is_inside, x.dtype());
    x = move_dim(matmul(move_dim(x, dim, -1), window) / reduce("ReduceSum", window, {0}, false), -1,
                 dim);
  }
  return unbatched(c, {x});
}

Results adaptive_max_pool(const Call& c) {
  Wire x = batched(c);
  const Sizes extent = c.sizes(1, spatial_rank(c));
  const Wire even = pool_evenly("Max", x, extent);
  if (product(extent) == 1) {
    const Wire best = reduce("ArgMax", flatten(x, 2), {2}, false);
    return unbatched(c, {even, reshape(best, even.sizes())});
  }
  if (even && even.numel() == 0) return unbatched(c, {even, even});
  Wire places = expand(positions(part(x.sizes(), 2)), x.sizes());
  for (int64_t dim = x.rank() - 1; dim >= 2; --dim) {
    const Wire taps = adaptive_windows(x.size(dim), extent[dim - 2]), windows = take(x, dim, taps);
    const Wire best = reduce("ArgMax", windows, {dim + 1}, true);
    places = squeeze(gather(take(places, dim, taps), dim + 1, best), {dim + 1});
    x = reduce("ReduceMax", windows, {dim + 1}, false);
  }
  return unbatched(c, {even ? even : x, places});
}

constexpr const char* kMaxPools = "max_pool1d max_pool2d max_pool3d";
constexpr const char* kIndexedMaxPools =
    "max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices";

constexpr Rule kRules[] = {
    {kMaxPools, 7, max_pool, "dilation"},
    {kMaxPools, 10, max_pool},
    {kIndexedMaxPools, 8, max_pool, "dilation"},
    {kIndexedMaxPools, 10, max_pool},
    {"avg_pool1d avg_pool2d avg_pool3d", 7, average_pool, "integers"},
    {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d", 7, adaptive_average_pool},
    {"adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", 7, adaptive_max_pool},
};

}  // namespace

std::span<const Rule> pooling_rules() { return kRules; }

}  // namespace rushlight::onnx::exporter
