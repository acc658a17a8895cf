#include "crc32.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace rushlight::python {
namespace {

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

using Pair [[gnu::vector_size(16)]] = uint64_t;

Pair pair_at(const uint64_t* first) {
  Pair pair;
  std::memcpy(&pair, first, sizeof pair);
  return pair;
}

}  // namespace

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
    for (uint64_t* word = words; word < words + length; word += 2) {
      const Pair next = pair_at(word) ^ pair_at(word - 145) ^ pair_at(word - 183) ^
                        pair_at(word - 211) ^ pair_at(word - 300);
      std::memcpy(word, &next, sizeof next);
    }
    std::memmove(window.data(), &window[length], kDegree * kWord);
  }
  const size_t rest = size - count * kWord;
  std::memcpy(words, message + count * kWord, rest);
  for (const size_t distance : {145, 183, 211, 300}) {
    for (size_t i = 0; i < distance; ++i) words[i] ^= window[kDegree + i - distance];
  }
  return ~advance_crc(0, reinterpret_cast<const uint8_t*>(words), rest);
}

}  // namespace rushlight::python
