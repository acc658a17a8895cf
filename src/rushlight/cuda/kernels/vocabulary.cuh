// The vocabulary of pointwise expressions, as cpu/kernels/lanes.inc has it for the CPU.
#pragma once

#define kInfinity __longlong_as_double(0x7ff0000000000000)
#define kNan __longlong_as_double(0x7ff8000000000000)

namespace series {
inline double log_gamma(double x) { return lgamma(x); }
#define RL_SERIES_FUNCTION inline
#include "rushlight/cpu/series.inc"
}  // namespace series

namespace vocabulary {

/// A float or a double. It keeps a literal such as 0.5 from widening a float's arithmetic.
template <class F>
struct Real {
  F value;

  Real() = default;
  template <class Number>
  Real(Number number) : value(static_cast<F>(number)) {}

  friend Real operator-(Real a) { return -a.value; }
#define RL_OPERATOR(Result, op) \
  friend Result operator op(Real a, Real b) { return a.value op b.value; }
#define RL_ARITHMETIC(op) \
  RL_OPERATOR(Real, op)   \
  Real& operator op##=(Real b) { return *this = *this op b; }
  // clang-format off
  RL_ARITHMETIC(+) RL_ARITHMETIC(-) RL_ARITHMETIC(*) RL_ARITHMETIC(/)
  RL_OPERATOR(bool, ==) RL_OPERATOR(bool, !=) RL_OPERATOR(bool, <) RL_OPERATOR(bool, <=)
  RL_OPERATOR(bool, >) RL_OPERATOR(bool, >=)
  // clang-format on
};

template <class T>
constexpr bool kIsFloat64 = kSame<T, Real<double>>;
template <class T>
constexpr bool kIsReal = kSame<T, Real<float>> || kIsFloat64<T>;

/// The type in which an expression sees an element.
template <class Element>
using Computed = Conditional<kIsFloat<Element>, Real<Element>, Element>;

/// The built-in type of an expression's value.
template <class T>
auto plain(T x) {
  if constexpr (kIsReal<T>) {
    return x.value;
  } else {
    return x;
  }
}

/// Keeps a parameter out of type deduction.
template <class T>
using Same = Conditional<true, T, void>;

// CUDA's library has each function as `name` for double, and `namef` for float.
#define RL_UNARY(name, library)                                            \
  inline Real<float> name(Real<float> x) { return ::library##f(x.value); } \
  inline Real<double> name(Real<double> x) { return ::library(x.value); }
#define RL_BINARY(name)                                                                       \
  template <class F>                                                                          \
  Real<F> name(Real<F> a, Same<Real<F>> b) {                                                  \
    return kSame<F, float> ? Real<F>(::name##f(a.value, b.value)) : ::name(a.value, b.value); \
  }

// clang-format off
RL_UNARY(ceil, ceil); RL_UNARY(cos, cos); RL_UNARY(erf, erf); RL_UNARY(erfc, erfc); RL_UNARY(exp, exp);
RL_UNARY(expm1, expm1); RL_UNARY(floor, floor); RL_UNARY(log, log); RL_UNARY(log1p, log1p);
RL_UNARY(rint, rint); RL_UNARY(sin, sin); RL_UNARY(sqrt, sqrt); RL_UNARY(tanh, tanh);
RL_UNARY(trunc, trunc); RL_UNARY(magnitude, fabs); RL_UNARY(exp2, exp2); RL_UNARY(log2, log2);
RL_UNARY(log10, log10); RL_UNARY(log_gamma, lgamma); RL_UNARY(logb, logb);
RL_BINARY(atan2); RL_BINARY(copysign); RL_BINARY(fmod); RL_BINARY(pow); RL_BINARY(hypot);
RL_BINARY(nextafter);
// clang-format on

template <class A, class B>
auto select(bool condition, A yes, B no) {
  return condition ? yes : no;
}

template <class T>
bool isnan(T x) {
  return x != x;
}

template <class T>
T abs(T x) {
  if constexpr (kIsReal<T>) {
    return magnitude(x);
  } else {
    return x < 0 ? -x : x;
  }
}

template <class T>
T fma(T a, Same<T> b, Same<T> c) {
  if constexpr (kSame<T, Real<float>>) {
    return ::fmaf(a.value, b.value, c.value);
  } else {
    return a * b + c;
  }
}

template <class T>
T at_least(T x, Same<T> bound) {
  return x < bound ? bound : x;
}

template <class T>
T at_most(T x, Same<T> bound) {
  return x > bound ? bound : x;
}

template <class F>
Real<F> normal_cdf(Real<F> x) {
  return 0.5 * erfc(-0.7071067811865476 * x);
}

template <class F>
bool sign_bit(Real<F> x) {
  return copysign(Real<F>(1), x) < 0;
}
inline bool all_of(bool condition) { return condition; }
inline bool sign_bit(int64_t x) { return x < 0; }

template <class F>
Real<F> binary_exponent(Real<F> x) {
  return x != 0 && abs(x) < kInfinity ? logb(x) + 1 : 0;
}

inline int64_t trunc_divide(int64_t a, int64_t b) { return b == 0 ? 0 : b == -1 ? -a : a / b; }
inline int64_t fmod(int64_t a, int64_t b) { return a - trunc_divide(a, b) * b; }

inline int64_t pow(int64_t base, int64_t exponent) {
  if (exponent < 0) return abs(base) != 1 ? 0 : exponent % 2 == 0 ? 1 : base;
  uint64_t result = 1;
  for (uint64_t power = base; exponent > 0; exponent >>= 1, power *= power) {
    if (exponent % 2 == 1) result *= power;
  }
  return result;
}

#include "rushlight/cpu/kernels/formulas.inc"
// After the formulas, which it uses.
#include "rushlight/cpu/kernels/compound_formulas.inc"

#define RL_SERIES(name)                    \
  template <class F>                       \
  Real<F> name(Real<F> a, Real<F> b) {     \
    return series::name(a.value, b.value); \
  }
// clang-format off
RL_SERIES(polygamma); RL_SERIES(lower_gamma); RL_SERIES(upper_gamma); RL_SERIES(poisson_count);
// clang-format on

}  // namespace vocabulary
