#include "storage.h"

#include <sys/mman.h>
#include <unistd.h>

#include "rushlight/core/access.h"
#include "rushlight/ops/shape/views.ops.h"

namespace rushlight::python {
namespace {

[[noreturn]] void raise_os_error() {
  PyErr_SetFromErrno(PyExc_OSError);
  throw nb::python_error();
}

/// An anonymous file. It is not limited by the size of /dev/shm, and vanishes with its last user.
int create_memory_file() {
  const int descriptor = memfd_create("rushlight", MFD_CLOEXEC);
  if (descriptor < 0) raise_os_error();
  return descriptor;
}

/// The deleter of a mapped file, which also tells shared memory from other foreign memory.
struct Unmap {
  int descriptor;
  size_t bytes;

  void operator()(void* data) const {
    munmap(data, bytes);
    close(descriptor);
  }
};

Tensor storage_bytes(const Tensor& tensor) {
  Tensor bytes = tensor.alias({static_cast<int64_t>(tensor.storage().bytes())}, {1}, 0);
  bytes.impl().dtype = DType::UInt8;
  return bytes;
}

nb::object view_as_subclass(const Tensor& tensor, nb::type_object subclass) {
  auto* type = reinterpret_cast<PyTypeObject*>(subclass.ptr());
  RL_CHECK_AS(Type, PyType_IsSubtype(type, tensor_type), "{} is not a subclass of Tensor",
              type->tp_name);
  return checked(wrap(view(tensor, tensor.sizes()), type));
}

/// A file's bytes, mapped so that every process sees the others' writes.
/// Takes over `descriptor` unless it throws.
Tensor map_file(int descriptor, int64_t bytes) {
  const Unmap unmap{descriptor, static_cast<size_t>(std::max<int64_t>(bytes, 1))};
  void* data = mmap(nullptr, unmap.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) raise_os_error();
  return Tensor::wrap(data, {bytes}, {1}, DType::UInt8, std::shared_ptr<void>(data, unmap));
}

/// -1 unless the storage is a mapped file.
int shared_descriptor(const Tensor& tensor) {
  const Unmap* unmap = std::get_deleter<Unmap>(tensor.storage().foreign_owner());
  return unmap ? unmap->descriptor : -1;
}

/// Makes the storage of `tensor` live in the memory of `foreign` from now on. False if it is
/// pinned where it is.
bool relocate(const Tensor& tensor, const Tensor& foreign) {
  Storage& storage = tensor.storage();
  RL_CHECK(storage.bytes() == foreign.storage().bytes(), "the storages differ in size");
  {
    const auto carrier = Ref<Storage>::make(
        storage.bytes(), Ref<Buffer>::make(Writer(foreign).data(),
                                           foreign.storage().foreign_owner(), /*writable=*/true));
    carrier->unpin();
    if (!storage.try_assign(*carrier)) return false;
  }
  storage.pin();
  return true;
}

}  // namespace

void bind_storage(nb::module_& module) {
  module.def("_storage_bytes", storage_bytes);
  module.def("_storage_id",
             [](const Tensor& tensor) { return reinterpret_cast<intptr_t>(&tensor.storage()); });
  module.def("_view_as_subclass", view_as_subclass);
  module.def("_create_memory_file", create_memory_file);
  module.def("_map_file", map_file);
  module.def("_shared_descriptor", shared_descriptor);
  module.def("_relocate_storage", relocate);
}

}  // namespace rushlight::python
