// The part of the pointwise vocabulary that is computed one float64 at a time. See series.inc.
#pragma once

namespace rushlight::cpu::scalar {

/// As `lgamma`, which writes to a global variable.
double log_gamma(double x);

double polygamma(double x, double order);
double lower_gamma(double a, double x);
double upper_gamma(double a, double x);
/// With fewer terms, which are enough for float32.
double short_lower_gamma(double a, double x);
double short_upper_gamma(double a, double x);
double poisson_count(double rate, double unit);

}  // namespace rushlight::cpu::scalar
