#pragma once

#include <cstddef>
#include <cstdint>

namespace rushlight::python {

/// A zip file's checksum of a message, continued from `crc`. With zlib's, it would take most of the
/// time of loading a checkpoint.
uint32_t crc32(const uint8_t* message, size_t size, uint32_t crc);

}  // namespace rushlight::python
