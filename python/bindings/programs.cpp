#include "programs.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "program_calls.h"
#include "rushlight/ir/passes/passes.h"
#include "rushlight/ir/text.h"
#include "rushlight/runtime/inference/freeze.h"
#include "rushlight/runtime/interpreter.h"

namespace rushlight::python {
namespace {

using FunctionPointer = std::shared_ptr<const ir::Function>;

ir::Datum to_slot_value(const std::string& name, nb::handle object, const ir::Type& type) {
  const std::optional<ir::Datum> value = to_datum(object, type);
  RL_CHECK_AS(Type, value, "'{}' must be {}, not {}", name,
              type.is(ir::Type::Any) ? "a value that a script can hold" : to_string(type),
              Py_TYPE(object.ptr())->tp_name);
  return *value;
}

void bind_slot(nb::module_& module) {
  nb::class_<ir::Slot>(module, "_Slot")
      .def_prop_ro("name", &ir::Slot::name)
      .def_prop_ro("role", [](const ir::Slot& slot) { return to_string(slot.role()); })
      .def_prop_ro("type", [](const ir::Slot& slot) { return to_string(slot.type()); })
      .def("get", [](const ir::Slot& slot) { return to_python(snapshot_without_gil(slot.get())); })
      .def("get_as",
           [](const ir::Slot& slot, nb::type_object type) {
             const ir::Datum value = slot.get();
             RL_CHECK_AS(Type,
                         PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(type.ptr()), tensor_type),
                         "expected a subclass of Tensor");
             return value.is_none() ? nb::none()
                                    : checked(wrap(value.tensor(),
                                                   reinterpret_cast<PyTypeObject*>(type.ptr())));
           })
      .def(
          "set",
          [](ir::Slot& slot, nb::handle value) {
            slot.set(to_slot_value(slot.name(), value, slot.type()));
          },
          nb::arg().none());
}

FunctionPointer after_pass(const ir::Function& function, std::string_view name) {
  ir::Graph graph = function.graph().clone();
  if (name == "inline_calls") {
    ir::inline_calls(graph);
  } else if (name == "fold_constants" || name == "fold_tensors") {
    ir::fold_constants(graph, name == "fold_tensors");
  } else if (name == "eliminate_common_subexpressions") {
    ir::eliminate_common_subexpressions(graph);
  } else {
    RL_CHECK_AS(Value, name == "eliminate_dead_code", "there is no pass '{}'", name);
    ir::eliminate_dead_code(graph);
  }
  return std::make_shared<ir::Function>(function.name(), std::move(graph), function.parameters(),
                                        function.for_inference());
}

/// Calls from Python pass through one of these, so that the overloads are converted once.
struct Callable {
  std::vector<FunctionPointer> overloads;
};

void bind_function(nb::module_& module) {
  nb::class_<ir::Function>(module, "_Function")
      .def_prop_ro("name", &ir::Function::name)
      .def_prop_ro("signature", ir::signature_of)
      .def_prop_ro("parameter_names",
                   [](const ir::Function& function) {
                     std::vector<std::string> names;
                     for (const ir::Function::Parameter& parameter : function.parameters())
                       names.push_back(parameter.name);
                     return names;
                   })
      .def_prop_ro("result_type",
                   [](const ir::Function& function) { return to_string(function.result_type()); })
      .def_prop_ro("code", ir::to_code)
      .def_prop_ro("graph",
                   [](const ir::Function& function) { return to_string(function.graph()); })
      .def_prop_ro("executed_graph",
                   [](const ir::Function& function) { return to_string(executed_graph(function)); })
      .def("after_pass", after_pass)
      .def("renamed", [](const ir::Function& function, std::string name) -> FunctionPointer {
        return std::make_shared<ir::Function>(std::move(name), function.graph().clone(),
                                              function.parameters(), function.for_inference());
      });
  nb::class_<Callable>(module, "_Callable")
      .def(nb::init<std::vector<FunctionPointer>>())
      .def("__call__",
           [](const Callable& self, const nb::args& positional, const nb::kwargs& named) {
             return call_program(self.overloads, positional, named);
           });
  nb::class_<FutureHandle>(module, "_Future").def("wait", [](const FutureHandle& self) {
    const ir::Datum result = [&] {
      const ReleasedGil released;
      return snapshot(self.future.future().wait());
    }();
    return to_python(result);
  });
}

std::shared_ptr<ir::Slot> add_slot(ir::Module& module, const std::string& name,
                                   std::string_view role,
                                   const std::optional<std::string>& type_text, nb::handle object) {
  RL_CHECK_AS(Value, !module.slot(name), "{} already has an attribute '{}'", module.type_name,
              name);
  const ir::Type wanted = type_text ? ir::Type::parse(*type_text) : ir::Type::Any;
  const ir::Datum value = to_slot_value(name, object, wanted);
  return module.slots.emplace_back(std::make_shared<ir::Slot>(
      name, ir::parse_role(role), type_text ? wanted : type_of(value), value));
}

void bind_module(nb::module_& module) {
  nb::class_<ir::Module>(module, "_Module")
      .def(nb::init<std::string>())
      .def_ro("type_name", &ir::Module::type_name)
      .def_ro("slots", &ir::Module::slots)
      .def_ro("children", &ir::Module::children)
      .def_ro("methods", &ir::Module::methods)
      .def("slot", &ir::Module::slot)
      .def("freeze",
           [](const ir::Module& self, std::vector<std::string> preserved, bool optimize_numerics) {
             return freeze(self, {std::move(preserved), optimize_numerics});
           })
      .def("optimize_for_inference", optimize_for_inference)
      .def("method", &ir::Module::method)
      .def("add_slot", add_slot, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none())
      .def("adopt_slot",
           [](ir::Module& self, std::shared_ptr<ir::Slot> slot) {
             self.slots.push_back(std::move(slot));
           })
      .def("add_child",
           [](ir::Module& self, std::string name, std::shared_ptr<ir::Module> child) {
             self.children.emplace_back(std::move(name), std::move(child));
           })
      .def("add_method", [](ir::Module& self,
                            FunctionPointer method) { self.methods.push_back(std::move(method)); })
      .def("copy", [](const ir::Module& self, nb::callable copy_value) {
        return copy_module(self, [&](const ir::Slot& slot) {
          return to_slot_value(slot.name(), copy_value(to_python(snapshot_without_gil(slot.get()))),
                               slot.type());
        });
      });
}

void translate_raised_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const ir::RaisedError& error) {
      const nb::object exception = nb::module_::import_("rushlight.jit._classes")
                                       .attr("exception")(error.classes(), error.what());
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
    }
  });
}

}  // namespace

void bind_programs(nb::module_& module) {
  bind_slot(module);
  bind_function(module);
  bind_module(module);
  translate_raised_errors();
  install_host();
}

}  // namespace rushlight::python
