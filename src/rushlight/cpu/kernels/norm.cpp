#include "rushlight/cpu/kernels/norm.h"

#include "rushlight/cpu/kernels/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "rushlight/cpu/kernels/norm.cpp"
#include <hwy/foreach_target.h>

#include "rushlight/cpu/kernels/channel_transform-inl.h"
#include "rushlight/cpu/kernels/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rushlight::cpu::HWY_NAMESPACE {
namespace {

struct TwoSums {
  HWY_INLINE TwoSums(Floats first, Floats second) : first(first), second(second) {}
  Floats first, second;
};

/// Adds `term` to the first sums, and `term * factor` to the second.
HWY_INLINE void accumulate(Floats term, Floats factor, float* first, float* second) {
  store((term + load(first)).v, first);
  store(fma(term, factor, load(second)).v, second);
}

/// Gives `body` the two arrays to add a row's sums to.
template <class Body>
HWY_INLINE void sum_rows(const PixelRows& rows, float* first, float* second, const Body& body) {
  float wide[2][PixelRows::kMaxWidth];
  for (int64_t i = 0; rows.is_widened() && i < rows.width(); ++i) wide[0][i] = wide[1][i] = 0;
  body(rows.is_widened() ? wide[0] : first, rows.is_widened() ? wide[1] : second);
  rows.fold(wide[0], first);
  rows.fold(wide[1], second);
}

HWY_INLINE NormGradientPixels widened(PixelRows& rows, NormGradientPixels pixels) {
  pixels.mean = rows.widened(pixels.mean);
  pixels.grad = rows.widened(pixels.grad);
  return pixels;
}

void shifted_sums(const float* input, int64_t pixels, int64_t channels, float* sums,
                  float* squares) {
  PixelRows rows(pixels, channels);
  const float* pivot = rows.widened(input);
  sum_rows(rows, sums, squares, [&](float* first, float* second) {
    rows.for_each([=](int64_t i, int64_t c, int64_t count) {
      const Floats difference = load(input + i, count) - load(pivot + c, count);
      accumulate(difference, difference, first + c, second + c);
    });
  });
}

void gradient_sums(const NormGradientPixels& given, float* sums, float* products) {
  PixelRows rows(given.pixels, given.channels);
  const NormGradientPixels p = widened(rows, given);
  sum_rows(rows, sums, products, [&](float* first, float* second) {
    with_activation(p.grad.forward.activation, [&](const auto activate) {
      rows.for_each([=](int64_t i, int64_t c, int64_t count) {
        const Floats grad = load_gradient(p.grad, activate, i, c, count);
        accumulate(grad, load(p.input + i, count) - load(p.mean + c, count), first + c, second + c);
        if (p.target) store(grad, p.target + i, count, p.stores);
      });
    });
  });
  hwy::FlushStream();
}

/// A vector of channels for each of `width` pixels. The lanes beyond `height` repeat a plane.
HWY_INLINE void load_turned(const float* planes, int64_t stride, int64_t height, int64_t width,
                            int64_t ahead, Vec<float> (&pixels)[kLanes<float>]) {
#pragma GCC unroll 16
  for (int64_t i = 0; i < kLanes<float>; planes += ++i < height ? stride : 0) {
    pixels[i] = load(planes, width);
    __builtin_prefetch(planes + ahead, 0, 2);  // More streams than the hardware follows.
  }
  transpose_square(pixels);
}

[[gnu::flatten]] void plane_sums(const PlaneRun& given, float* sums, float* products) {
  const PlaneRun p = given;
  for (int64_t c = 0; c < p.channels; c += kLanes<float>) {
    const int64_t height = p.channels - c;
    // The next planes, or after the last of them the run before this one, which callers take next.
    const int64_t ahead =
        height > kLanes<float> ? kLanes<float> * p.stride : -c * p.stride - p.pixels;
    const Floats centre = load(p.centre + c, height);
    TwoSums totals(load(sums + c), load(products + c));
    for_each_vector<float>(p.pixels, [&](int64_t pixel, int64_t width) {
      Vec<float> inputs[kLanes<float>], grads[kLanes<float>];
      const auto add = [&](const auto& term) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < kLanes<float>; ++i) {
          if (i >= width) break;
          totals = {term(i) + totals.first,
                    fma(term(i), Floats(inputs[i]) - centre, totals.second)};
        }
      };
      load_turned(p.input + c * p.stride + pixel, p.stride, height, width, ahead, inputs);
      if (!p.grad) return add([&](int64_t i) { return Floats(inputs[i]) - centre; });
      load_turned(p.grad + c * p.stride + pixel, p.stride, height, width, ahead, grads);
      add([&](int64_t i) { return Floats(grads[i]); });
    });
    store(totals.first.v, sums + c);
    store(totals.second.v, products + c);
  }
}

void input_gradient(const NormGradientPixels& given, const float* grad_factor,
                    const float* input_factor, const float* constant) {
  PixelRows rows(given.pixels, given.channels);
  const NormGradientPixels p = widened(rows, given);
  grad_factor = rows.widened(grad_factor);
  input_factor = rows.widened(input_factor);
  constant = rows.widened(constant);
  with_activation(p.grad.forward.activation, [&](const auto activate) {
    rows.for_each([=](int64_t i, int64_t c, int64_t count) {
      const Floats correction = fma(load(p.input + i, count) - load(p.mean + c, count),
                                    load(input_factor + c, count), load(constant + c, count));
      store(fma(load_gradient(p.grad, activate, i, c, count), load(grad_factor + c, count),
                correction),
            p.target + i, count, p.stores);
    });
  });
  hwy::FlushStream();
}

void map_planes(const AffinePlanes& given) {
  const AffinePlanes p = given;
  for (int64_t plane = 0; plane < p.planes; ++plane) {
    const Floats mean = p.mean[plane], scale = p.scale[plane], shift = p.shift[plane],
                 factor = p.grad ? p.grad_factor[plane] : 0;
    for_each_vector<float>(p.pixels, [&](int64_t pixel, int64_t count) {
      const int64_t i = plane * p.pixels + pixel;
      const Floats y = fma(load(p.input + i, count) - mean, scale, shift);
      store((p.grad ? fma(load(p.grad + i, count), factor, y) : y).v, p.target + i, count);
    });
  }
}

/// The means over a row of the two values that `terms(offset, count)` gives.
template <class Terms>
[[gnu::flatten]] HWY_INLINE TwoSums row_means(int64_t columns, const Terms& terms) {
  constexpr int64_t kRun = 1024;  // Adding runs, and then their sums, keeps long rows accurate.
  TwoSums totals(0, 0);
  for (int64_t start = 0; start < columns; start += kRun) {
    TwoSums run(0, 0);
    for_each_vector<float>(HWY_MIN(kRun, columns - start), [&](int64_t i, int64_t count) {
      const TwoSums term = terms(start + i, count);
      run = {run.first + first_lanes(term.first, count),
             run.second + first_lanes(term.second, count)};
    });
    totals = {totals.first + run.first, totals.second + run.second};
  }
  const auto count = static_cast<double>(columns);
  return {sum_of_lanes(totals.first) / count, sum_of_lanes(totals.second) / count};
}

HWY_INLINE Floats load_or(const float* values, int64_t offset, int64_t count, double otherwise) {
  return values ? Floats(load(values + offset, count)) : Floats(otherwise);
}

void layer_norm(const LayerNormRows& given, const float* bias, float eps, float* target,
                float* means, float* rstds) {
  const LayerNormRows p = given;
  for (int64_t row = 0; row < p.rows; ++row, target += p.columns) {
    const float* x = p.input + row * p.columns;
    const Floats rough = row_means(p.columns, [&](int64_t i, int64_t count) {
                           return TwoSums(load(x + i, count), 0);
                         }).first;
    const TwoSums moments = row_means(p.columns, [&](int64_t i, int64_t count) {
      const Floats difference = load(x + i, count) - rough;
      return TwoSums{difference, difference * difference};
    });
    const Floats mean = rough + moments.first;
    const Floats rstd = 1 / sqrt(relu(moments.second - moments.first * moments.first) + eps);
    means[row] = hn::GetLane(mean.v);
    rstds[row] = hn::GetLane(rstd.v);
    for_each_vector<float>(p.columns, [&](int64_t i, int64_t count) {
      store(fma((load(x + i, count) - mean) * rstd, load_or(p.weight, i, count, 1),
                load_or(bias, i, count, 0))
                .v,
            target + i, count);
    });
  }
}

void layer_norm_gradient(const LayerNormRows& given, const float* grad, const float* means,
                         const float* rstds, float* grad_input, float* grad_weight,
                         float* grad_bias) {
  const LayerNormRows p = given;
  for (int64_t row = 0; row < p.rows; ++row, grad += p.columns, grad_input += p.columns) {
    const Floats mean = means[row], rstd = rstds[row];
    const auto standard = [&](int64_t i, int64_t count) {
      return (load(p.input + row * p.columns + i, count) - mean) * rstd;
    };
    const TwoSums averages = row_means(p.columns, [&](int64_t i, int64_t count) {
      const Floats weighted = load(grad + i, count) * load_or(p.weight, i, count, 1);
      return TwoSums{weighted, weighted * standard(i, count)};
    });
    for_each_vector<float>(p.columns, [&](int64_t i, int64_t count) {
      const Floats upstream = load(grad + i, count), x = standard(i, count);
      store(((upstream * load_or(p.weight, i, count, 1) - fma(x, averages.second, averages.first)) *
             rstd)
                .v,
            grad_input + i, count);
      store(fma(upstream, x, load(grad_weight + i)).v, grad_weight + i);
      store((upstream + load(grad_bias + i)).v, grad_bias + i);
    });
  }
}

constexpr NormKernels kTable{shifted_sums, gradient_sums, plane_sums,         input_gradient,
                             map_planes,   layer_norm,    layer_norm_gradient};
RL_KERNEL_TABLE(kTable)

}  // namespace
}  // namespace rushlight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rushlight::cpu {
RL_EXPORT_KERNELS(NormKernels, norm_kernels)
}
#endif
