#include "rushlight/cpu/series.h"

#include "rushlight/cpu/scalar_math.h"

namespace rushlight::cpu::scalar {

double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

#define RL_SERIES_FUNCTION
#include "rushlight/cpu/series.inc"

namespace {

/// The terms fall more slowly as `a` grows, so that those left out add up to more.
double float32_tolerance(double a) { return a < 100 ? 2e-9 : 1e-12; }

}  // namespace

double short_lower_gamma(double a, double x) {
  return incomplete_gamma(a, x, false, float32_tolerance(a));
}

double short_upper_gamma(double a, double x) {
  // For a small `a`, the result may be a small difference from the lower function's 1.
  return a < 0.1 ? upper_gamma(a, x) : incomplete_gamma(a, x, true, float32_tolerance(a));
}

}  // namespace rushlight::cpu::scalar
