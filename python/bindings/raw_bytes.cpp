#include "raw_bytes.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <cstring>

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

constexpr auto kCrcOfByte = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t state = byte;
    for (int bit = 0; bit < 8; ++bit) state = (state >> 1) ^ ((state & 1) * 0xEDB88320);
    table[byte] = state;
  }
  return table;
}();

uint32_t advance_crc(uint32_t state, const uint8_t* bytes, size_t size) {
  for (size_t i = 0; i < size; ++i) state = kCrcOfByte[(state ^ bytes[i]) & 0xFF] ^ (state >> 8);
  return state;
}

constexpr size_t kStride = 4;
using Words [[gnu::vector_size(8 * kStride), gnu::aligned(8), gnu::may_alias]] = uint64_t;

Words& wide(uint64_t* first) { return *reinterpret_cast<Words*>(first); }

/// The CRC-32 of a message, continued from `crc`.
///
/// x^300 + x^155 + x^117 + x^89 + 1 is a multiple of the CRC's polynomial, and so is its 64th
/// power, in which each exponent counts words. Dividing by that takes nothing but XORs of whole
/// words, and leaves a short remainder with the same CRC.
uint32_t crc32(const uint8_t* message, size_t size, uint32_t crc) {
  constexpr size_t kDegree = 300, kBlock = 2048, kWord = sizeof(uint64_t);
  if (size < (kDegree + 1) * kWord) return ~advance_crc(~crc, message, size);
  const size_t count = size / kWord - kDegree;
  std::array<uint64_t, kDegree + kBlock> window{};  // The quotient's last words, and the next.
  uint64_t* const words = &window[kDegree];
  for (size_t first = 0; first < count; first += kBlock) {
    const size_t length = std::min(kBlock, count - first);
    std::memcpy(words, message + first * kWord, length * kWord);
    if (first == 0) words[0] ^= ~crc;
    // A short block overshoots, into words that are not used.
    for (uint64_t* word = words; word < words + length; word += kStride)
      wide(word) ^= wide(word - 145) ^ wide(word - 183) ^ wide(word - 211) ^ wide(word - 300);
    std::memmove(window.data(), &window[length], kDegree * kWord);
  }
  const size_t rest = size - count * kWord;
  std::memcpy(words, message + count * kWord, rest);
  for (const size_t distance : {145, 183, 211, 300}) {
    for (size_t i = 0; i < distance; ++i) words[i] ^= window[kDegree + i - distance];
  }
  return ~advance_crc(0, reinterpret_cast<const uint8_t*>(words), rest);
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
