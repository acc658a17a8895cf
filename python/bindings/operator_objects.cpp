// The Python objects that stand for overload sets.

#include <Python.h>
#include <structmember.h>

#include <map>
#include <sstream>

#include "overloads.h"
#include "tensor_object.h"

namespace rushlight::python {
namespace {

using Registry = std::map<std::string, OverloadSet>;

struct OperatorObject {
  PyObject base;
  vectorcallfunc call;
  const OverloadSet* overloads;
};

const OverloadSet& overloads_of(PyObject* self) {
  return *reinterpret_cast<OperatorObject*>(self)->overloads;
}

/// The sets of operators that have one of the flags. They live as long as the process.
const Registry& collect(int flags) {
  auto* registry = new Registry;
  for (const Operator* op : operator_table()) {
    std::istringstream names(std::string(op->name) + " " + op->aliases);
    for (std::string name; (op->flags & flags) != 0 && names >> name;) {
      registry->try_emplace(name, name).first->second.add(*op, false);
      if (op->in_place_name)
        registry->try_emplace(name + "_", name + "_").first->second.add(*op, true);
    }
  }
  return *registry;
}

const Registry& functions() {
  static const Registry& registry = collect(Operator::kFunction);
  return registry;
}

/// Null, with no exception, if the call is not of a form that PyTorch has deprecated.
PyObject* try_older_form(PyObject* self, const PythonCall& call) {
  nb::list arguments;
  for (PyObject* argument : std::span(call.arguments, call.positional))
    arguments.append(nb::handle(argument));
  nb::object result =
      nb::module_::import_("rushlight._older_forms").attr("retry")(nb::handle(self), *arguments);
  return result.is(nb::handle(Py_NotImplemented)) ? nullptr : result.release().ptr();
}

PyObject* call_operator(PyObject* self, PyObject* const* arguments, size_t count,
                        PyObject* keywords) {
  return guarded([&] {
    const PythonCall call{arguments, static_cast<size_t>(PyVectorcall_NARGS(count)), keywords};
    PyObject* result = overloads_of(self).try_call(call);
    if (!result && !keywords) result = try_older_form(self, call);
    if (!result) overloads_of(self).reject(call);
    return result;
  });
}

PyObject* name_of(PyObject* self, void* /*closure*/) {
  return PyUnicode_FromString(overloads_of(self).name().c_str());
}

PyObject* doc_of(PyObject* self, void* /*closure*/) {
  return guarded([&] { return PyUnicode_FromString(overloads_of(self).doc().c_str()); });
}

PyObject* represent(PyObject* self) {
  return PyUnicode_FromFormat("<operator %s>", overloads_of(self).name().c_str());
}

PyObject* bind_to_instance(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  return instance ? PyMethod_New(self, instance) : Py_NewRef(self);
}

PyObject* reduce_function(PyObject* self, PyObject* /*unused*/) { return name_of(self, nullptr); }

PyObject* reduce_method(PyObject* self, PyObject* /*unused*/) {
  return Py_BuildValue("O(ON)", PyDict_GetItemString(PyEval_GetBuiltins(), "getattr"), tensor_type,
                       name_of(self, nullptr));
}

template <bool kIsMethod>
PyTypeObject* make_type() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(OperatorObject, call), READONLY}, {}};
  static PyGetSetDef attributes[] = {
      {"__name__", name_of}, {"__qualname__", name_of}, {"__doc__", doc_of}, {}};
  static PyMethodDef methods[] = {
      {"__reduce__", kIsMethod ? reduce_method : reduce_function, METH_NOARGS}, {}};
  PyType_Slot slots[] = {
      {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
      {Py_tp_repr, reinterpret_cast<void*>(represent)},
      {Py_tp_members, members},
      {Py_tp_getset, attributes},
      {Py_tp_methods, methods},
      {kIsMethod ? Py_tp_descr_get : 0, reinterpret_cast<void*>(bind_to_instance)},
      {}};
  const unsigned flags = Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE |
                         Py_TPFLAGS_DISALLOW_INSTANTIATION |
                         (kIsMethod ? Py_TPFLAGS_METHOD_DESCRIPTOR : 0);
  PyType_Spec spec{kIsMethod ? "rushlight._C.OperatorMethod" : "rushlight._C.OperatorFunction",
                   sizeof(OperatorObject), 0, flags, slots};
  return reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)).release().ptr());
}

nb::object make_object(PyTypeObject* type, const OverloadSet& overloads) {
  nb::object object = checked(type->tp_alloc(type, 0));
  auto* fields = reinterpret_cast<OperatorObject*>(object.ptr());
  fields->call = call_operator;
  fields->overloads = &overloads;
  return object;
}

}  // namespace

const OverloadSet& overloads_named(const std::string& name) { return functions().at(name); }

void bind_operators(nb::module_& module) {
  PyTypeObject* function_type = make_type<false>();
  PyTypeObject* method_type = make_type<true>();
  const nb::handle tensor(tensor_type), property(&PyProperty_Type);
  for (const auto& [name, overloads] : functions())
    module.attr(name.c_str()) = make_object(function_type, overloads);
  for (const auto& [name, overloads] : collect(Operator::kMethod))
    tensor.attr(name.c_str()) = make_object(method_type, overloads);
  for (const auto& [name, overloads] : collect(Operator::kProperty))
    tensor.attr(name.c_str()) = property(make_object(function_type, overloads));
}

}  // namespace rushlight::python
