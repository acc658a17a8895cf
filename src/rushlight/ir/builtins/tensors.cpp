// What Python's Tensor has beside operators: attributes, subscripts and conversions.

#include "rushlight/autograd/engine.h"
#include "rushlight/base/config.h"
#include "rushlight/core/access.h"
#include "rushlight/ir/builtins/tables.h"
#include "rushlight/ops/create/collector.h"
#include "rushlight/ops/create/copy.ops.h"
#include "rushlight/ops/history.h"
#include "rushlight/ops/index/subscript.h"

namespace rushlight::ir {
namespace {

void collect(const Datum& data, size_t depth, Collector& collector) {
  if (data.is_tensor()) return collector.add_block(data.tensor().alias(), depth);
  if (!data.has_items()) return collector.add_number(data.to_scalar(), depth);
  collector.add_dimension(std::ssize(data.items()), depth);
  for (const Datum& item : data.items()) collect(item, depth + 1, collector);
}

Tensor from_data(const Datum& data, std::optional<DType> dtype) {
  if (data.is_tensor())
    return _to_copy(data.tensor().alias(), dtype.value_or(data.tensor().dtype()));
  Collector collector;
  collect(data, 0, collector);
  return collector.finish(dtype);
}

Datum nest(const Tensor& tensor, const std::byte* data, int64_t dim) {
  if (dim == tensor.dim()) return Scalar::load(tensor.dtype(), data);
  std::vector<Datum> items(repeated_size(1, tensor.size(dim)));
  for (int64_t i = 0; i < std::ssize(items); ++i)
    items[i] = nest(tensor, data + i * tensor.stride(dim) * tensor.element_size(), dim + 1);
  return Datum::list(std::move(items));
}

Datum to_list(const Tensor& tensor) {
  const Tensor values = to(tensor.alias(), Device());
  return nest(values, Reader(values).data(), 0);
}

Datum to_integers(Operands a) {
  const Tensor& tensor = a[0].tensor();
  RL_CHECK_AS(Type, tensor.dim() <= 1 && !tensor.is_floating(),
              "expected a vector of integers, but got {} of shape {}", tensor.dtype(),
              tensor.sizes());
  const Datum values = to_list(tensor);
  return Datum::integers(tensor.dim() == 0 ? Shape{values.to_int()} : values.to_integers());
}

Datum only_element(const Datum& tensor) {
  RL_CHECK_AS(Value, tensor.tensor().numel() == 1,
              "only one element tensors can be converted to Python scalars");
  return tensor.tensor().item();
}

Subscript to_subscript(const Datum& item) {
  if (item.is_tensor()) return item.tensor();
  if (item.is_none()) return NewAxis();
  if (item.is(Datum::Tag::Str)) return Ellipsis();
  if (item.is(Datum::Tag::Bool)) return Tensor::scalar(item.to_bool(), DType::Bool);
  if (item.is(Datum::Tag::List))
    return from_data(item, item.items().empty() ? std::optional(DType::Int64) : std::nullopt);
  if (!item.has_items()) return item.to_int();
  RL_CHECK_AS(Index, item.items().size() == 3, "a slice has a start, a stop and a step");
  const auto bound = [&](size_t i) -> std::optional<int64_t> {
    const Datum& given = item.items()[i];
    if (given.is_none()) return std::nullopt;
    return (given.is_tensor() ? only_element(given) : given).to_int();
  };
  return Slice{bound(0), bound(1), bound(2).value_or(1)};
}

SmallVector<Subscript, 4> to_subscripts(Operands a, size_t first) {
  SmallVector<Subscript, 4> subscripts;
  for (size_t i = first; i < a.size(); ++i) subscripts.push_back(to_subscript(a[i]));
  return subscripts;
}

Datum assign(Operands a) {
  set_item(a[0].tensor(), to_subscripts(a, 2),
           a[1].is_number() ? Operand(a[1].to_scalar()) : Operand(a[1].tensor()));
  return {};
}

Datum length(Operands a) {
  RL_CHECK_AS(Type, a[0].tensor().dim() > 0, "len() of a 0-d tensor");
  return a[0].tensor().size(0);
}

Datum to_int(Operands a) {
  const Datum number = only_element(a[0]);
  return number.is_integer() ? number.to_int() : truncate(number.to_float());
}

std::vector<Tensor> to_tensors(const Datum& sequence) {
  std::vector<Tensor> tensors;
  for (const Datum& item : sequence.items())
    tensors.push_back(item.is_none() ? Tensor() : item.tensor());
  return tensors;
}

/// Of the outputs, their gradients, the inputs, `retain_graph` and `create_graph`.
Datum differentiate(Operands a, bool accumulates) {
  if constexpr (kInferenceOnly) {
    fail(ErrorKind::Runtime, "this build of rushlight cannot take gradients");
  } else {
    const std::vector<Tensor> outputs = to_tensors(a[0]), seeds = to_tensors(a[1]),
                              inputs = to_tensors(a[2]);
    const autograd::Options options{a[3].is_none() ? std::nullopt : std::optional(a[3].to_bool()),
                                    a[4].to_bool(), host().poll};
    if (accumulates) return autograd::backward(outputs, seeds, options, inputs), Datum();
    const std::vector<Tensor> gradients = autograd::grad(outputs, inputs, seeds, options);
    return Datum::list({gradients.begin(), gradients.end()});
  }
}

// Like a shape error in an operator, one here is lost if the result is never used.
// clang-format off
constexpr Builtin kTable[] = {
    {"tensor.shape", "(Tensor) -> tuple[int, ...]", [](Operands a) { return Datum::integers(a[0].tensor().sizes()); }},
    {"tensor.size", "(Tensor, int) -> int; (Tensor) -> tuple[int, ...]", [](Operands a) { return a.size() > 1 ? Datum(a[0].tensor().size(a[1].to_int())) : Datum::integers(a[0].tensor().sizes()); }},
    {"tensor.stride", "(Tensor, int) -> int; (Tensor) -> tuple[int, ...]", [](Operands a) { return a.size() > 1 ? Datum(a[0].tensor().stride(a[1].to_int())) : Datum::integers(a[0].tensor().strides()); }},
    {"tensor.dim", "(Tensor) -> int", [](Operands a) { return Datum(a[0].tensor().dim()); }},
    {"tensor.len", "(Tensor) -> int", length},
    {"tensor.storage_offset", "(Tensor) -> int", [](Operands a) { return Datum(a[0].tensor().offset()); }},
    {"tensor.element_size", "(Tensor) -> int", [](Operands a) { return Datum(a[0].tensor().element_size()); }},
    {"tensor.dtype", "(Tensor) -> dtype", [](Operands a) { return Datum(a[0].tensor().dtype()); }},
    {"tensor.device", "(Tensor) -> device", [](Operands a) { return Datum(a[0].tensor().device()); }},
    {"tensor.is_cuda", "(Tensor) -> bool", [](Operands a) { return Datum(a[0].tensor().is_cuda()); }},
    {"tensor.is_mkldnn", "(Tensor) -> bool", [](Operands a) { return Datum(a[0].tensor().impl().is_mkldnn); }},
    {"tensor.requires_grad", "(Tensor) -> bool", [](Operands a) { return Datum(a[0].tensor().requires_grad()); }},
    {"tensor.is_leaf", "(Tensor) -> bool", [](Operands a) { return Datum(!grad_fn(a[0].tensor()).node); }},
    {"tensor.grad", "(Tensor) -> Tensor | None", [](Operands a) { return Datum(grad_of(a[0].tensor())); }, Builtin::kHasEffect},
    {"tensor.data", "(Tensor) -> Tensor", [](Operands a) { return Datum(data_of(a[0].tensor())); }},
    {"tensor.detach_", "(Tensor) -> Tensor", [](Operands a) { return detach_in_place(a[0].tensor()), a[0]; }, Builtin::kWritesFirst},
    {"tensor.requires_grad_", "(Tensor) -> Tensor; (Tensor, bool) -> Tensor", [](Operands a) { return set_requires_grad(a[0].tensor(), a.size() == 1 || a[1].to_bool()), a[0]; }, Builtin::kWritesFirst},
    {"tensor.item", "(Tensor) -> number", [](Operands a) { return Datum(a[0].tensor().item()); }},
    {"tensor.int", "(Tensor) -> int", to_int},
    {"tensor.float", "(Tensor) -> float", [](Operands a) { return Datum(only_element(a[0]).to_float()); }},
    {"tensor.tolist", "(Tensor) -> Any", [](Operands a) { return to_list(a[0].tensor()); }},
    {"tensor.to_ints", "(Tensor) -> tuple[int, ...]", to_integers},
    // As `torch.tensor`: of a number, a tensor, or nested tuples and lists of those.
    {"tensor.from_data", "(Any) -> Tensor; (Any, dtype | None) -> Tensor", [](Operands a) { return Datum(from_data(a[0], a.size() == 1 || a[1].is_none() ? std::nullopt : std::optional(a[1].to_dtype()))); }},
    // A subscript is an int, a bool, None, a tensor, a list, a slice as (start, stop, step), or "...".
    {"tensor.getitem", "(Tensor, *Any) -> Tensor", [](Operands a) { return Datum(get_item(a[0].tensor(), to_subscripts(a, 1))); }},
    {"tensor.setitem", "(Tensor, Tensor | number, *Any) -> None", assign, Builtin::kWritesFirst},
    {"autograd.backward", "(seq[Tensor], seq[Tensor | None], seq[Tensor], bool | None, bool) -> None", [](Operands a) { return differentiate(a, true); }, Builtin::kHasEffect | Builtin::kRunsBackward},
    {"autograd.gradients", "(seq[Tensor], seq[Tensor | None], seq[Tensor], bool | None, bool) -> list[Tensor | None]", [](Operands a) { return differentiate(a, false); }, Builtin::kHasEffect | Builtin::kRunsBackward},
};
// clang-format on

}  // namespace

std::string describe_plainly(const Tensor& tensor) {
  constexpr int64_t kMostShown = 1000;
  return format("tensor({}, dtype=torch.{})",
                tensor.numel() > kMostShown ? format("..., size={}", tensor.sizes())
                                            : to_repr(to_list(tensor)),
                tensor.dtype());
}

std::span<const Builtin> tensor_builtins() { return kTable; }

}  // namespace rushlight::ir
