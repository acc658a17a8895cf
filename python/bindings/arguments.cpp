#include "arguments.h"

#include "constants.h"

namespace rushlight::python {
namespace {

int64_t checked_int64(PyObject* integer) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer, &overflow);
  RL_CHECK_AS(Value, overflow == 0, "an integer is too large for 64 bits");
  return value;
}

/// The Python number in a NumPy scalar, a 0-d array or a traced number, or else null.
nb::object number_in(PyObject* object) {
  if (nb::object number = frozen_number(object); number.is_valid()) return number;
  if (!PyObject_CheckBuffer(object) || !nb::hasattr(object, "dtype") ||
      !nb::getattr(object, "ndim", nb::none()).equal(nb::int_(0)))
    return {};
  return nb::handle(object).attr("item")();
}

std::optional<std::span<PyObject* const>> items_of(PyObject* object) {
  if (!PyTuple_Check(object) && !PyList_Check(object)) return std::nullopt;
  return std::span(PySequence_Fast_ITEMS(object), PySequence_Fast_GET_SIZE(object));
}

template <class T>
bool store(Value& value, std::optional<T> converted) {
  if (converted) value = Value(*converted);
  return converted.has_value();
}

bool to_list(PyObject* object, const Type& type, Value& value) {
  const auto items = items_of(object);
  if (type.kind == TypeKind::Int) {
    if (items) return store(value, to_integers(object));
    const std::optional<int64_t> single = type.length > 0 ? to_integer(object) : std::nullopt;
    if (single) value = Shape(type.length, *single);
    return single.has_value();
  }
  if (!items) return false;
  if (type.kind == TypeKind::Float) {
    std::vector<double> reals;
    for (const nb::handle item : nb::tuple(nb::handle(object))) {
      const std::optional<Scalar> number = to_scalar(item.ptr());
      if (!number) return false;
      reals.push_back(number->to<double>());
    }
    value = ArrayRef<double>(reals);
    return true;
  }
  std::vector<Tensor> tensors;
  tensors.reserve(items->size());
  for (PyObject* item : *items) {
    if (!is_tensor(item) && !(item == Py_None && type.has_optional_items)) return false;
    tensors.push_back(item == Py_None ? Tensor() : unwrap(item));
  }
  value = std::move(tensors);
  return true;
}

}  // namespace

std::optional<int64_t> to_integer(PyObject* object) {
  if (PyLong_Check(object))
    return PyBool_Check(object) ? std::nullopt : std::optional(checked_int64(object));
  if (is_tensor(object)) {
    const Tensor& tensor = unwrap(object);
    return tensor.numel() == 1 && category(tensor.dtype()) == 1
               ? std::optional(tensor.item().to<int64_t>())
               : std::nullopt;
  }
  const nb::object item = number_in(object);
  return item.is_valid() && PyLong_Check(item.ptr()) ? to_integer(item.ptr()) : std::nullopt;
}

std::optional<Shape> to_integers(PyObject* object) {
  if (PyList_Check(object))
    return to_integers(checked(PyList_AsTuple(object)).ptr());  // A conversion could change a list.
  const auto items = items_of(object);
  return items ? to_integers(*items) : std::nullopt;
}

std::optional<Shape> to_integers(std::span<PyObject* const> items) {
  Shape values;
  for (PyObject* item : items) {
    const std::optional<int64_t> value = to_integer(item);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

std::optional<Scalar> to_scalar(PyObject* object) {
  if (PyLong_Check(object))
    return PyBool_Check(object) ? Scalar(object == Py_True) : Scalar(checked_int64(object));
  if (PyFloat_Check(object)) return PyFloat_AS_DOUBLE(object);
  if (is_tensor(object)) {
    const Tensor& tensor = unwrap(object);
    return tensor.dim() == 0 && !tensor.requires_grad() ? std::optional(tensor.item())
                                                        : std::nullopt;
  }
  const nb::object item = number_in(object);
  return item.is_valid() && (PyLong_Check(item.ptr()) || PyFloat_Check(item.ptr()))
             ? to_scalar(item.ptr())
             : std::nullopt;
}

bool to_value(PyObject* object, const Type& type, bool takes_numbers, Value& value) {
  if (object == Py_None) return type.is_optional;
  if (type.is_list) return to_list(object, type, value);
  switch (type.kind) {
    case TypeKind::Tensor: {
      if (is_tensor(object)) {
        // Far quicker than assigning to a variant. The lock is the GIL.
        std::construct_at(&value, unwrap(object).copy_under_lock());
        return true;
      }
      const std::optional<Scalar> number =
          takes_numbers && type.alias_set.empty() ? to_scalar(object) : std::nullopt;
      if (number) value = Tensor::number(*number);
      return number.has_value();
    }
    case TypeKind::Int:
      return store(value, to_integer(object));
    case TypeKind::Float:
    case TypeKind::Scalar:
      return store(value, to_scalar(object));
    case TypeKind::Bool: {
      const std::optional<Scalar> number = is_tensor(object) ? std::nullopt : to_scalar(object);
      return number && number->dtype() == DType::Bool && store(value, number);
    }
    case TypeKind::String:
      if (PyUnicode_Check(object)) value = std::string_view(nb::borrow<nb::str>(object).c_str());
      return PyUnicode_Check(object);
    case TypeKind::DType:
      return store(value, to_dtype(object));
    case TypeKind::Device:
      return store(value, to_device(object));
    case TypeKind::MemoryFormat:
      return store(value, to_constant<MemoryFormat>(object));
    case TypeKind::Generator:
      if (nb::isinstance<Generator>(object)) value = nb::cast<Generator>(nb::handle(object));
      return !value.is_none();
  }
  return false;
}

nb::object to_python(const Scalar& number) {
  if (number.is_floating()) return nb::float_(number.to<double>());
  return number.dtype() == DType::Bool ? nb::object(nb::bool_(number.to<bool>()))
                                       : nb::int_(number.to<int64_t>());
}

nb::object result_to_python(Value result, const Type& type) {
  if (result.get_if<Tensor>()) return checked(wrap(std::move(result.tensors()[0])));
  if (result.is_none()) return nb::none();
  if (const auto* number = result.get_if<Scalar>()) return to_python(*number);
  if (type.kind == TypeKind::DType) return to_python(result.to<DType>());
  if (type.kind == TypeKind::Int) return to_size(result.to<IntArray>());
  if (const auto* text = result.get_if<std::string>()) return nb::str(text->c_str());
  const std::span<Tensor> tensors = result.tensors();
  nb::object tuple = checked(PyTuple_New(std::ssize(tensors)));
  for (Py_ssize_t i = 0; Tensor & tensor : tensors)
    PyTuple_SET_ITEM(tuple.ptr(), i++, checked(wrap(std::move(tensor))).release().ptr());
  return tuple;
}

}  // namespace rushlight::python
