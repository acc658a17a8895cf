// The vocabulary of pointwise expressions, on a vector of doubles. Each function is right for every
// input, to a few units in the last place. The polynomials with uneven coefficients are Chebyshev
// fits, and the others are Taylor series.

#if defined(RUSHLIGHT_DOUBLES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RUSHLIGHT_DOUBLES_INL_H
#undef RUSHLIGHT_DOUBLES_INL_H
#else
#define RUSHLIGHT_DOUBLES_INL_H
#endif

#include "rushlight/cpu/kernels/simd-inl.h"
#include "rushlight/cpu/series.h"

HWY_BEFORE_NAMESPACE();
namespace rushlight::cpu::HWY_NAMESPACE::float64 {
namespace {

using Lane = double;
// clang-format off
#include "rushlight/cpu/kernels/lanes.inc"
#include "rushlight/cpu/kernels/formulas.inc"
#include "rushlight/cpu/kernels/lane_functions.inc"
// clang-format on

#define RL_FROM_C_LIBRARY(name)                                                      \
  HWY_INLINE Floats name(Floats x) {                                                 \
    return lane_by_lane(x, x, [](double a, double) { return __builtin_##name(a); }); \
  }
#define RL_BINARY_FROM_C_LIBRARY(name)                                                    \
  HWY_INLINE Floats name(Floats x, Floats y) {                                            \
    return lane_by_lane(x, y, [](double a, double b) { return __builtin_##name(a, b); }); \
  }

RL_BINARY_FROM_C_LIBRARY(hypot)

HWY_INLINE Floats log_gamma(Floats x) {
  return lane_by_lane(x, x, [](double a, double) { return scalar::log_gamma(a); });
}

#if HWY_NATIVE_FMA
#include "rushlight/cpu/kernels/double_functions.inc"
#else
// Those functions recover rounding errors with fused multiply-adds.
// clang-format off
RL_FROM_C_LIBRARY(cos) RL_FROM_C_LIBRARY(erf) RL_FROM_C_LIBRARY(erfc) RL_FROM_C_LIBRARY(exp)
RL_FROM_C_LIBRARY(exp2) RL_FROM_C_LIBRARY(expm1) RL_FROM_C_LIBRARY(log) RL_FROM_C_LIBRARY(log10)
RL_FROM_C_LIBRARY(log1p) RL_FROM_C_LIBRARY(log2) RL_FROM_C_LIBRARY(logb) RL_FROM_C_LIBRARY(sin)
RL_FROM_C_LIBRARY(tanh) RL_BINARY_FROM_C_LIBRARY(atan2) RL_BINARY_FROM_C_LIBRARY(pow)
// clang-format on
#endif

#undef RL_FROM_C_LIBRARY
#undef RL_BINARY_FROM_C_LIBRARY

HWY_INLINE Floats normal_cdf(Floats x) { return 0.5 * erfc(-0.7071067811865476 * x); }

/// The exponent that `frexp` gives.
HWY_INLINE Floats binary_exponent(Floats x) {
  return select(x != 0 && abs(x) < kInfinity, logb(abs(x)) + 1, 0);
}

#include "rushlight/cpu/kernels/compound_formulas.inc"

}  // namespace
}  // namespace rushlight::cpu::HWY_NAMESPACE::float64
HWY_AFTER_NAMESPACE();

#endif
