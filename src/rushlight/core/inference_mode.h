// Tells the tensors that were made under Python's `inference_mode` from the others.
#pragma once

#include "rushlight/core/storage.h"

namespace rushlight {

/// Where the storages that this thread makes start to count their versions.
extern thread_local constinit uint32_t first_version;

/// That start under `inference_mode`. Views share a storage, and so the mark.
inline constexpr uint32_t kFirstInferenceVersion = uint32_t{1} << 31;

inline bool is_inference(const Storage& storage) { return storage.count >= kFirstInferenceVersion; }

}  // namespace rushlight
