// Convolution and pooling.
#include <cmath>

#include "rushlight/onnx/import/call.h"
#include "rushlight/onnx/import/control.h"

namespace rushlight::onnx::importing {
namespace {

enum AutoPad { kNotSet, kValid, kSameUpper, kSameLower };

/// The operator for this many spatial dimensions, from a pattern such as "conv{}d".
std::string for_rank(const char* pattern, int64_t rank) {
  RL_CHECK_AS(NotImplemented, rank >= 1 && rank <= 3,
              "it has {} spatial dimensions, and one to three are supported", rank);
  return format(pattern, rank);
}

Ints per_axis(const Call& node, const char* name, int64_t count, int64_t fallback) {
  const Sizes values = node.list(name, Sizes(count, fallback));
  RL_CHECK(std::ssize(values) == count &&
               std::ranges::all_of(values, [&](int64_t value) { return value >= fallback; }),
           "its attribute '{}' must be {} numbers from {} up, but is {}", name, count, fallback,
           IntArray(values));
  return to_ints(values);
}

/// The windows that a node's attributes describe, over the last dimensions.
struct Windows {
  Windows(const Call& node, Ints sizes)
      : rank(std::ssize(sizes)),
        kernel(std::move(sizes)),
        strides(per_axis(node, "strides", rank, 1)),
        dilations(per_axis(node, "dilations", rank, 1)),
        auto_pad(node.choice("auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER")) {
    const Ints pads = per_axis(node, "pads", 2 * rank, 0);
    before.assign(pads.begin(), pads.begin() + rank);
    after.assign(pads.begin() + rank, pads.end());
    if (auto_pad == kValid) before = after = Ints(rank, 0);
  }

  Int reach(int64_t d) const { return (kernel[d] - 1) * dilations[d] + 1; }

  void share_padding(int64_t d, Int total) {
    const Int half = floor_divide(total, 2);
    before[d] = auto_pad == kSameUpper ? half : total - half;
    after[d] = total - before[d];
  }

  /// Works out the padding that keeps the size, divided by the stride, if the node asks for that.
  void fit(Symbol x) {
    for (int64_t d = 0; auto_pad >= kSameUpper && d < rank; ++d) {
      Int last = 1;  // How much of the input lies in the last stride.
      if (!strides[d].is(1)) {
        const Int length = size(x, d + 2);
        last = length - (ceil_divide(length, strides[d]) - 1) * strides[d];
      }
      share_padding(d, greatest(reach(d) - last, 0));
    }
  }

  bool is_symmetric() const {
    for (int64_t d = 0; d < rank; ++d)
      if (!before[d].is_constant() || !before[d].is_natural() || !after[d].is(before[d].value))
        return false;
    return true;
  }

  int64_t rank;
  Ints kernel, strides, dilations, before, after;
  int auto_pad;
};

Ints kernel_of(const Call& node, Symbol weight) {
  return node.find("kernel_shape") ? to_ints(node.list("kernel_shape")) : sizes(weight, 2);
}

Symbol convolve_transposed(Call& node) {
  const Symbol x = node[0], weight = node[1], bias = node.optional(2);
  Windows windows(node, kernel_of(node, weight));
  const int64_t rank = windows.rank, groups = node.integer("group", 1);
  const std::string op = for_rank("conv_transpose{}d", rank);
  const Ints extra = per_axis(node, "output_padding", rank, 0), none(rank, 0);
  const Sizes wanted = node.list("output_shape");
  RL_CHECK(wanted.empty() || std::ssize(wanted) >= rank, "'output_shape' is too short");
  bool is_native = true;
  for (int64_t d = 0; d < rank; ++d) {
    const Int stride = windows.strides[d], overhang = windows.reach(d) + extra[d] - stride;
    if (!wanted.empty()) {
      const Int total = size(x, d + 2) * stride + overhang - wanted.end()[d - rank];
      // An output that is to be larger grows at its end.
      windows.share_padding(d, greatest(total, 0));
      windows.after[d] = windows.after[d] + least(total, 0);
    } else if (windows.auto_pad >= kSameUpper) {
      windows.share_padding(d, overhang);
    }
    is_native &= extra[d].value < stride.value;
  }
  const Form form = of_rank(x.dtype(), rank + 2);
  if (is_native && windows.is_symmetric()) {
    return call(
        op.c_str(),
        {x, weight, bias, windows.strides, windows.before, extra, groups, windows.dilations}, form);
  }
  const Symbol whole =
      call(op.c_str(), {x, weight, nullptr, windows.strides, none, none, groups, windows.dilations},
           form);
  for (int64_t d = 0; d < rank; ++d) {
    windows.before[d] = 0 - windows.before[d];
    windows.after[d] = extra[d] - windows.after[d];
  }
  const Symbol cropped = pad(whole, windows.before, windows.after);
  return bias ? cropped + along(bias, 1, rank + 2) : cropped;
}

struct Pooling : Windows {
  Pooling(const Call& node, Symbol x)
      : Windows(node, per_axis(node, "kernel_shape", std::ssize(node.list("kernel_shape")), 1)),
        rounds_up(node.flag("ceil_mode") && auto_pad == kNotSet),
        none(rank, 0) {
    for_rank("", rank);
    fit(x);
  }

  /// Whether the pooling operators take this padding.
  bool is_native() const {
    for (int64_t d = 0; d < rank; ++d)
      if (before[d].value > kernel[d].value / 2) return false;
    return is_symmetric();
  }

  bool is_dilated() const {
    return std::ranges::any_of(dilations, [](Int dilation) { return !dilation.is(1); });
  }

  /// The padding after which rounding down gives all the windows. None starts past the input.
  Ints full_after(Symbol x) const {
    Ints amounts = after;
    for (int64_t d = 0; rounds_up && d < rank; ++d) {
      const Int end = before[d] + size(x, d + 2);
      const Int last = ceil_divide(end + after[d] - reach(d), strides[d]) * strides[d];
      const Int start = last - (1 - is_negative(last - end)) * strides[d];
      amounts[d] = start + reach(d) - end;
    }
    return amounts;
  }

  /// Of a tensor that has its padding.
  Symbol means(Symbol x) const {
    if (!is_dilated()) return call(for_rank("avg_pool{}d", rank).c_str(), {x, kernel, strides});
    for (int64_t d = 0; d < rank; ++d) {
      const Symbol spans = call("unfold", {x, d + 2, reach(d), strides[d]}, x.blurred(1));
      x = reduce("mean", slice(spans, -1, 0, kEnd, dilations[d]), {-1}, false);
    }
    return x;
  }

  bool rounds_up;
  Ints none;
};

/// Each element's place in the whole tensor. In column order, the spatial axes count in reverse.
Symbol places_in(Symbol x, int64_t rank, bool is_column_order) {
  Ints shape = sizes(x, -rank - 2);
  Sizes order{0, 1};
  for (int64_t d = 0; d < rank; ++d) order.push_back(rank + 1 - d);
  if (is_column_order) std::reverse(shape.begin() + 2, shape.end());
  const Symbol places = reshape(arange(0, product(shape)), shape);
  return is_column_order ? permute(places, order) : places;
}

Symbol max_pool(Call& node) {
  const Symbol x = node[0].is_floating() ? node[0] : cast(node[0], DType::Float32);
  const Pooling pool(node, x);
  const bool is_native = pool.is_native();
  const Ints &before = is_native ? pool.none : pool.before,
             after = is_native ? pool.none : pool.full_after(x);
  const Args arguments{
      pad(x, before, after, -HUGE_VAL),    pool.kernel,    pool.strides,
      is_native ? pool.before : pool.none, pool.dilations, is_native && pool.rounds_up};
  const Form form = of_rank(x.dtype(), pool.rank + 2);
  if (!node.wants(1))
    return cast(call(for_rank("max_pool{}d", pool.rank).c_str(), arguments, form), node[0].dtype());

  const Symbols results =
      call_for_several(for_rank("max_pool{}d_with_indices", pool.rank).c_str(), arguments, 2, form);
  const auto planes = [](Symbol t) { return call("flatten", {t, 2}, of_rank(DType::Int64, 3)); };
  const Symbol places = pad(places_in(x, pool.rank, node.flag("storage_order")), before, after);
  node.give(1, reshape_as(call("gather", {planes(places), 2, planes(results[1])}), results[0]));
  return cast(results[0], node[0].dtype());
}

Symbol average_pool(Call& node) {
  const Symbol x = node[0];
  const Pooling pool(node, x);
  const bool counts_padding = node.flag("count_include_pad");
  if (pool.is_native() && !pool.is_dilated()) {
    return call(for_rank("avg_pool{}d", pool.rank).c_str(),
                {x, pool.kernel, pool.strides, pool.before, pool.rounds_up, counts_padding},
                of_rank(x.dtype(), pool.rank + 2));
  }
  const Ints after = pool.full_after(x);
  const Symbol means = pool.means(pad(x, pool.before, after));
  if (counts_padding && !pool.rounds_up) return means;
  Symbol counted = call("ones_like", {slice(slice(x, 0, 0, 1), 1, 0, 1)});
  Ints rest = after;
  if (counts_padding) {
    counted = pad(counted, pool.before, pool.after, 1);
    for (int64_t d = 0; d < pool.rank; ++d) rest[d] = after[d] - pool.after[d];
  }
  return means / pool.means(pad(counted, counts_padding ? pool.none : pool.before, rest));
}

double order_of(const Call& node) {
  return node.opset < 2 ? node.real("p", 2) : static_cast<double>(node.integer("p", 2));
}

Symbol powers(const Call& node) {
  return map("pow", {map("abs", {widen(node[0])}), order_of(node)});
}

Symbol root(const Call& node, Symbol sums) {
  return cast(map("pow", {sums, 1 / order_of(node)}), node[0].dtype());
}

Symbol lp_pool(Call& node) {
  const Pooling pool(node, node[0]);
  const Symbol means = pool.means(pad(powers(node), pool.before, pool.full_after(node[0])));
  return root(node, means * product(pool.kernel));
}

Symbol over_image(const char* op, Symbol x) {
  Ints axes;
  for (int64_t d = 2; d < x.rank(); ++d) axes.emplace_back(d);
  return axes.empty() ? x : reduce(op, x, axes, true);
}

Symbol global_average_pool(Call& node) {
  const int64_t rank = node[0].rank() - 2;
  if (rank < 1 || rank > 3) return over_image("mean", node[0]);
  return call(for_rank("adaptive_avg_pool{}d", rank).c_str(), {node[0], Ints(rank, 1)});
}

Symbol max_unpool(Call& node) {
  const Symbol x = node[0];
  const Pooling pool(node, x);
  Ints shape = sizes(x, -pool.rank - 2);
  for (int64_t d = 0; d < pool.rank; ++d) {
    shape[d + 2] =
        (shape[d + 2] - 1) * pool.strides[d] + pool.kernel[d] - pool.before[d] - pool.after[d];
  }
  if (node.optional(2)) {
    const Ints given = ints(node[2]);
    RL_CHECK(given.size() == shape.size(), "its output's shape must have {} sizes", shape.size());
    // See Note [Disputed results].
    if (!known_ints(node[2])) {
      raise_if(is_true(product(given) - product(shape)),
               "ONNX's releases disagree on where the indices point in another output shape");
    }
    shape = given;
  }
  const Symbol zeros = full({product(shape)}, 0, x.dtype());
  return reshape(call("scatter", {zeros, 0, flatten(node[1]), flatten(x)}), shape);
}

Symbol columns_to_image(Call& node) {
  Windows windows(node, ints(node[2]));
  Ints shape = ints(node[1]);
  RL_CHECK_AS(NotImplemented, windows.rank == 2 && shape.size() == 2,
              "only two spatial dimensions are supported");
  for (int64_t d = 0; d < 2; ++d) {
    shape[d] = shape[d] + windows.before[d] + windows.after[d];
    windows.before[d] = 0 - windows.before[d];
    windows.after[d] = 0 - windows.after[d];
  }
  const Symbol padded =
      call("_col2im", {node[0], shape, windows.kernel, windows.dilations, 0, windows.strides},
           of_rank(node[0].dtype(), 4));
  return pad(padded, windows.before, windows.after);
}

constexpr Rule kRules[] = {
    {"AveragePool", 1, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
     average_pool},
    {"Col2Im", 3, "dilations pads strides", columns_to_image},
    {"Conv", 3, kConvolutionAttributes,
     [](Call& node) { return convolve(node, node[0], node[1], node.optional(2)); }},
    {"ConvTranspose", 3,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
     convolve_transposed},
    {"GlobalAveragePool", 1, "", global_average_pool},
    {"GlobalLpPool", 1, "p",
     [](Call& node) { return root(node, over_image("sum", powers(node))); }},
    {"GlobalMaxPool", 1, "", [](Call& node) { return over_image("amax", node[0]); }},
    {"LpPool", 1, "auto_pad ceil_mode dilations kernel_shape p pads strides", lp_pool},
    {"MaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
     max_pool},
    {"MaxUnpool", 3, "kernel_shape pads strides", max_unpool},
};

}  // namespace

Symbol convolve(const Call& node, Symbol input, Symbol weight, Symbol bias) {
  Windows windows(node, kernel_of(node, weight));
  const std::string op = for_rank("conv{}d", windows.rank);
  windows.fit(input);
  if (!windows.is_symmetric()) {
    input = pad(input, windows.before, windows.after);
    windows.before = Ints(windows.rank, 0);
  }
  return call(op.c_str(),
              {input, weight, bias, windows.strides, windows.before, windows.dilations,
               node.integer("group", 1)},
              of_rank(input.dtype(), windows.rank + 2));
}

Rules image_rules() { return kRules; }

}  // namespace rushlight::onnx::importing
