#include "onnx_export.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "datums.h"
#include "rushlight/onnx/export/export.h"
#include "rushlight/onnx/export/writer.h"
#include "rushlight/ops/create/copy.ops.h"

namespace rushlight::python {
namespace {

using FunctionPointer = std::shared_ptr<const ir::Function>;

onnx::ExampleArguments bind_arguments(const ir::Function& function, const nb::tuple& positional,
                                      const nb::dict& named) {
  std::vector<nb::handle> given(positional.begin(), positional.end());
  std::vector<std::string_view> keywords(given.size());
  for (const auto [keyword, object] : named) {
    keywords.emplace_back(nb::cast<nb::str>(keyword).c_str());
    given.push_back(object);
  }
  onnx::ExampleArguments arguments;
  for (const int place : function.bind(keywords)) {
    const size_t index = arguments.size();
    const ir::Type& type = function.parameter_type(index);
    arguments.push_back(place < 0 ? std::nullopt : to_datum(given[place], type));
    RL_CHECK_AS(Type, place < 0 || arguments.back(), "{}: '{}' must be {}, not {}", function.name(),
                function.parameters()[index].name, type, Py_TYPE(given[place].ptr())->tp_name);
  }
  return arguments;
}

template <class T>
void take(const nb::dict& given, const char* name, T& option) {
  RL_CHECK_AS(Type, nb::try_cast(given[name], option), "export: '{}' cannot be {}", name,
              nb::repr(given[name]).c_str());
}

/// Of several forms, it takes the first that the arguments fit.
onnx::Exported export_onnx(const std::vector<FunctionPointer>& forms, const nb::tuple& positional,
                           const nb::dict& named, const nb::dict& weights, const nb::dict& given) {
  onnx::ExportOptions options;
  take(given, "opset_version", options.opset);
  take(given, "input_names", options.input_names);
  take(given, "output_names", options.output_names);
  take(given, "dynamic_axes", options.dynamic_axes);
  take(given, "export_params", options.export_params);
  take(given, "do_constant_folding", options.do_constant_folding);
  take(given, "keep_initializers_as_inputs", options.keep_initializers_as_inputs);
  take(given, "version", options.producer_version);
  options.is_assertion = [&](const ir::SourceLine& line) {
    const HeldGil acquired;
    return nb::cast<bool>(given["is_assertion"](line.file, line.number));
  };
  for (const auto [name, tensor] : weights)
    options.weights.push_back(
        {nb::cast<std::string>(name), to_datum(tensor).value_or(ir::Datum()).tensor()});
  for (size_t i = 0;; ++i) {
    onnx::ExampleArguments arguments;
    try {
      arguments = bind_arguments(*forms.at(i), positional, named);
    } catch (const Error&) {
      if (i + 1 == forms.size()) throw;
      continue;
    }
    const ReleasedGil released;
    return onnx::export_function(*forms[i], arguments, options);
  }
}

void write(const onnx::Exported& self, const nb::callable& sink) {
  onnx::write_model(self.model,
                    [&](std::string_view bytes) { sink(nb::bytes(bytes.data(), bytes.size())); });
}

void save(const onnx::Exported& self, const nb::bytes& path, std::optional<bool> external_data) {
  const std::string name(path.c_str(), path.size());
  const ReleasedGil released;
  onnx::save_model(self.model, name, external_data);
}

nb::list assumptions(const onnx::Exported& self) {
  nb::list places;
  for (const ir::Location& location : self.assumptions) places.append(to_string(location));
  return places;
}

std::string listing(const onnx::Exported& self) {
  const auto joined = [](const std::vector<std::string>& names) {
    std::string text;
    for (const std::string& name : names) text += (&name == names.data() ? "" : ", ") + name;
    return text;
  };
  std::string text;
  for (const onnx::Node& node : self.model.graph.nodes)
    text += format("{} = {}({})\n", joined(node.outputs), node.op_type, joined(node.inputs));
  return text;
}

/// Later writes to the weights then leave the model as it is.
void own_tensors(onnx::Exported& self) {
  for (onnx::NamedTensor& tensor : self.model.graph.initializers)
    tensor.value = clone(tensor.value);
}

nb::list support() {
  nb::list rows;
  for (const onnx::Support& row : onnx::export_support()) {
    nb::list limits;
    for (const auto& limit : row.limits)
      limits.append(nb::make_tuple(limit.first, limit.last, limit.refused));
    rows.append(nb::make_tuple(row.name, row.since, limits));
  }
  return rows;
}

}  // namespace

void bind_onnx_export(nb::module_& module) {
  nb::class_<onnx::Exported>(module, "_OnnxModel")
      .def_prop_ro("assumptions", assumptions)
      .def("save", save, nb::arg(), nb::arg().none())
      .def("write", write)
      .def("own_tensors", own_tensors)
      .def("listing", listing);
  module.def("_export_onnx", export_onnx);
  module.def("_onnx_support", support);
}

}  // namespace rushlight::python
