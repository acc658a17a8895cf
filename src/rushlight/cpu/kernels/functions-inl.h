// The rest of the vocabulary of floats-inl.h: what only the pointwise operators use. The longer
// functions are out of line, which costs little beside their arithmetic and keeps the library
// small. The polynomials with uneven coefficients are least-squares fits, good to a unit in the
// last place.

#if defined(RUSHLIGHT_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_FUNCTIONS_INL_H
#undef RUSHLIGHT_FUNCTIONS_INL_H
#else
#define RUSHLIGHT_FUNCTIONS_INL_H
#endif

#include "rushlight/cpu/kernels/floats-inl.h"
#include "rushlight/cpu/series.h"

HWY_BEFORE_NAMESPACE();
namespace rushlight::cpu::HWY_NAMESPACE {
namespace {

#include "rushlight/cpu/kernels/lane_functions.inc"

HWY_INLINE Vec<int32_t> bits_of(Floats x) { return hn::BitCast(Tag<int32_t>(), x.v); }

HWY_INLINE Floats sin(Floats x) {
  return patched(abs(x) < 100, hn::Sin(Tag<float>(), x.v), x, x,
                 [](double a, double) { return __builtin_sin(a); });
}
HWY_INLINE Floats cos(Floats x) {
  return patched(abs(x) < 100, hn::Cos(Tag<float>(), x.v), x, x,
                 [](double a, double) { return __builtin_cos(a); });
}

HWY_NOINLINE Floats atan2(Floats y, Floats x) {
  const Floats ratio = slope_in_octant(y, x), square = ratio * ratio;
  return angle_from_octant(
      fma(polynomial(square, -0.333330423, 0.199920133, -0.141988993, 0.106225945, -0.0746568441,
                     0.0422401913, -0.0157934502, 0.00278163957),
          square * ratio, ratio),
      y, x);
}

HWY_INLINE Floats hypot(Floats a, Floats b) {
  const Floats high = at_least(abs(a), abs(b));
  const Floats scale = select(high > 1e18, 0x1p-70, select(high < 1e-12, 0x1p90, 1));
  const Floats x = a * scale, y = b * scale;
  return select(abs(a) == kInfinity || abs(b) == kInfinity, kInfinity,
                sqrt(fma(x, x, y * y)) / scale);
}

/// A positive finite number as `mantissa * 2^exponent`.
struct Split {
  Floats mantissa, exponent;
};

/// The mantissa is from `least` up to twice that.
HWY_INLINE Split split(Floats x, float least) {
  const Flags is_tiny = x < 0x1p-126;
  const auto bits = bits_of(select(is_tiny, x * 0x1p24, x));
  const auto exponent = hn::ShiftRight<23>(hn::Sub(bits, bits_of(least)));
  return {hn::BitCast(Tag<float>(), hn::Sub(bits, hn::ShiftLeft<23>(exponent))),
          hn::ConvertTo(Tag<float>(), exponent) - select(is_tiny, 24, 0)};
}

HWY_INLINE Floats binary_exponent(Floats x) {
  return select(x != 0 && abs(x) < kInfinity, split(abs(x), 0.5).exponent, 0);
}

/// The logarithm to a base, exact at its powers. `high + low` is that of 2, and `high` is short.
HWY_INLINE Floats logarithm(Floats x, double high, double low) {
  const auto [mantissa, exponent] = split(x, 0.70710678F);
  const Floats s = (mantissa - 1) / (mantissa + 1);
  const double c = 2 * (high + low) / 0.6931471805599453;
  const Floats part = s * polynomial(s * s, c, c / 3, c / 5, c / 7, c / 9);
  return select(x > 0 && x < kInfinity, fma(exponent, high, fma(exponent, low, part)),
                select(x == 0, -kInfinity, select(x < 0, kNan, x)));
}
HWY_INLINE Floats log2(Floats x) { return logarithm(x, 1, 0); }
HWY_INLINE Floats log10(Floats x) { return logarithm(x, 0.30078125, 2.487456639812e-4); }

/// 2 to the power `whole + rest`, for an integer of magnitude below 250 and at most a half.
HWY_INLINE Floats power_of_two(Floats whole, Floats rest) {
  return scaled_exp(rest * 0.6931471805599453, whole + kRoundingShift);
}

HWY_INLINE Floats exp2(Floats x) {
  x = at_most(at_least(x, -160), 160);
  return power_of_two(rint(x), x - rint(x));
}

HWY_NOINLINE Floats pow(Floats x, Floats y) {
  // The exponent of the result needs more digits than a float has.
  const auto parts = split(abs(x), 0.70710678F);
  const hn::Half<Tag<float>> half;
  const auto in_float64 = [&](const auto& part) {
    const auto wide = [&](Floats lanes) { return hn::PromoteTo(Tag<double>(), part(lanes.v)); };
    const auto s = hn::Div(wide(parts.mantissa - 1), hn::Add(wide(parts.mantissa), splat(1.0)));
    auto series = splat(0.0);
#pragma GCC unroll 6
    for (int k = 11; k > 0; k -= 2)
      series = hn::MulAdd(series, hn::Mul(s, s), splat(2.8853900817779268 / k));
    const auto total = hn::Mul(wide(y), hn::MulAdd(series, s, wide(parts.exponent)));
    return hn::Max(hn::Min(total, splat(160.0)), splat(-160.0));
  };
  // So does the power, for those that a float holds exactly to come out so.
  const auto raised = [&](Vec<double> total) {
    const auto shifted = hn::Add(total, splat(0x1.8p52 + 1023));
    const auto rest = hn::Mul(hn::Sub(total, hn::Sub(shifted, splat(0x1.8p52 + 1023))),
                              splat(0.6931471805599453));
    auto series = splat(1. / 40320);
#pragma GCC unroll 8
    for (const double factorial : {5040., 720., 120., 24., 6., 2., 1., 1.})
      series = hn::MulAdd(series, rest, splat(1 / factorial));
    const auto scale = hn::ShiftLeft<52>(hn::BitCast(Tag<int64_t>(), shifted));
    return hn::DemoteTo(half, hn::Mul(series, hn::BitCast(Tag<double>(), scale)));
  };
  const Floats size = hn::Combine(
      Tag<float>(), raised(in_float64([&](Vec<float> v) { return hn::UpperHalf(half, v); })),
      raised(in_float64([&](Vec<float> v) { return hn::LowerHalf(half, v); })));
  return power_from_size(size, x, y);
}

HWY_NOINLINE Floats erfc(Floats x) {
  const Floats size = at_most(abs(x), 10.2), t = 2 / (size + 2), square = size * size;
  const Floats tail =
      t * (1 - fma(size, size, -square)) *
      polynomial(t - 0.5, 0.510791361, 0.68716085, 0.558939099, 0.145749763, -0.171870783,
                 -0.103148952, 0.0954748616, 0.0490465127, -0.0601565056) *
      exp(-square);
  return select(x == 0, 1, select(x < 0, 2 - tail, tail));
}

HWY_NOINLINE Floats log_gamma(Floats x) {
  // Below 1, the recurrence takes one step up. From 6, Stirling's series is accurate.
  const Floats size = abs(x), logarithm = log(select(size < 1, size + 1, size));
  const Floats zeros = (size - 1) * select(size < 1, size, size - 2);
  const Floats near =
      zeros * polynomial(logarithm, 0.577215731, -0.245254517, 0.0328346081, -0.000669470115,
                         9.34370619e-05, -5.04912387e-05, 1.21380197e-07);
  const Floats inverse = 1 / size;
  const Floats far =
      fma(size - 0.5, logarithm - 1,
          fma(inverse, polynomial(inverse * inverse, 1. / 12, -1. / 360), 0.4189385332046727));
  const Floats positive = select(size < 6, near, far);
  if (all_of(x >= 1)) return positive;
  const Floats sine = abs(sin(3.141592653589793 * (x - rint(x)))) * 0.3183098861837907;
  const Floats correction = log(select(x < 0, select(size < 1, sine, sine * size), at_most(x, 1)));
  return select(size == kInfinity, size, select(x < 0, -positive, positive) - correction);
}

/// Both fits are to the result over `y`, which is smooth in the logarithm of 1 - y * y.
HWY_NOINLINE Floats inverse_erf(Floats y) {
  const Floats w = -log((1 - y) * (1 + y));
  const Floats centre =
      polynomial(w - 2, 1.37721521, 0.249768163, -0.00196813988, -0.00169246503, 0.000215925717,
                 7.87219341e-06, -4.86393152e-06, 2.15595569e-07, 6.58160875e-08);
  const Floats tail = polynomial(sqrt(w) - 3, 2.8329768, 1.00167495, 0.00944568724, -0.00763724519,
                                 0.00568184915, -0.00359533437, 0.00150281388, -6.65084132e-05,
                                 -0.000328583675, 0.000126512143, 2.87726637e-06);
  return y * select(w < 4, centre, tail);
}

#include "rushlight/cpu/kernels/compound_formulas.inc"

}  // namespace
}  // namespace rushlight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
