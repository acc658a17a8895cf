// The vocabulary of pointwise expressions, on a vector of floats. doubles-inl.h has the same names
// for float64. Highway's own functions are silently wrong outside their ranges; these are right
// for every input, NaN and infinities included.

#if defined(RUSHLIGHT_FLOATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_FLOATS_INL_H
#undef RUSHLIGHT_FLOATS_INL_H
#else
#define RUSHLIGHT_FLOATS_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include "rushlight/cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rushlight::cpu::HWY_NAMESPACE {

using Lane = float;
#include "rushlight/cpu/kernels/lanes.inc"

/// The first `count` lanes, and `filler` in the others.
HWY_INLINE Floats first_lanes(Floats x, int64_t count, Floats filler = 0) {
  return count >= kLanes<float> ? x : select({hn::FirstN(Tag<float>(), count)}, x, filler);
}

/// In every lane.
HWY_INLINE Floats sum_of_lanes(Floats x) { return hn::SumOfLanes(Tag<float>(), x.v); }

HWY_INLINE Floats polynomial(Floats /*x*/, double constant) { return constant; }

/// The coefficients start with the constant term.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, double constant, Rest... rest) {
  return fma(polynomial(x, rest...), x, constant);
}

/// Adding this rounds a small number to an integer, and leaves that in the low bits.
inline constexpr double kRoundingShift = 0x1.8p23;

/// `mantissa` times 2 to the power `shifted - kRoundingShift`.
HWY_INLINE Floats scaled(Floats mantissa, Floats shifted) {
#if HWY_TARGET == HWY_AVX3
  return Vec<float>{_mm512_scalef_ps(mantissa.v.raw, (shifted - kRoundingShift).v.raw)};
#else
  // Two factors, so that results near overflow and subnormal ones come out right.
  const Tag<int32_t> ints;
  const auto exponent = hn::Sub(hn::BitCast(ints, shifted.v), hn::Set(ints, 0x4b400000 - 254));
  const auto half = hn::ShiftRight<1>(exponent);
  return mantissa * hn::BitCast(Tag<float>(), hn::ShiftLeft<23>(half)) *
         hn::BitCast(Tag<float>(), hn::ShiftLeft<23>(hn::Sub(exponent, half)));
#endif
}

/// exp(rest) for |rest| <= ln(2) / 2, `scaled`.
HWY_INLINE Floats scaled_exp(Floats rest, Floats shifted) {
  return scaled(polynomial(rest, 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040),
                shifted);
}

HWY_INLINE Floats exp(Floats x) {
  x = at_most(at_least(x, -104), 89);
  const Floats shifted = fma(x, 1.4426950408889634, kRoundingShift);
  const Floats power = shifted - kRoundingShift;
  return scaled_exp(fma(power, 2.1219444005469057e-4, fma(power, -0.693359375, x)), shifted);
}

HWY_INLINE Floats log(Floats x) {
  const Floats special = select(x == 0, -kInfinity, select(x < 0, kNan, x));
  return select(x > 0 && x < kInfinity, hn::Log(Tag<float>(), x.v), special);
}

HWY_INLINE Floats log1p(Floats x) {
  // The quotient cancels the rounding error of 1 + x.
  const Floats sum = x + 1;
  return select(sum == 1 || x == kInfinity, x, log(sum) * (x / (sum - 1)));
}

HWY_INLINE Floats expm1(Floats x) {
  const Floats series =
      x * polynomial(x, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320);
  return select(abs(x) < 0.5, series, exp(x) - 1);
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats grown = expm1(2 * at_most(abs(x), 10));
  return copysign(grown / (grown + 2), x);
}

/// The normal distribution's mass beyond |x|, to an absolute error of 1e-7. Both polynomials are
/// minimax fits: to the mass's logarithm, and to a power of two.
HWY_INLINE Floats normal_tail(Floats x) {
  const Floats power =
      at_least(polynomial(abs(x), -1, -1.15110785, -0.45917775, -0.0526082568, 0.00724945623,
                          -0.000294948451, -0.000115254597, 2.34504907e-05, -1.43237947e-06),
               -160);
  const Floats shifted = power + kRoundingShift, rest = power - (shifted - kRoundingShift);
  return scaled(
      polynomial(rest, 1, 0.693146977, 0.240222419, 0.0555073387, 0.00967152358, 0.00132647176),
      shifted);
}

HWY_INLINE Floats erf(Floats x) {
  const Floats series = 1.1283791670955126 * x *
                        polynomial(x * x, 1, -1. / 3, 1. / 10, -1. / 42, 1. / 216, -1. / 1320,
                                   1. / 9360, -1. / 75600);
  return select(abs(x) < 0.75, series, copysign(1 - 2 * normal_tail(x * 1.4142135623730951), x));
}

/// As kRoundingShift, and the low bits are a float's exponent.
inline constexpr double kExponentShift = kRoundingShift + 127;

/// `addend` plus 2 to the power `rest + shifted - kExponentShift`, for |rest| <= 1/2, to a relative
/// error of 2e-7. The whole part must be from -127, which gives zero, to 128, which gives infinity.
HWY_INLINE Floats add_power_of_two(Floats addend, Floats rest, Floats shifted) {
  const auto power = hn::ShiftLeft<23>(hn::BitCast(Tag<int32_t>(), shifted.v));
  return fma(
      polynomial(rest, 1, 0.693147004, 0.240222424, 0.0555073358, 0.00967151299, 0.00132647273),
      hn::BitCast(Tag<float>(), power), addend);
}

/// To an absolute error of 1e-7. The polynomial is a fit to the tail's logarithm, and reaches -127
/// at the bound.
HWY_INLINE Floats normal_cdf(Floats x) {
  const Floats exponent =
      polynomial(at_most(abs(x), 10.317), -1, -1.15110798, -0.459180687, -0.0525850111,
                 0.00719628841, -0.000240916085, -0.00014245648, 3.00662549e-05, -2.05025446e-06);
  const Floats shifted = exponent + kExponentShift;
  const Floats tail = add_power_of_two(0, exponent - (shifted - kExponentShift), shifted);
  return select(x < 0, tail, 1 - tail);
}

/// In two thirds of the general formula's time. Far below zero, the relative error grows to 1e-6.
HWY_INLINE Floats silu(Floats x) {
  constexpr double kMinusLog2E = -1.4426950408889634;
  const Floats bounded = at_most(at_least(x, -89), 87);
  const Floats shifted = fma(bounded, kMinusLog2E, kExponentShift);
  return x / add_power_of_two(1, fma(bounded, kMinusLog2E, kExponentShift - shifted), shifted);
}

#include "rushlight/cpu/kernels/formulas.inc"

}  // namespace rushlight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
