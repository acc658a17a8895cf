// The vocabulary of pointwise expressions on integers, and what plain loops over floats need of it.
// kernels/floats-inl.h has the same names for vectors.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "rushlight/base/error.h"

namespace rushlight::cpu::scalar {

using std::abs, std::exp, std::log1p;

template <class T>
constexpr bool kIsFloat64 = std::is_same_v<T, double>;

inline constexpr double kInfinity = HUGE_VAL;
inline constexpr double kNan = NAN;

template <class A, class B>
std::common_type_t<A, B> select(bool condition, A yes, B no) {
  return condition ? yes : no;
}

template <class T>
bool isnan(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(x);
  return false;
}

template <class T>
T fma(T a, std::type_identity_t<T> b, std::type_identity_t<T> c) {
  return a * b + c;
}

template <class T>
T at_least(T x, std::type_identity_t<T> bound) {
  return x < bound ? bound : x;
}

template <class T>
T at_most(T x, std::type_identity_t<T> bound) {
  return x > bound ? bound : x;
}

inline bool sign_bit(int64_t x) { return x < 0; }

// Integer arithmetic. The hardware traps on a zero divisor, and on the lowest value over -1.

inline int64_t trunc_divide(int64_t a, int64_t b) {
  RL_CHECK(b != 0, "ZeroDivisionError: integer division or remainder by zero");
  return b == -1 ? -a : a / b;
}

inline int64_t fmod(int64_t a, int64_t b) { return a - trunc_divide(a, b) * b; }

inline int64_t pow(int64_t base, int64_t exponent) {
  if (exponent < 0) return abs(base) != 1 ? 0 : exponent % 2 == 0 ? 1 : base;
  int64_t result = 1;
  for (; exponent > 0; exponent >>= 1, base *= base) {
    if (exponent % 2 == 1) result *= base;
  }
  return result;
}

#include "rushlight/cpu/kernels/formulas.inc"
// After the formulas, which it uses.
#include "rushlight/cpu/kernels/compound_formulas.inc"

}  // namespace rushlight::cpu::scalar
