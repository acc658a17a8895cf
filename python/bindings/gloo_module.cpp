// rushlight.distributed._gloo. It takes Python's buffers, and knows nothing of tensors.

#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "gil.h"
#include "rushlight/distributed/gloo_mesh.h"

namespace nb = nanobind;
using rushlight::DType;
using rushlight::distributed::Bytes, rushlight::distributed::GlooMesh,
    rushlight::distributed::MeshFailure, rushlight::distributed::ReduceOp;
using rushlight::python::HeldGil, rushlight::python::ReleasedGil, rushlight::python::WithoutGil;

/// Any writable buffer, which stays lent until the call returns.
template <>
struct nanobind::detail::type_caster<Bytes> {
  NB_TYPE_CASTER(Bytes, const_name("Buffer"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* cleanup) noexcept {
    PyObject* view = PyMemoryView_FromObject(source.ptr());
    if (!view) {
      PyErr_Clear();
      return false;
    }
    cleanup->append(view);
    const Py_buffer* buffer = PyMemoryView_GET_BUFFER(view);
    value = {static_cast<char*>(buffer->buf), static_cast<size_t>(buffer->len)};
    return !buffer->readonly && PyBuffer_IsContiguous(buffer, 'C');
  }
};

namespace {

void connect(GlooMesh* self, int rank, int size, nb::handle store, const std::string& address,
             const std::string& interface, int64_t timeout) {
  const GlooMesh::Rendezvous rendezvous{
      [store](const std::string& key, const std::string& value) {
        const HeldGil gil;
        store.attr("set")(key, nb::bytes(value.data(), value.size()));
      },
      [store](const std::string& key) {
        const HeldGil gil;
        const auto value = nb::cast<nb::bytes>(store.attr("get")(key));
        return std::string(value.c_str(), value.size());
      }};
  const ReleasedGil released;
  new (self) GlooMesh(rank, size, rendezvous, address, interface, GlooMesh::Timeout(timeout));
}

void bind_failure(nb::module_& module) {
  PyObject* type = PyErr_NewException("rushlight.distributed._gloo.Failure", nullptr, nullptr);
  module.attr("Failure") = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* failure_type) {
        rushlight::python::sleep_if_being_ended();
        try {
          std::rethrow_exception(thrown);
        } catch (const MeshFailure& failure) {
          PyErr_SetObject(static_cast<PyObject*>(failure_type),
                          nb::make_tuple(failure.what(), failure.timed_out, failure.ranks).ptr());
        }
      },
      type);
}

}  // namespace

NB_MODULE(_gloo, module) {
  bind_failure(module);
  nb::class_<GlooMesh>(module, "Mesh")
      .def("__init__", connect)
      .def(
          "roll_call",
          [](GlooMesh& self, const std::string& announcement, int64_t timeout) {
            return self.roll_call(announcement, GlooMesh::Timeout(timeout));
          },
          WithoutGil())
      .def("broadcast", &GlooMesh::broadcast, WithoutGil())
      .def(
          "all_reduce",
          [](GlooMesh& self, Bytes data, int dtype, int op) {
            self.all_reduce(data, DType(dtype), ReduceOp(op));
          },
          WithoutGil())
      .def(
          "reduce",
          [](GlooMesh& self, Bytes data, int dtype, int op, int root) {
            self.reduce(data, DType(dtype), ReduceOp(op), root);
          },
          WithoutGil())
      .def("all_gather", &GlooMesh::all_gather, WithoutGil())
      .def("gather", &GlooMesh::gather, WithoutGil())
      .def("scatter", &GlooMesh::scatter, WithoutGil())
      .def("all_to_all", &GlooMesh::all_to_all, WithoutGil())
      .def("offer", &GlooMesh::offer, WithoutGil())
      .def(
          "accept",
          [](GlooMesh& self, const std::string& announcement, int sender, uint32_t tag) {
            std::string theirs = self.accept(announcement, sender, tag);
            return std::pair(std::move(theirs), sender);
          },
          WithoutGil())
      .def("send", &GlooMesh::send, WithoutGil())
      .def("recv", &GlooMesh::recv, WithoutGil())
      .def("lost_ranks", &GlooMesh::lost_ranks, WithoutGil())
      .def("close", &GlooMesh::close, WithoutGil());
}
