#include "raw_bytes.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include "crc32.h"
#include "gil.h"
#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"

namespace rushlight::python {
namespace {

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

/// The CRC-32 of what it has read, or -1 if it could not read all.
int64_t read_range(int descriptor, int64_t start, uint8_t* target, int64_t size) {
  constexpr int64_t kPiece = 1 << 19;  // It is still in the cache for its checksum.
  uint32_t crc = 0;
  for (int64_t done = 0; done < size;) {
    const ssize_t count =
        pread(descriptor, target + done, std::min(kPiece, size - done), start + done);
    if (count <= 0) return -1;
    crc = crc32(target + done, count, crc);
    done += count;
  }
  return crc;
}

/// `read_range` into each of several vectors of bytes, on all threads.
std::vector<int64_t> read_ranges(int descriptor, const std::vector<int64_t>& starts,
                                 const std::vector<Tensor>& targets) {
  RL_CHECK(starts.size() == targets.size(), "each target needs a start");
  std::vector<Writer> guards;
  for (const Tensor& target : targets) {
    RL_CHECK(target.is_contiguous() && target.dtype() == DType::UInt8, "a target must be bytes");
    guards.emplace_back(target, Writer::kOverwrite);
  }
  std::vector<int64_t> crcs(starts.size());
  const ReleasedGil released;
  parallel_tasks(std::ssize(starts), [&](int64_t i) {
    crcs[i] = read_range(descriptor, starts[i], guards[i].data<uint8_t>(), targets[i].numel());
  });
  return crcs;
}

}  // namespace

void bind_raw_bytes(nb::module_& module) {
  module.def("_bytes_to_read", [](const Tensor& tensor) { return guarded_bytes<Reader>(tensor); });
  module.def("_bytes_to_fill", [](const Tensor& tensor) {
    return guarded_bytes<Writer>(tensor, Writer::kOverwrite);
  });
  module.def("_crc32", [](const Bytes<const uint8_t>& message, uint32_t crc) {
    return crc32(message.data(), message.size(), crc);
  });
  module.def("_read_ranges", read_ranges);
}

}  // namespace rushlight::python
