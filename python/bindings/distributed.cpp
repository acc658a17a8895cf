#include "distributed.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "rushlight/base/machine.h"
#include "rushlight/core/access.h"
#include "rushlight/distributed/nccl_communicator.h"
#include "rushlight/distributed/reducer.h"
#include "tensor_object.h"

namespace rushlight::python {
namespace {

using distributed::NcclCommunicator, distributed::ReduceOp, distributed::Reducer;
using Tensors = std::vector<Tensor>;

/// Lends a CPU tensor's bytes to another module. Unlike `numpy()`, it pins them only meanwhile.
struct Loan {
  explicit Loan(const Tensor& tensor) : pin(tensor), bytes(tensor.numel() * tensor.element_size()) {
    RL_CHECK(tensor.is_contiguous(), "only a contiguous tensor can be lent");
  }

  Pin pin;
  Py_ssize_t bytes;
};

int lend(PyObject* self, Py_buffer* view, int flags) {
  const Loan& loan = *nb::inst_ptr<Loan>(self);
  return PyBuffer_FillInfo(view, self, loan.pin.data(), loan.bytes, /*readonly=*/0, flags);
}

void bind_loan(nb::module_& module) {
  const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(lend)}, {}};
  nb::class_<Loan>(module, "_Loan", nb::type_slots(slots)).def(nb::init<const Tensor&>());
  module.def("_is_writable", [](const Tensor& tensor) { return tensor.storage().is_writable(); });
  module.def("_dtype_code", [](const Tensor& tensor) { return static_cast<int>(tensor.dtype()); });
}

void bind_reducer(nb::module_& module) {
  module.def("_plan_buckets", [](const Tensors& tensors, int64_t limit) {
    return distributed::plan_buckets(tensors, limit);
  });
  nb::class_<Reducer>(module, "_Reducer")
      .def("arm", &Reducer::arm)
      .def("arm_again", &Reducer::arm_again)
      .def("disarm", &Reducer::disarm);
  module.def(
      "_make_reducer",
      [](const Tensors& parameters, std::vector<std::string> names,
         const std::vector<std::vector<int64_t>>& buckets,
         std::function<void(int64_t, Tensor)> start, std::function<void()> finish,
         bool allow_unused, bool is_static, bool overlap) {
        return std::make_shared<Reducer>(parameters, std::move(names), buckets,
                                         Reducer::Options{allow_unused, is_static, overlap},
                                         Reducer::Exchange{std::move(start), std::move(finish)});
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg("allow_unused"),
      nb::arg("is_static"), nb::arg("overlap"));
}

void bind_nccl(nb::module_& module) {
  using Self = NcclCommunicator;
  nb::class_<Self>(module, "_NcclCommunicator")
      .def_static("version", &Self::version)
      .def_static("new_id",
                  [] {
                    const std::string id = Self::new_id();
                    return nb::bytes(id.data(), id.size());
                  })
      .def("__init__",
           [](Self* self, const nb::bytes& id, int rank, int size, int device, int64_t timeout) {
             const std::string bytes(id.c_str(), id.size());
             const ReleasedGil released;
             new (self) Self(bytes, rank, size, device, std::chrono::milliseconds(timeout));
           })
      .def("broadcast", &Self::broadcast, WithoutGil())
      .def(
          "all_reduce",
          [](Self& self, const Tensor& data, int op) { self.all_reduce(data, ReduceOp(op)); },
          WithoutGil())
      .def(
          "reduce",
          [](Self& self, const Tensor& data, int op, int root) {
            self.reduce(data, ReduceOp(op), root);
          },
          WithoutGil())
      .def(
          "reduce_scatter",
          [](Self& self, const Tensor& own, const Tensor& all, int op) {
            self.reduce_scatter(own, all, ReduceOp(op));
          },
          WithoutGil())
      .def("all_gather", &Self::all_gather, WithoutGil())
      .def("exchange", &Self::exchange, WithoutGil())
      .def("cancel", &Self::cancel);
}

}  // namespace

void bind_distributed(nb::module_& module) {
  module.def("_usable_cores", usable_cores);
  bind_loan(module);
  bind_reducer(module);
  bind_nccl(module);
}

}  // namespace rushlight::python
