#include "storage.h"

#include <nanobind/ndarray.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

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

template <class Byte>
using Bytes = nb::ndarray<nb::memview, Byte, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// A memoryview that holds a guard. Unlike an array, it does not pin the storage.
template <class Guard, class... Mode>
auto guarded_bytes(const Tensor& tensor, Mode... mode) {
  RL_CHECK(tensor.is_contiguous(), "the tensor must be contiguous");
  auto guard = std::make_unique<Guard>(tensor, mode...);
  auto* data = guard->template data<uint8_t>();
  const nb::capsule owner(guard.release(),
                          [](void* held) noexcept { delete static_cast<Guard*>(held); });
  const auto size = static_cast<size_t>(tensor.numel() * tensor.element_size());
  return Bytes<std::remove_pointer_t<decltype(data)>>(data, {size}, owner);
}

constexpr size_t kStride = 4;
using Words [[gnu::vector_size(8 * kStride), gnu::aligned(8), gnu::may_alias]] = uint64_t;

inline Words& wide(uint64_t* first) { return *reinterpret_cast<Words*>(first); }

/// A short message whose CRC-32, from a state of zero, is that of `message` continued from `crc`.
///
/// x^300 + x^155 + x^117 + x^89 + 1 is a multiple of the CRC's polynomial, and so is its 64th
/// power, in which each exponent counts words. Dividing by that takes nothing but XORs of whole
/// words.
nb::bytes shorten_for_crc32(const Bytes<const uint8_t>& message, uint32_t crc) {
  constexpr size_t kDegree = 300, kBlock = 2048, kWord = sizeof(uint64_t);
  RL_CHECK(message.size() >= (kDegree + 1) * kWord, "the message is too short");
  const size_t count = message.size() / kWord - kDegree;
  std::array<uint64_t, kDegree + kBlock> window{};  // The quotient's last words, and the next.
  uint64_t* const words = &window[kDegree];
  for (size_t first = 0; first < count; first += kBlock) {
    const size_t length = std::min(kBlock, count - first);
    std::memcpy(words, message.data() + first * kWord, length * kWord);
    if (first == 0) words[0] ^= ~crc;
    // A short block overshoots, into words that are not used.
    for (uint64_t* word = words; word < words + length; word += kStride)
      wide(word) ^= wide(word - 145) ^ wide(word - 183) ^ wide(word - 211) ^ wide(word - 300);
    std::memmove(window.data(), &window[length], kDegree * kWord);
  }
  const size_t rest = message.size() - count * kWord;
  std::memcpy(words, message.data() + count * kWord, rest);
  for (const size_t distance : {145, 183, 211, 300}) {
    for (size_t i = 0; i < distance; ++i) words[i] ^= window[kDegree + i - distance];
  }
  return nb::bytes(words, rest);
}

}  // namespace

void bind_storage(nb::module_& module) {
  module.def("_storage_bytes", storage_bytes);
  module.def("_storage_id",
             [](const Tensor& tensor) { return reinterpret_cast<intptr_t>(&tensor.storage()); });
  module.def("_view_as_subclass", view_as_subclass);
  module.def("_create_memory_file", create_memory_file);
  module.def("_bytes_to_read", [](const Tensor& tensor) { return guarded_bytes<Reader>(tensor); });
  module.def("_bytes_to_fill", [](const Tensor& tensor) {
    return guarded_bytes<Writer>(tensor, Writer::kOverwrite);
  });
  module.def("_shorten_for_crc32", shorten_for_crc32);
  module.def("_map_file", map_file);
  module.def("_shared_descriptor", shared_descriptor);
  module.def("_relocate_storage", relocate);
}

}  // namespace rushlight::python
