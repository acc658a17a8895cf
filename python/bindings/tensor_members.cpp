// The attributes and methods of a tensor that are not operators.

#include "arguments.h"
#include "autograd.h"
#include "constants.h"
#include "rushlight/ops/history.h"
#include "sequences.h"

namespace rushlight::python {
namespace {

// `kTraced` names the tracer's method for the member, if it has one.

template <auto kGet, Name kTraced = "">
PyObject* get(PyObject* self, void* /*closure*/) {
  return guarded([&] {
    if (kTraced.text[0] && is_tracing()) return divert(kTraced.text, {self}).release().ptr();
    return nb::cast(kGet(unwrap(self))).release().ptr();
  });
}

/// Deleting an attribute sets it to None.
template <auto kSet, Name kTraced>
int set(PyObject* self, PyObject* value, void* /*closure*/) {
  return guarded([&] {
    if (!value) value = Py_None;
    if (is_tracing()) return divert(kTraced.text, {self, value}), 0;
    kSet(unwrap(self), value);
    return 0;
  });
}

template <auto kGet, Name kTraced = "">
PyObject* query(PyObject* self, PyObject* /*unused*/) {
  return get<kGet, kTraced>(self, nullptr);
}

const Tensor& assigned_tensor(PyObject* value, const char* attribute) {
  RL_CHECK_AS(Type, is_tensor(value), "'{}' must be a Tensor, not {}", attribute,
              Py_TYPE(value)->tp_name);
  return unwrap(value);
}

void assign_data(const Tensor& self, PyObject* value) {
  const Tensor& data = assigned_tensor(value, "data");
  RL_CHECK(data.is_floating() || !self.requires_grad(),
           "the data of a tensor that requires grad must be floating point, but is {}",
           data.dtype());
  self.set_data(data);
}

void assign_grad(const Tensor& self, PyObject* value) {
  set_grad(self, value == Py_None ? Tensor() : assigned_tensor(value, "grad"));
}

void assign_requires_grad(const Tensor& self, PyObject* value) {
  RL_CHECK(PyBool_Check(value), "requires_grad must be a bool");
  RL_CHECK(
      !grad_fn(self).node,
      "you can only change requires_grad flags of leaf variables; use detach() to leave the graph");
  set_requires_grad(self, value == Py_True);
}

/// `size` and `stride`: all of them, or the one of `dim`.
template <bool kSizes>
PyObject* extent(PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
  return guarded([&] {
    const Tensor& tensor = unwrap(self);
    const Py_ssize_t named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    RL_CHECK_AS(Type,
                count + named <= 1 &&
                    (named == 0 ||
                     PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, 0), "dim") == 0),
                "{}() takes only 'dim'", kSizes ? "size" : "stride");
    PyObject* given = count + named == 0 ? Py_None : arguments[0];
    if (is_tracing()) return divert(kSizes ? "size" : "stride", {self, given}).release().ptr();
    if (given == Py_None)
      return (kSizes ? to_size(tensor.sizes()) : to_tuple(tensor.strides())).release().ptr();
    const std::optional<int64_t> dim = to_integer(given);
    RL_CHECK_AS(Type, dim, "'dim' must be an int, not {}", Py_TYPE(given)->tp_name);
    return PyLong_FromLongLong(kSizes ? tensor.size(*dim) : tensor.stride(*dim));
  });
}

template <class Function>
PyCFunction as_method(Function function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function));
}

// clang-format off
constexpr auto kDim = [](const Tensor& self) { return self.dim(); };
constexpr auto kNumel = [](const Tensor& self) { return self.numel(); };
constexpr auto kElementSize = [](const Tensor& self) { return self.element_size(); };

PyGetSetDef attributes[] = {
    {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict},
    {"shape", get<[](const Tensor& self) { return to_size(self.sizes()); }, "size">},
    {"ndim", get<kDim, "rank">},
    {"itemsize", get<kElementSize, "element_size">},
    {"dtype", get<[](const Tensor& self) { return to_python(self.dtype()); }, "dtype">},
    {"device", get<[](const Tensor& self) { return self.device(); }, "device">},
    {"is_mkldnn", get<[](const Tensor& self) { return self.impl().is_mkldnn; }>},
    {"data", get<data_of, "data">, set<assign_data, "set_data">},
    {"grad", get<grad_of, "grad">, set<assign_grad, "set_grad">},
    {"requires_grad", get<[](const Tensor& self) { return self.requires_grad(); }, "requires_grad">, set<assign_requires_grad, "assign_requires_grad">},
    {"grad_fn", get<[](const Tensor& self) { return to_python(grad_fn(self).node); }, "grad_fn">},
    {"is_leaf", get<[](const Tensor& self) { return !grad_fn(self).node; }, "is_leaf">},
    {"retains_grad", get<[](const Tensor& self) { return self.autograd().retains_grad; }>},
    {"_base", get<[](const Tensor& self) { return Tensor(self.impl().base); }, "base">},
    {"_version", get<[](const Tensor& self) { return self.version(); }>},
    {"_is_pending", get<[](const Tensor& self) { return self.is_pending(); }>},
    {}};

PyMethodDef methods[] = {
    {"size", as_method(extent<true>), METH_FASTCALL | METH_KEYWORDS, "The shape, or the size of one dimension."},
    {"stride", as_method(extent<false>), METH_FASTCALL | METH_KEYWORDS, "The strides in elements, or that of one dimension."},
    {"dim", query<kDim, "rank">, METH_NOARGS, "The number of dimensions."},
    {"ndimension", query<kDim, "rank">, METH_NOARGS, "The number of dimensions."},
    {"nelement", query<kNumel, "numel">, METH_NOARGS, "The number of elements."},
    {"element_size", query<kElementSize, "element_size">, METH_NOARGS, "The bytes in one element."},
    {"storage_offset", query<[](const Tensor& self) { return self.offset(); }, "storage_offset">, METH_NOARGS, "Where the first element lies in the storage."},
    {"item", query<[](const Tensor& self) { return to_python(self.item()); }, "item">, METH_NOARGS, "The only element, as a Python number."},
    {"tolist", query<tensor_to_list, "to_list">, METH_NOARGS, "The elements, as nested lists."},
    {"data_ptr", query<[](const Tensor& self) { return reinterpret_cast<intptr_t>(self.is_cuda() ? self.storage().gpu_address() : self.storage().pin()) + self.offset() * self.element_size(); }, "data_ptr">, METH_NOARGS, "The address of the first element, which then stays fixed."},
    {"retain_grad", query<[](const Tensor& self) { return retain_grad(self), nb::none(); }>, METH_NOARGS, "Makes backward fill `grad` although this is no leaf."},
    {"detach_", query<[](const Tensor& self) { return detach_in_place(self), self; }, "detach_in_place">, METH_NOARGS, "Takes the tensor out of the graph."},
    {}};
// clang-format on

}  // namespace

void add_member_slots(std::vector<PyType_Slot>& slots) {
  slots.insert(slots.end(), {{Py_tp_getset, attributes}, {Py_tp_methods, methods}});
}

}  // namespace rushlight::python
