// Pooling in `rank` spatial dimensions. The input may lack its batch dimension.
#pragma once

#include <array>
#include <optional>

#include "rushlight/core/tensor.h"
#include "rushlight/cpu/resample/axis_map.h"

namespace rushlight {

/// As the user gave them: each list has one value, or one for each spatial dimension.
struct PoolOptions {
  IntArray kernel_size, stride, padding, dilation;
};

/// Checks the options, and gives the kernels' view of them. No kernel size means adaptive windows.
std::array<cpu::PoolAxis, 3> pool_axes(IntArray input_size, IntArray output_size,
                                       const PoolOptions& options);

/// The maxima, and their indices if they are wanted.
std::array<Tensor, 2> max_pool(int64_t rank, const Tensor& input, const PoolOptions& options,
                               bool ceil_mode, bool with_indices);
std::array<Tensor, 2> adaptive_max_pool(int64_t rank, const Tensor& input, IntArray output_size);

Tensor average_pool(int64_t rank, const Tensor& input, const PoolOptions& options, bool ceil_mode,
                    bool count_include_pad, std::optional<int64_t> divisor);
Tensor adaptive_average_pool(int64_t rank, const Tensor& input, IntArray output_size);

/// The elements of each plane of `images` at flat positions.
Tensor take_from_planes(const Tensor& images, const Tensor& indices);
/// The reverse: images of `sizes`, whose planes have `rank` dimensions, with the values added
/// there.
Tensor add_to_planes(const Tensor& values, const Tensor& indices, IntArray sizes, int64_t rank);

}  // namespace rushlight
