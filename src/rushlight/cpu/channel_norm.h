// Norms of dense float32. Applying a batch, group or instance norm to channels-last images is a
// ChannelTransform. Planar images give the same bits.
#pragma once

#include <cstdint>

#include "rushlight/cpu/kernels/norm.h"

namespace rushlight::cpu {

/// Statistics are taken over the pixels of a sample and the channels of a group, and are stored
/// as [samples, channels]. For batch norm the whole batch is one sample, and each channel a group.
struct NormShape {
  int64_t samples, pixels, channels, groups;
};

/// The variance is the biased one. `plane` is the distance between a pixel's channels: 1, or the
/// pixels of a planar image.
void channel_moments(const NormShape& shape, const float* input, float* mean, float* variance,
                     int64_t plane = 1);

/// Fills [3, samples, channels] with the means, scales and shifts. Weight and bias may be null.
void channel_affine(const NormShape& shape, const float* mean, const float* variance, float eps,
                    const float* weight, const float* bias, float* affine);

/// The kernel of that name, and then the activation, on all threads. The values for each plane
/// repeat after `period` planes.
void map_planes(const AffinePlanes& planes, int64_t period, Activation activation = {});

/// The kernel of that name, on all threads.
void layer_norm(const LayerNormRows& rows, const float* bias, float eps, float* target, float* mean,
                float* rstd);

struct ChannelNormGradient {
  const float* input;
  GradientInput grad;    // Planar images have no pending work.
  float* computed_grad;  // If not null, it gets the values of `grad`. It may be `grad.grad`.
  const float* mean;
  const float* variance;
  float eps;
  const float* weight;  // May be null.
  bool moments_are_of_input;
  float* grad_input;  // May be null, or either of the above.
  float* grad_weight;
  float* grad_bias;
  int64_t plane = 1;  // As above.
};

void channel_norm_gradient(const NormShape& shape, const ChannelNormGradient& call);

/// Fills [samples, channels] with the sums of `a * b` over the pixels. `plane` is as above.
void channel_products(const NormShape& shape, const float* a, const float* b, float* products,
                      int64_t plane);

}  // namespace rushlight::cpu
