// Python's `math` module.

#include <cmath>
#include <numbers>
#include <numeric>

#include "rushlight/ir/builtins/tables.h"

namespace rushlight::ir {
namespace {

/// Python raises where C gives a NaN or an infinity for ordinary arguments.
Datum checked(double result, Operands a, bool may_overflow) {
  bool any_nan = false, all_finite = true;
  for (size_t i = 0; i < a.size(); ++i) {
    any_nan |= std::isnan(a[i].to_float());
    all_finite &= std::isfinite(a[i].to_float());
  }
  RL_CHECK_AS(Overflow, !(std::isinf(result) && all_finite && may_overflow), "math range error");
  RL_CHECK_AS(Value, std::isnan(result) ? any_nan : !std::isinf(result) || !all_finite,
              "math domain error");
  return result;
}

template <double (*kFunction)(double), bool kMayOverflow = false>
constexpr Builtin unary(const char* name) {
  return {name, "(number) -> float",
          [](Operands a) { return checked(kFunction(a[0].to_float()), a, kMayOverflow); },
          Builtin::kMayRaise};
}

template <double (*kFunction)(double, double)>
constexpr Builtin binary(const char* name) {
  return {name, "(number, number) -> float",
          [](Operands a) {
            return checked(kFunction(a[0].to_float(), a[1].to_float()), a, a[0].to_float() != 0);
          },
          Builtin::kMayRaise};
}

template <double (*kFunction)(double)>
constexpr Builtin rounding(const char* name) {
  return {name, "(number) -> int",
          [](Operands a) {
            return Datum(a[0].is_integer() ? a[0].to_int() : truncate(kFunction(a[0].to_float())));
          },
          Builtin::kMayRaise};
}

Datum logarithm(Operands a) {
  const auto log_of = [&](size_t i) {
    RL_CHECK_AS(Value, !(a[i].to_float() <= 0), "math domain error");
    return std::log(a[i].to_float());
  };
  if (a.size() == 1) return log_of(0);
  RL_CHECK_AS(ZeroDivision, log_of(1) != 0, "float division by zero");
  return log_of(0) / log_of(1);
}

Datum factorial(Operands a) {
  RL_CHECK_AS(Value, a[0].to_int() >= 0, "factorial() not defined for negative values");
  RL_CHECK_AS(Overflow, a[0].to_int() <= 20, "factorial({}) is too large for 64 bits", a[0]);
  int64_t product = 1;
  for (int64_t factor = 2; factor <= a[0].to_int(); ++factor) product *= factor;
  return product;
}

Datum greatest_divisor(Operands a) {
  const auto magnitude = [&](size_t i) {
    return a[i].to_int() < 0 ? -uint64_t(a[i].to_int()) : a[i].to_int();
  };
  const uint64_t divisor = std::gcd(magnitude(0), magnitude(1));
  RL_CHECK_AS(Overflow, divisor <= INT64_MAX, "the divisor is too large for 64 bits");
  return static_cast<int64_t>(divisor);
}

Datum product(Operands a) {
  const Builtin& multiply = *find_builtins("number.mul")[0];
  constexpr uint32_t kBoth[] = {0, 1};
  Datum factors[2] = {1};
  for (const Datum& item : a[0].items()) {
    factors[1] = item;
    factors[0] = multiply.run({factors, kBoth});
  }
  return factors[0];
}

Datum fraction_and_whole(Operands a) {
  double whole = 0;
  const double fraction = std::modf(a[0].to_float(), &whole);
  return Datum::tuple({fraction, whole});
}

Datum mantissa_and_exponent(Operands a) {
  int exponent = 0;
  const double mantissa = std::frexp(a[0].to_float(), &exponent);
  return Datum::tuple({mantissa, std::isfinite(mantissa) ? exponent : 0});
}

double scaled_by_power(double value, double exponent) {
  return std::ldexp(value, static_cast<int>(std::clamp(exponent, -1e4, 1e4)));
}

double to_degrees(double angle) { return angle * (180 / std::numbers::pi); }
double to_radians(double angle) { return angle * (std::numbers::pi / 180); }

// clang-format off
constexpr Builtin kTable[] = {
    unary<std::sqrt>("math.sqrt"), unary<std::exp, true>("math.exp"), unary<std::expm1, true>("math.expm1"),
    unary<std::log2>("math.log2"), unary<std::log10>("math.log10"), unary<std::log1p>("math.log1p"),
    unary<std::sin>("math.sin"), unary<std::cos>("math.cos"), unary<std::tan>("math.tan"),
    unary<std::asin>("math.asin"), unary<std::acos>("math.acos"), unary<std::atan>("math.atan"),
    unary<std::sinh, true>("math.sinh"), unary<std::cosh, true>("math.cosh"), unary<std::tanh>("math.tanh"),
    unary<std::asinh>("math.asinh"), unary<std::acosh>("math.acosh"), unary<std::atanh>("math.atanh"),
    unary<std::erf>("math.erf"), unary<std::erfc>("math.erfc"), unary<std::fabs>("math.fabs"),
    unary<std::tgamma>("math.gamma"), unary<std::lgamma>("math.lgamma"),
    unary<to_degrees>("math.degrees"), unary<to_radians>("math.radians"),
    binary<std::pow>("math.pow"), binary<std::atan2>("math.atan2"), binary<std::hypot>("math.hypot"),
    binary<std::fmod>("math.fmod"), binary<std::remainder>("math.remainder"), binary<std::copysign>("math.copysign"),
    rounding<std::floor>("math.floor"), rounding<std::ceil>("math.ceil"), rounding<std::trunc>("math.trunc"),
    {"math.log", "(number) -> float; (number, number) -> float", logarithm, Builtin::kMayRaise},
    {"math.isnan", "(number) -> bool", [](Operands a) { return Datum(std::isnan(a[0].to_float())); }},
    {"math.isinf", "(number) -> bool", [](Operands a) { return Datum(std::isinf(a[0].to_float())); }},
    {"math.isfinite", "(number) -> bool", [](Operands a) { return Datum(std::isfinite(a[0].to_float())); }},
    {"math.modf", "(number) -> tuple[float, float]", fraction_and_whole},
    {"math.frexp", "(number) -> tuple[float, int]", mantissa_and_exponent},
    {"math.ldexp", "(number, int) -> float", binary<scaled_by_power>("").run, Builtin::kMayRaise},
    {"math.gcd", "(int, int) -> int", greatest_divisor},
    {"math.factorial", "(int) -> int", factorial, Builtin::kMayRaise},
    {"math.prod", "(seq[int]) -> int; (seq[number]) -> number", product},
};
// clang-format on

}  // namespace

std::span<const Builtin> math_builtins() { return kTable; }

}  // namespace rushlight::ir
