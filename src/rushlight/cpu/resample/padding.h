#pragma once

#include "rushlight/cpu/resample/axis_map.h"

namespace rushlight::cpu {

/// Applies a map that only pads or crops to dense planes, mostly by copying rows. Returns false,
/// and does nothing, for any other map.
bool try_pad_planes(const ImageMap<float>& map, int64_t planes, const float* source, float fill,
                    float* target);

}  // namespace rushlight::cpu
