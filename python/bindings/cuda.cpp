#include "cuda.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "rushlight/cuda/cudnn/api.h"
#include "rushlight/cuda/cudnn/convolution.h"
#include "rushlight/cuda/driver.h"
#include "rushlight/cuda/memory.h"
#include "rushlight/ops/devices.h"
#include "tensor_object.h"

namespace rushlight::python {
namespace {

using cuda::Event, cuda::Properties, cuda::Stream;

void find_wheels_on_python_path() {
  std::vector<std::string> roots;
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    if (std::string root; nb::try_cast(entry, root)) roots.push_back(std::move(root));
  }
  cuda::set_package_roots(std::move(roots));
}

void bind_devices(nb::module_& module) {
  nb::class_<Properties>(module, "_CudaProperties")
      .def_ro("name", &Properties::name)
      .def_ro("major", &Properties::major)
      .def_ro("minor", &Properties::minor)
      .def_ro("multi_processor_count", &Properties::multiprocessors)
      .def_ro("max_threads_per_multi_processor", &Properties::threads_per_multiprocessor)
      .def_ro("shared_memory_per_block_optin", &Properties::shared_memory_per_block)
      .def_ro("L2_cache_size", &Properties::l2_bytes)
      .def_ro("total_memory", &Properties::total_memory);
  module.def("_cuda_device_count", cuda::device_count);
  module.def("_cuda_is_initialized", cuda::is_initialized);
  module.def("_cuda_resolve", [](int index) { return cuda::resolve_gpu(index).index; });
  module.def("_cuda_set_device", cuda::set_current_device);
  module.def("_cuda_properties", cuda::properties);
  module.def("_cuda_synchronize", cuda::synchronize_device, WithoutGil());
  module.def("_cuda_generators", [] {
    nb::list generators;
    for (int i = 0; i < cuda::kMaxGpus; ++i)
      generators.append(Generator(Generator::global(cuda::gpu(i))));
    return generators;
  });
  module.def("_cuda_missing_kernels", [] {
    nb::list names;
    for (const Operator* op : operator_table()) {
      if (lacks_cuda_kernel(*op)) names.append(op->name);
    }
    return names;
  });
}

void bind_streams(nb::module_& module) {
  nb::class_<Stream>(module, "_CudaStream")
      .def(nb::init<const Stream&>())
      .def_ro("device_index", &Stream::device)
      .def_prop_ro("cuda_stream", [](const Stream& self) { return cuda::as_address(self.handle); })
      .def("query", cuda::is_idle)
      .def("synchronize", cuda::synchronize, WithoutGil())
      .def("wait_stream", cuda::wait_for, nb::arg("stream"));
  nb::class_<Event>(module, "_CudaEvent")
      .def(nb::init<bool, bool>())
      .def_prop_ro("device_index", &Event::device)
      .def("_record", &Event::record)
      .def("_block", &Event::block)
      .def("query", &Event::is_done)
      .def("synchronize", &Event::synchronize, WithoutGil())
      .def("elapsed_time", &Event::milliseconds_until, nb::arg("end_event"));
  module.def("_cuda_current_stream", cuda::current_stream);
  module.def("_cuda_default_stream", [](int device) { return Stream{device}; });
  module.def("_cuda_stream_from_pool", cuda::stream_from_pool);
  module.def("_cuda_set_stream", cuda::set_current_stream);
}

void bind_memory(nb::module_& module) {
  module.def("_cuda_record_stream", cuda::record_stream);
  module.def("_cuda_memory_use", [](int device) {
    const cuda::MemoryUse use = cuda::memory_use(device);
    return nb::make_tuple(use.allocated, use.peak_allocated, use.reserved, use.peak_reserved);
  });
  module.def("_cuda_reset_peak_memory", cuda::reset_peak_memory);
  module.def("_cuda_free_and_total_memory", cuda::free_and_total_memory);
  module.def("_cuda_empty_cache", cuda::empty_cache, WithoutGil());
  module.def("_cuda_set_caching", cuda::set_caching);
}

void bind_libraries(nb::module_& module) {
  using Settings = cuda::Settings;
  nb::class_<Settings> settings(module, "_CudaSettings");
  const auto flag = [&](const char* name, std::atomic<bool> Settings::*member) {
    settings.def_prop_rw(
        name, [member](const Settings& self) { return (self.*member).load(); },
        [member](Settings& self, bool value) { self.*member = value; });
  };
  flag("cudnn_enabled", &Settings::cudnn_enabled);
  flag("cudnn_benchmark", &Settings::cudnn_benchmark);
  flag("deterministic", &Settings::deterministic);
  flag("cudnn_allow_tf32", &Settings::cudnn_allow_tf32);
  flag("matmul_allow_tf32", &Settings::matmul_allow_tf32);
  module.def(
      "_cuda_settings", [] { return &cuda::settings; }, nb::rv_policy::reference);
  module.def("_cudnn_version", [] { return cuda::cudnn::api().cudnnGetVersion(); });
  module.def("_cudnn_plans", cuda::cudnn::describe_plans);
}

}  // namespace

void bind_cuda(nb::module_& module) {
  find_wheels_on_python_path();
  bind_devices(module);
  bind_streams(module);
  bind_memory(module);
  bind_libraries(module);
}

}  // namespace rushlight::python
