#include "rushlight/onnx/import/tensors.h"

namespace rushlight::onnx::importing {
namespace {

/// The tensor's form, with the size of one axis replaced.
Form resized(Symbol tensor, Int axis, int64_t size) {
  if (!axis.is_constant() || !tensor->sizes) return tensor.blurred();
  Form form = *tensor;
  (*form.sizes)[tensor.axis(axis.value)] = size;
  return form;
}

Form without_axes(Symbol tensor, const Ints& axes) {
  if (!std::ranges::all_of(axes, &Int::is_constant) || !tensor->sizes)
    return tensor.blurred(-std::ssize(axes));
  constexpr int64_t kGone = -2;
  Form form = *tensor;
  for (const Int axis : axes) (*form.sizes)[tensor.axis(axis.value)] = kGone;
  std::erase(*form.sizes, kGone);
  return form;
}

}  // namespace

Int size(Symbol tensor, Int axis) {
  if (axis.is_constant() && tensor->sizes) {
    axis = tensor.axis(axis.value);
    const int64_t expected = tensor.expected_size(axis.value);
    if (tensor->is_certain && expected != kUnknown) return expected;
  }
  return {builtin("tensor.size", {tensor, axis}), true};
}

Ints sizes(Symbol tensor, int64_t first) {
  Ints values;
  for (int64_t d = first; d < (first < 0 ? 0 : tensor.rank()); ++d)
    values.push_back(size(tensor, d));
  return values;
}

bool has_length(Symbol tensor) {
  return tensor.known_rank() == 0 ||
         (tensor.known_rank() == 1 && tensor.expected_size(0) != kUnknown);
}

Ints ints(Symbol tensor, int64_t count) {
  if (auto known = known_ints(tensor)) return std::move(*known);
  if (count < 0 && has_length(tensor)) count = tensor.rank() == 0 ? 1 : tensor.expected_size(0);
  RL_CHECK_AS(NotImplemented, count >= 0,
              "the length of an input that lists sizes or axes is not known before the model runs");
  RL_CHECK(count <= kMostFolded, "a list of sizes or axes has {} items", count);
  Ints values;
  for (ir::Var* var : emitter().builder.unpack(int_list(tensor), count))
    values.emplace_back(var, false);
  return values;
}

Int to_int(Symbol tensor) {
  if (tensor->is_weight) tensor = constant(tensor->data);
  const Ints values = ints(reshape(cast(tensor, DType::Int64), {1}));
  return values.at(0);
}

ir::Var* int_list(Symbol tensor) {
  if (const auto known = known_ints(tensor)) return var_of(*known);
  RL_CHECK(category(tensor.dtype()) == 1, "sizes and axes cannot be {}", tensor.dtype());
  return builtin("tensor.to_ints", {flatten(tensor)});
}

Arg to_number(Symbol tensor) {
  if (const auto number = tensor.stored_number()) return *number;
  return tensor->elements ? Arg(to_int(tensor)) : Arg(builtin("tensor.item", {tensor}));
}

Symbol to_vector(ir::Var* list) {
  return variable(on_device(builtin("tensor.from_data", {list, DType::Int64})),
                  of_rank(DType::Int64, 1));
}

Ints to_ints(const Sizes& values) { return {values.begin(), values.end()}; }

Symbol cast(Symbol tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  // Sizes are taken to fit in an int32, as the model that casts them does.
  const auto fits = [&](Int element) {
    return dtype == DType::Int64 ||
           (dtype == DType::Int32 && element.value == static_cast<int32_t>(element.value));
  };
  if (tensor->elements && std::ranges::all_of(*tensor->elements, fits))
    return integers(*tensor->elements, *tensor->sizes, dtype);
  return map("to", {tensor, dtype}, dtype);
}

Symbol widen(Symbol tensor) { return cast(tensor, compute_type(tensor.dtype())); }

Symbol where(Symbol condition, Symbol chosen, Arg otherwise) {
  return map("where", {condition, chosen, otherwise}, chosen.dtype());
}

Symbol full(const Ints& shape, const Scalar& value, DType dtype) {
  double count = 1;
  for (const Int size : shape) count *= static_cast<double>(std::max<int64_t>(size.value, 1));
  const Args arguments{shape, value, named("dtype"), dtype, named("device"), Arg::device()};
  const Form form = shaped(dtype, shape);
  return count <= kMostFolded ? fold("full", arguments, form) : call("full", arguments, form);
}

Symbol arange(Int start, Int end, Int step, DType dtype) {
  const Args arguments{start, end, step, named("dtype"), dtype, named("device"), Arg::device()};
  const double span = static_cast<double>(end.value) - static_cast<double>(start.value);
  const Form form = of_rank(dtype, 1);
  return span >= -kMostFolded && span <= kMostFolded ? fold("arange", arguments, form)
                                                     : call("arange", arguments, form);
}

Symbol reshape(Symbol tensor, const Ints& shape) {
  return rearrange("reshape", {tensor, shape}, shaped(tensor.dtype(), shape));
}

Symbol reshape_as(Symbol tensor, Symbol other) {
  return call("reshape_as", {tensor, other}, {tensor.dtype(), other->sizes, other->is_certain});
}

Symbol flatten(Symbol tensor) {
  if (tensor.known_rank() == 1) return tensor;
  return tensor.known_rank() == 0 ? unsqueeze(tensor, 0)
                                  : rearrange("flatten", {tensor}, of_rank(tensor.dtype(), 1));
}

Symbol along(Symbol vector, int64_t axis, int64_t rank) {
  Ints shape(rank - wrap_axis(axis, rank), 1);
  shape[0] = -1;
  return reshape(vector, shape);
}

Symbol unsqueeze(Symbol tensor, Int axis) {
  Form form = tensor.blurred(1);
  if (axis.is_constant() && tensor->sizes) {
    form = *tensor;
    form.sizes->insert(form.sizes->begin() + wrap_axis(axis.value, tensor.rank() + 1), 1);
  }
  return rearrange("unsqueeze", {tensor, axis}, form);
}

Symbol squeeze(Symbol tensor, const Ints& axes) {
  if (axes.empty()) return tensor;
  return rearrange("squeeze", {tensor, axes}, without_axes(tensor, axes));
}

Symbol permute(Symbol tensor, const Sizes& axes) {
  RL_CHECK(!tensor->sizes || tensor.rank() == std::ssize(axes),
           "the order {} does not fit {} dimensions", IntArray(axes), tensor.rank());
  Form form{tensor.dtype(), Sizes(), tensor->is_certain};
  bool moves_none = tensor.known_rank() != kUnknown;
  for (const int64_t axis : axes) {
    moves_none &= axis == std::ssize(*form.sizes);
    form.sizes->push_back(tensor.expected_size(axis));
  }
  return moves_none ? tensor : rearrange("permute", {tensor, to_ints(axes)}, form);
}

Symbol transpose(Symbol tensor, int64_t first, int64_t second) {
  Form form = *tensor;
  if (form.sizes) std::swap((*form.sizes)[tensor.axis(first)], (*form.sizes)[tensor.axis(second)]);
  return rearrange("transpose", {tensor, first, second}, form);
}

Symbol move_axis(Symbol tensor, int64_t from, int64_t to) {
  return from == to ? tensor : rearrange("movedim", {tensor, from, to}, tensor.blurred());
}

Symbol flip(Symbol tensor, Int axis) { return rearrange("flip", {tensor, Ints{axis}}, *tensor); }

Symbol slice(Symbol tensor, Int axis, Int start, Int end, Int step) {
  RL_CHECK(!step.is_constant() || step.value > 0, "the step of a slice cannot be {}", step.value);
  const int64_t length = axis.is_constant() ? tensor.expected_size(axis.value) : kUnknown;
  int64_t count = kUnknown;
  if (length != kUnknown && start.is_constant() && end.is_constant() && step.is_constant()) {
    const auto bound = [&](Int index) {
      return std::clamp<int64_t>(index.value + (index.value < 0 ? length : 0), 0, length);
    };
    count = bound(end) > bound(start) ? (bound(end) - bound(start) - 1) / step.value + 1 : 0;
  }
  return rearrange("_slice", {tensor, axis, start, end.is(kEnd) ? Arg(nullptr) : Arg(end), step},
                   resized(tensor, axis, count));
}

Symbol select(Symbol tensor, int64_t axis, Int index) {
  return rearrange("select", {tensor, axis, index}, without_axes(tensor, {axis}));
}

Symbol index_select(Symbol tensor, int64_t axis, Symbol indices) {
  Form form = resized(tensor, axis, indices.expected_size(0));
  form.is_certain &= indices->is_certain;
  return rearrange("index_select", {tensor, axis, indices}, form);
}

Symbol concatenate(const Symbols& tensors, Int axis) {
  RL_CHECK(!tensors.empty(), "it has no inputs");
  if (tensors.size() == 1) return tensors[0];
  int64_t total = 0;
  bool is_certain = true;
  Symbol model = tensors[0];
  for (const Symbol tensor : tensors) {
    const int64_t length = axis.is_constant() ? tensor.expected_size(axis.value) : kUnknown;
    if (length == kUnknown || total == kUnknown || __builtin_add_overflow(total, length, &total))
      total = kUnknown;
    is_certain &= tensor->is_certain;
    if (tensor.known_rank() > model.known_rank()) model = tensor;
  }
  Form form = resized(model, axis, total);
  form.is_certain = is_certain;
  return rearrange("cat", {tensors, axis}, form);
}

Symbol pad(Symbol tensor, const Ints& before, const Ints& after, Arg value) {
  Ints amounts;
  for (size_t d = 0; d < before.size(); ++d) {
    if (!amounts.empty() || !before[d].is(0) || !after[d].is(0))
      amounts.insert(amounts.begin(), {before[d], after[d]});
  }
  return amounts.empty() ? tensor : call("constant_pad_nd", {tensor, amounts, value});
}

Symbol reduce(const char* op, Symbol tensor, const Ints& axes, bool keeps_axes) {
  const Form form = keeps_axes     ? tensor.blurred()
                    : axes.empty() ? of_rank(tensor.dtype(), 0)
                                   : without_axes(tensor, axes);
  return fold(op, {tensor, axes.empty() ? Arg(nullptr) : Arg(axes), keeps_axes}, form);
}

}  // namespace rushlight::onnx::importing
