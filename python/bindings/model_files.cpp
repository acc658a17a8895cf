#include "model_files.h"

#include <nanobind/stl/shared_ptr.h>

#include "constants.h"
#include "rushlight/base/file.h"
#include "rushlight/onnx/import/load.h"
#include "rushlight/runtime/model_file.h"

namespace rushlight::python {
namespace {

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
std::optional<std::string_view> optional_view(nb::handle bytes) {
  return bytes.is_none() ? std::nullopt : std::optional(view_of(nb::cast<nb::bytes>(bytes)));
}
nb::bytes to_bytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

/// To a path, or else to a function that takes bytes.
void save_model(const ir::Module& module, nb::handle target, const nb::dict& extras) {
  ExtraFiles extra_files;
  for (const auto [name, bytes] : extras)
    extra_files[nb::cast<nb::str>(name).c_str()] = view_of(nb::cast<nb::bytes>(bytes));
  const std::string path(nb::isinstance<nb::bytes>(target) ? view_of(nb::borrow<nb::bytes>(target))
                                                           : "");
  const bool is_path = nb::isinstance<nb::bytes>(target);
  const ReleasedGil released;
  if (is_path) return save(module, path, extra_files);
  save(
      module,
      [&](std::string_view bytes) {
        const HeldGil acquired;
        target(to_bytes(bytes));
      },
      extra_files);
}

/// From `contents`, or if those are None from the path `name`.
nb::tuple load_model(const nb::bytes& name, nb::handle contents, nb::handle device) {
  ExtraFiles extra_files;
  const LoadOptions options{device.is_none() ? std::nullopt : to_device(device), &extra_files};
  const std::string path(view_of(name));
  const auto bytes = optional_view(contents);
  const std::shared_ptr<ir::Module> module = [&] {
    const ReleasedGil released;
    return bytes ? load_from_memory(*bytes, path, options) : load(path, options);
  }();
  nb::dict extras;
  for (const auto& [key, value] : extra_files) extras[key.c_str()] = to_bytes(value);
  return nb::make_tuple(module, extras);
}

std::shared_ptr<ir::Module> load_onnx(const nb::bytes& name, nb::handle contents) {
  const std::string path(view_of(name));
  const auto bytes = optional_view(contents);
  const ReleasedGil released;
  return bytes ? onnx::load_from_memory(*bytes, path) : onnx::load(path);
}

}  // namespace

void bind_model_files(nb::module_& module) {
  nb::class_<Draft>(module, "_Draft")
      .def("__init__",
           [](Draft* self, const nb::bytes& path) {
             const std::string name(view_of(path));
             const ReleasedGil released;  // Opening a pipe waits for its reader.
             new (self) Draft(name);
           })
      .def("descriptor", &Draft::descriptor)
      .def("commit", &Draft::commit, WithoutGil());
  module.def("_save_model", save_model);
  module.def("_load_model", load_model, nb::arg(), nb::arg().none(), nb::arg().none());
  module.def("_load_onnx", load_onnx, nb::arg(), nb::arg().none());
}

}  // namespace rushlight::python
