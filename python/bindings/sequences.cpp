#include "sequences.h"

#include "arguments.h"
#include "arrays.h"
#include "rushlight/core/access.h"
#include "rushlight/ops/create/collector.h"
#include "rushlight/ops/create/copy.ops.h"

namespace rushlight::python {
namespace {

/// The item as a tensor, if it is one or is NumPy's.
Tensor as_block(nb::handle item) {
  if (PyList_Check(item.ptr()) || PyTuple_Check(item.ptr())) return {};
  if (is_tensor(item.ptr())) return unwrap(item.ptr()).alias();
  return nb::hasattr(item, "__array__") ? readable_array(call_python(item.attr("__array__")))
                                        : Tensor();
}

void collect(nb::handle item, size_t depth, Collector& collector) {
  PyObject* object = item.ptr();
  if (PyFloat_CheckExact(object) || PyLong_Check(object))
    return collector.add_number(*to_scalar(object), depth);
  if (const Tensor block = as_block(item); block.defined())
    return collector.add_block(block, depth);
  RL_CHECK_AS(Type, PySequence_Check(object) && !PyUnicode_Check(object),
              "a tensor cannot be made from {}", Py_TYPE(object)->tp_name);
  const nb::tuple items(item);
  collector.add_dimension(static_cast<int64_t>(items.size()), depth);
  for (const nb::handle inner : items) collect(inner, depth + 1, collector);
}

nb::object nest(const Tensor& tensor, const std::byte* data, int64_t dim) {
  if (dim == tensor.dim()) return to_python(Scalar::load(tensor.dtype(), data));
  nb::object list = checked(PyList_New(tensor.sizes()[dim]));
  const bool is_row_of_floats = dim == tensor.dim() - 1 && tensor.dtype() == DType::Float32;
  const int64_t step = tensor.strides()[dim] * tensor.element_size();
  for (int64_t i = 0; i < tensor.sizes()[dim]; ++i, data += step) {
    nb::object item = is_row_of_floats
                          ? checked(PyFloat_FromDouble(*reinterpret_cast<const float*>(data)))
                          : nest(tensor, data, dim + 1);
    PyList_SET_ITEM(list.ptr(), i, item.release().ptr());
  }
  return list;
}

}  // namespace

Tensor tensor_from_data(nb::handle data, std::optional<DType> dtype) {
  if (const Tensor block = as_block(data); block.defined())
    return _to_copy(block, dtype.value_or(block.dtype()));
  Collector collector;
  collect(data, 0, collector);
  return collector.finish(dtype);
}

nb::object tensor_to_list(const Tensor& tensor) {
  const Tensor values = tensor.is_cuda() ? to(tensor.alias(), Device()) : tensor;
  return nest(values, Reader(values).data(), 0);
}

}  // namespace rushlight::python
