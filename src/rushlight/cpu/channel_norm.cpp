#include "rushlight/cpu/channel_norm.h"

#include <cmath>

#include "rushlight/base/integer.h"
#include "rushlight/base/scratch.h"
#include "rushlight/cpu/gemm/partition.h"
#include "rushlight/cpu/pixel_loop.h"

namespace rushlight::cpu {
namespace {

/// Kernels add this many pixels in float32; their sums are then added in float64. With few channels
/// they keep several sums for each.
int64_t run_pixels(int64_t channels) { return channels < 16 ? 2048 : 256; }

/// Adds the sums of a run of planar pixels, in the order of the kernels for channels-last ones.
/// `run` has the whole batch's images.
void add_planes(PlaneRun run, int64_t pixel, float* sums, float* products) {
  const int64_t count = run.pixels, channels = run.channels, plane = run.stride;
  const auto for_each_image = [&](const auto& visit) {
    for (int64_t done = 0; done < count;) {
      const int64_t first = (pixel + done) % plane, length = std::min(count - done, plane - first);
      visit((pixel + done - first) * channels + first, done, length);
      done += length;
    }
  };
  if (channels >= kSumPadding) {
    return for_each_image([&](int64_t offset, int64_t, int64_t length) {
      norm_kernels().plane_sums({run.input + offset, run.grad ? run.grad + offset : nullptr,
                                 run.centre, length, channels, plane},
                                sums, products);
    });
  }
  // Few channels are summed several pixels to a vector, so they are turned in memory.
  const Scratch<float> turned(2 * count * channels);
  float *const inputs = turned.data(), *const grads = inputs + count * channels;
  for_each_image([&](int64_t offset, int64_t done, int64_t length) {
    const auto transpose = channel_transform_kernels().transpose;
    transpose(run.input + offset, plane, inputs + done * channels, channels, channels, length);
    if (run.grad)
      transpose(run.grad + offset, plane, grads + done * channels, channels, channels, length);
  });
  if (!run.grad) return norm_kernels().shifted_sums(inputs, count, channels, sums, products);
  norm_kernels().gradient_sums({inputs, run.centre, {grads}, count, channels}, sums, products);
}

/// Calls `body` for ranges that cover the samples. If there are enough of them to share out, each
/// range is one thread's, whose passes then find it in the cache.
void for_each_range(const NormShape& shape, FunctionRef<void(Range)> body) {
  if (shape.samples < 2 * int64_t{thread_count()}) return body({0, shape.samples});
  const int64_t grain = grain_for(shape.pixels * shape.channels);
  parallel_for(shape.samples, grain, [&](int64_t begin, int64_t end) {
    for (; end > begin; end -= grain) body({std::max(begin, end - grain), end});
  });
}

/// Two sums for each channel of some samples.
class ChannelSums {
 public:
  /// `add(sample, first pixel, count, float scratch, float scratch, sums, sums)` adds one run.
  template <class Add>
  ChannelSums(const NormShape& shape, Range samples, const Add& add)
      : first_sample_(samples.begin),
        stride_(round_up(shape.channels, kSumPadding)),
        parts_(parts_per_sample(shape)),
        sums_(samples.size() * parts_ * 2 * stride_) {
    const int64_t part_pixels = ceil_div(shape.pixels, parts_), length = run_pixels(shape.channels);
    parallel_for(samples.size() * parts_, grain_for(part_pixels * shape.channels),
                 [&](int64_t begin, int64_t end) {
                   const Scratch<float> run(2 * stride_);
                   // Backwards: the end is what the last layer left in cache, and the start is what
                   // the next reads.
                   for (int64_t task = end - 1; task >= begin; --task) {
                     double* own = &sums_[task * 2 * stride_];
                     std::fill_n(own, 2 * stride_, 0.0);
                     const int64_t sample = first_sample_ + task / parts_,
                                   first = task % parts_ * part_pixels,
                                   last = std::min(first + part_pixels, shape.pixels);
                     for (int64_t pixel = first + floor_div(last - first - 1, length) * length;
                          pixel >= first; pixel -= length) {
                       std::fill_n(run.data(), 2 * stride_, 0.0F);
                       add(sample, sample * shape.pixels + pixel, std::min(length, last - pixel),
                           run.data(), run.data() + stride_, own, own + stride_);
                     }
                   }
                 });
    for (int64_t sample = samples.begin; sample < samples.end; ++sample) {
      double* __restrict total = first(sample);
      for (int64_t part = 1; part < parts_; ++part) {
        for (int64_t i = 0; i < 2 * stride_; ++i) total[i] += total[part * 2 * stride_ + i];
      }
    }
  }

  double* first(int64_t sample) const {
    return &sums_[(sample - first_sample_) * parts_ * 2 * stride_];
  }
  double* second(int64_t sample) const { return first(sample) + stride_; }

 private:
  static int64_t parts_per_sample(const NormShape& shape) {
    const int64_t worthwhile =
        std::min(shape.pixels / 32, shape.pixels * shape.channels / kElementsPerTask);
    return std::clamp<int64_t>(worthwhile, 1, ceil_div(thread_count(), shape.samples));
  }

  int64_t first_sample_, stride_, parts_;
  Scratch<double> sums_;
};

/// Replaces the value of each channel by the mean over its group.
void average_groups(const NormShape& shape, double* values) {
  const int64_t width = shape.channels / shape.groups;
  for (double* group = values; width > 1 && group < values + shape.channels; group += width) {
    double total = 0;
    for (int64_t c = 0; c < width; ++c) total += group[c];
    std::fill_n(group, width, total / static_cast<double>(width));
  }
}

float reciprocal_deviation(float variance, float eps) { return 1 / std::sqrt(variance + eps); }

void moments_of(Range samples, const NormShape& shape, const float* input, float* mean,
                float* variance, int64_t plane) {
  const int64_t channels = shape.channels;
  const auto read_pixel = [&](int64_t pixel, float* values) {
    const float* first = input + pixel / plane * plane * channels + pixel % plane;
    if (plane == 1) return static_cast<void>(std::copy_n(first, channels, values));
    for (int64_t c = 0; c < channels; ++c) values[c] = first[c * plane];
  };
  // Sums are of differences from a sample's first pixel, so that a large mean cancels nothing.
  const Scratch<float> origins(samples.size() * channels);
  const auto origin_of = [&](int64_t sample) {
    return &origins[(sample - samples.begin) * channels];
  };
  for (int64_t sample = samples.begin; sample < samples.end; ++sample)
    read_pixel(sample * shape.pixels, origin_of(sample));
  const ChannelSums sums(
      shape, samples,
      [&](int64_t sample, int64_t pixel, int64_t count, float* run_sums, float* run_squares,
          double* __restrict totals, double* __restrict squares) {
        const Scratch<float> pivot(channels);
        read_pixel(pixel, pivot.data());
        if (plane == 1) {
          norm_kernels().shifted_sums(input + pixel * channels, count, channels, run_sums,
                                      run_squares);
        } else {
          add_planes({input, nullptr, pivot.data(), count, channels, plane}, pixel, run_sums,
                     run_squares);
        }
        const float* origin = origin_of(sample);
        for (int64_t c = 0; c < channels; ++c) {
          const double shift = double{pivot[c]} - origin[c],
                       total = run_sums[c] + static_cast<double>(count) * shift;
          totals[c] += total;
          squares[c] += run_squares[c] + shift * (run_sums[c] + total);
        }
      });
  const Scratch<double> group_means(channels);
  const double share = 1 / static_cast<double>(shape.pixels);
  for (int64_t sample = samples.begin; sample < samples.end; ++sample) {
    double* means = sums.first(sample);
    double* variances = sums.second(sample);
    for (int64_t c = 0; c < channels; ++c) {
      const double offset = means[c] * share;
      variances[c] = variances[c] * share - offset * offset;
      group_means[c] = means[c] = origin_of(sample)[c] + offset;
    }
    average_groups(shape, group_means.data());
    for (int64_t c = 0; c < channels; ++c)
      variances[c] += (means[c] - group_means[c]) * (means[c] - group_means[c]);
    average_groups(shape, variances);
    for (int64_t c = 0; c < channels; ++c) {
      mean[sample * channels + c] = static_cast<float>(group_means[c]);
      variance[sample * channels + c] = static_cast<float>(std::max(variances[c], 0.0));
    }
  }
}

NormGradientPixels run_at(const NormShape& shape, const ChannelNormGradient& call,
                          const GradientInput& grad, float* target, int64_t sample, int64_t pixel,
                          int64_t pixels) {
  const int64_t channels = shape.channels, offset = pixel * channels;
  const Stores stores = target == grad.grad
                            ? Stores::Cached
                            : stores_for(shape.samples * channels * shape.pixels, channels);
  return {call.input + offset,
          call.mean + sample * channels,
          grad.at(sample, offset),
          pixels,
          channels,
          target ? target + offset : nullptr,
          stores};
}

/// The sums of the gradient, and of its products with the centred input.
ChannelSums gradient_sums(Range samples, const NormShape& shape, const ChannelNormGradient& call) {
  const int64_t channels = shape.channels;
  return {shape, samples,
          [&](int64_t sample, int64_t pixel, int64_t pixels, float* run_sums, float* run_products,
              double* __restrict totals, double* __restrict products) {
            if (call.plane == 1) {
              norm_kernels().gradient_sums(
                  run_at(shape, call, call.grad, call.computed_grad, sample, pixel, pixels),
                  run_sums, run_products);
            } else {
              add_planes({call.input, call.grad.grad, call.mean + sample * channels, pixels,
                          channels, call.plane},
                         pixel, run_sums, run_products);
            }
            for (int64_t c = 0; c < channels; ++c) {
              totals[c] += run_sums[c];
              products[c] += run_products[c];
            }
          }};
}

/// `shares` is [samples, 2, channels], for each sample's part of the bias's and weight's gradients.
void gradient_of(Range samples, const NormShape& shape, const ChannelNormGradient& call,
                 float* shares) {
  const int64_t channels = shape.channels, count = samples.size() * channels;
  const ChannelSums sums = gradient_sums(samples, shape, call);

  const Scratch<float> factors(3 * count);
  const double share = 1 / static_cast<double>(shape.pixels);
  for (int64_t sample = samples.begin; sample < samples.end; ++sample) {
    double* totals = sums.first(sample);
    double* products = sums.second(sample);
    float* grad_factor = &factors[(sample - samples.begin) * channels];
    float* rstd = grad_factor + count;  // Then the input's factor.
    for (int64_t c = 0; c < channels; ++c) {
      const float weight = call.weight ? call.weight[c] : 1;
      rstd[c] = reciprocal_deviation(call.variance[sample * channels + c], call.eps);
      shares[2 * sample * channels + c] = static_cast<float>(totals[c]);
      shares[(2 * sample + 1) * channels + c] = static_cast<float>(products[c] * rstd[c]);
      grad_factor[c] = weight * rstd[c];
      totals[c] = call.moments_are_of_input ? totals[c] * weight * share : 0;
      products[c] = call.moments_are_of_input ? products[c] * weight * share : 0;
    }
    average_groups(shape, totals);
    average_groups(shape, products);
    for (int64_t c = 0; c < channels; ++c) {
      grad_factor[2 * count + c] = static_cast<float>(-totals[c] * rstd[c]);
      rstd[c] = static_cast<float>(-products[c] * rstd[c] * rstd[c] * rstd[c]);
    }
  }

  if (!call.grad_input) return;
  if (call.plane > 1) {
    const int64_t offset = samples.begin * channels * shape.pixels;
    return map_planes(
        {count * shape.pixels / call.plane, call.plane, call.input + offset,
         call.grad.grad + offset, call.grad_input + offset, call.mean + samples.begin * channels,
         &factors[count], &factors[2 * count], factors.data()},
        count);
  }
  const GradientInput grad = call.computed_grad ? GradientInput{call.computed_grad} : call.grad;
  parallel_pixels(samples.size(), shape.pixels, channels,
                  [&](int64_t sample, int64_t pixel, int64_t pixels) {
                    const float* own = &factors[sample * channels];
                    norm_kernels().input_gradient(
                        run_at(shape, call, grad, call.grad_input, samples.begin + sample,
                               samples.begin * shape.pixels + pixel, pixels),
                        own, own + count, own + 2 * count);
                  });
}

}  // namespace

void channel_moments(const NormShape& shape, const float* input, float* mean, float* variance,
                     int64_t plane) {
  for_each_range(shape,
                 [&](Range samples) { moments_of(samples, shape, input, mean, variance, plane); });
}

void channel_affine(const NormShape& shape, const float* mean, const float* variance, float eps,
                    const float* weight, const float* bias, float* affine) {
  const int64_t channels = shape.channels, count = shape.samples * channels;
  parallel_for(shape.samples, grain_for(8 * channels), [&](int64_t begin, int64_t end) {
    for (int64_t offset = begin * channels; offset < end * channels; offset += channels) {
      float* __restrict scale = affine + count + offset;
      const float added = eps;
      std::copy_n(mean + offset, channels, affine + offset);
      for (int64_t c = 0; c < channels; ++c)
        scale[c] = reciprocal_deviation(variance[offset + c], added);
      for (int64_t c = 0; weight && c < channels; ++c) scale[c] *= weight[c];
      bias ? std::copy_n(bias, channels, scale + count)
           : std::fill_n(scale + count, channels, 0.0F);
    }
  });
}

void map_planes(const AffinePlanes& planes, int64_t period, Activation activation) {
  const int64_t pixels = planes.pixels, in_cache = grain_for(4 * pixels);
  parallel_for(planes.planes, grain_for(pixels), [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t own = begin % period, offset = begin * pixels,
                    count = std::min({end - begin, period - own, in_cache});
      norm_kernels().map_planes(
          {count, pixels, planes.input + offset, planes.grad ? planes.grad + offset : nullptr,
           planes.target + offset, planes.mean + own, planes.scale + own, planes.shift + own,
           planes.grad ? planes.grad_factor + own : nullptr});
      finish_rows({.activation = activation}, planes.target + offset, pixels, count, pixels);
      begin += count;
    }
  });
}

void layer_norm(const LayerNormRows& rows, const float* bias, float eps, float* target, float* mean,
                float* rstd) {
  parallel_for(rows.rows, grain_for(2 * rows.columns), [&](int64_t begin, int64_t end) {
    const int64_t offset = begin * rows.columns;
    norm_kernels().layer_norm({rows.input + offset, rows.weight, end - begin, rows.columns}, bias,
                              eps, target + offset, mean + begin, rstd + begin);
  });
}

void channel_norm_gradient(const NormShape& shape, const ChannelNormGradient& call) {
  const int64_t channels = shape.channels;
  const Scratch<float> shares(2 * shape.samples * channels);
  for_each_range(shape, [&](Range samples) { gradient_of(samples, shape, call, shares.data()); });
  std::fill_n(call.grad_weight, channels, 0.0F);
  std::fill_n(call.grad_bias, channels, 0.0F);
  for (int64_t sample = 0; sample < shape.samples; ++sample) {
    const float* own = &shares[2 * sample * channels];
    for (int64_t c = 0; c < channels; ++c) {
      call.grad_bias[c] += own[c];
      call.grad_weight[c] += own[channels + c];
    }
  }
}

void channel_products(const NormShape& shape, const float* a, const float* b, float* products,
                      int64_t plane) {
  const int64_t channels = shape.channels;
  std::fill_n(products, shape.samples * channels,
              0.0F);  // Until it is filled, it serves as the mean.
  for_each_range(shape, [&](Range samples) {
    const ChannelSums sums =
        gradient_sums(samples, shape, {.input = a, .grad = {b}, .mean = products, .plane = plane});
    for (int64_t sample = samples.begin; sample < samples.end; ++sample)
      std::copy_n(sums.second(sample), channels, products + sample * channels);
  });
}

}  // namespace rushlight::cpu
