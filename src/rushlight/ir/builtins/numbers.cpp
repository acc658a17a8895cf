// Python's arithmetic. An int has 64 bits here, and raises where Python's would grow.

#include <cmath>

#include "rushlight/base/parse_number.h"
#include "rushlight/ir/builtins/tables.h"

namespace rushlight::ir {
namespace {

bool are_integers(Operands a) { return a[0].is_integer() && a[1].is_integer(); }

void check_overflow(bool overflowed) {
  RL_CHECK_AS(Overflow, !overflowed, "an int is too large for the 64 bits that it has in a script");
}

inline Datum plus(const Datum& a, const Datum& b) {
  if (!a.is_integer() || !b.is_integer()) return a.to_float() + b.to_float();
  int64_t sum = 0;
  return check_overflow(__builtin_add_overflow(a.to_int(), b.to_int(), &sum)), sum;
}

int64_t times(int64_t a, int64_t b) {
  int64_t product = 0;
  return check_overflow(__builtin_mul_overflow(a, b, &product)), product;
}

int64_t minus(int64_t a, int64_t b) {
  int64_t difference = 0;
  return check_overflow(__builtin_sub_overflow(a, b, &difference)), difference;
}

struct Division {
  Datum quotient, remainder;
};

/// The quotient is rounded down, and the remainder has the divisor's sign.
Division divide(Operands a) {
  if (are_integers(a)) {
    const int64_t x = a[0].to_int(), y = a[1].to_int();
    RL_CHECK_AS(ZeroDivision, y != 0, "integer division or modulo by zero");
    if (y == -1) return {minus(0, x), 0};
    const bool rounds_up = x % y != 0 && (x % y < 0) != (y < 0);
    return {x / y - (rounds_up ? 1 : 0), x % y + (rounds_up ? y : 0)};
  }
  const double x = a[0].to_float(), y = a[1].to_float();
  RL_CHECK_AS(ZeroDivision, y != 0, "float division or modulo by zero");
  double remainder = std::fmod(x, y), quotient = (x - remainder) / y;
  if (remainder != 0 && (remainder < 0) != (y < 0)) remainder += y, quotient -= 1;
  // The quotient is a whole number, but for the rounding of the division.
  const double whole = std::floor(quotient);
  return {quotient == 0 ? std::copysign(0.0, x / y) : whole + (quotient - whole > 0.5 ? 1 : 0),
          remainder == 0 ? std::copysign(0.0, y) : remainder};
}

Datum true_divide(Operands a) {
  RL_CHECK_AS(ZeroDivision, a[1].to_float() != 0, "{}division by zero",
              are_integers(a) ? "" : "float ");
  const double x = a[0].to_float(), y = a[1].to_float();
  if (!are_integers(a) || std::max(std::abs(x), std::abs(y)) < 0x1p53) return x / y;
  return static_cast<double>(static_cast<long double>(a[0].to_int()) / a[1].to_int());
}

Datum power(Operands a) {
  const double x = a[0].to_float(), y = a[1].to_float();
  RL_CHECK_AS(ZeroDivision, x != 0 || !(y < 0) || std::isinf(y),
              "0.0 cannot be raised to a negative power");
  if (!are_integers(a)) {
    const double result = std::pow(x, y);
    if (!std::isfinite(x) || !std::isfinite(y)) return result;
    RL_CHECK_AS(Value, !std::isnan(result), "a negative number to a fractional power is complex");
    RL_CHECK_AS(Overflow, !std::isinf(result), "numerical result out of range");
    return result;
  }
  RL_CHECK_AS(Value, y >= 0, "an int to a negative power is no int: make the base a float");
  int64_t result = 1, base = a[0].to_int();
  for (int64_t exponent = a[1].to_int(); exponent > 0; exponent /= 2) {
    if (exponent % 2 != 0) result = times(result, base);
    if (exponent > 1) base = times(base, base);
  }
  return result;
}

int shift_of(const Datum& count) {
  RL_CHECK_AS(Value, count.to_int() >= 0, "negative shift count");
  return static_cast<int>(std::min<int64_t>(count.to_int(), 64));
}

Datum shift_left(Operands a) {
  const __int128 shifted = a[0].to_int() * (__int128{1} << shift_of(a[1]));
  return check_overflow(shifted != static_cast<int64_t>(shifted)), static_cast<int64_t>(shifted);
}

/// Of two bools it is a bool.
Datum bits(Operands a, int64_t result) {
  return a[0].is(Datum::Tag::Bool) && a[1].is(Datum::Tag::Bool) ? Datum(result != 0)
                                                                : Datum(result);
}

Datum round_number(Operands a) {
  if (a.size() == 1)
    return a[0].is_integer() ? a[0].to_int() : truncate(std::nearbyint(a[0].to_float()));
  const int64_t digits = std::clamp<int64_t>(a[1].to_int(), -400, 400);
  if (digits >= 0 && a[0].is_integer()) return a[0].to_int();
  if (digits < 0) {
    const long double unit = std::pow(10.0L, -digits);
    if (!a[0].is_integer())
      return static_cast<double>(std::nearbyint(a[0].to_float() / unit) * unit);
    const long double rounded = std::nearbyint(a[0].to_int() / unit) * unit;
    return check_overflow(std::abs(rounded) >= 0x1p63L), static_cast<int64_t>(rounded);
  }
  // Through decimal text, which rounds the exact value.
  const std::string text = format("{:.{}f}", a[0].to_float(), digits);
  double result = 0;
  parse_number(text, result);
  return result;
}

Datum range_length(Operands a) {
  const __int128 start = a[0].to_int(), stop = a[1].to_int(), step = a[2].to_int();
  RL_CHECK_AS(Value, step != 0, "range() arg 3 must not be zero");
  const __int128 length = (stop - start + step - (step > 0 ? 1 : -1)) / step;
  return static_cast<int64_t>(std::clamp<__int128>(length, 0, INT64_MAX));
}

constexpr const char* kArithmetic =
    "(bool | int, bool | int) -> int; (float, number) -> float; (number, float) -> float; "
    "(number, number) -> number";
constexpr const char* kSign = "(bool | int) -> int; (float) -> float; (number) -> number";
constexpr const char* kBits =
    "(bool, bool) -> bool; (int, bool | int) -> int; (bool, int) -> int; (number, number) -> bool "
    "| int";
constexpr const char* kShift = "(bool | int, bool | int) -> int";
constexpr const char* kComparison = "(number, number) -> bool";
constexpr uint8_t kMayRaise = Builtin::kMayRaise;

std::partial_ordering order(Operands a) {
  return are_integers(a) ? a[0].to_int() <=> a[1].to_int() : compare_numbers(a[0], a[1]);
}

// clang-format off
constexpr Builtin kTable[] = {
    {"number.add", kArithmetic, [](Operands a) { return plus(a[0], a[1]); }},
    {"number.sub", kArithmetic, [](Operands a) { return are_integers(a) ? Datum(minus(a[0].to_int(), a[1].to_int())) : Datum(a[0].to_float() - a[1].to_float()); }},
    {"number.mul", kArithmetic, [](Operands a) { return are_integers(a) ? Datum(times(a[0].to_int(), a[1].to_int())) : Datum(a[0].to_float() * a[1].to_float()); }},
    {"number.truediv", "(number, number) -> float", true_divide, kMayRaise},
    {"number.floordiv", kArithmetic, [](Operands a) { return divide(a).quotient; }, kMayRaise},
    {"number.mod", kArithmetic, [](Operands a) { return divide(a).remainder; }, kMayRaise},
    {"number.divmod", "(bool | int, bool | int) -> tuple[int, int]; (float, number) -> tuple[float, float]; (number, float) -> tuple[float, float]",
     [](Operands a) { const Division both = divide(a); return Datum::tuple({both.quotient, both.remainder}); }, kMayRaise},
    {"number.pow", kArithmetic, power, kMayRaise},
    {"number.neg", kSign, [](Operands a) { return a[0].is_integer() ? Datum(minus(0, a[0].to_int())) : Datum(-a[0].to_float()); }},
    {"number.pos", kSign, [](Operands a) { return a[0].is_integer() ? Datum(a[0].to_int()) : a[0]; }},
    {"number.abs", kSign, [](Operands a) { return a[0].is_integer() ? Datum(times(a[0].to_int(), a[0].to_int() < 0 ? -1 : 1)) : Datum(std::abs(a[0].to_float())); }},
    {"number.invert", "(bool | int) -> int", [](Operands a) { return Datum(~a[0].to_int()); }},
    {"number.and_", kBits, [](Operands a) { return bits(a, a[0].to_int() & a[1].to_int()); }},
    {"number.or_", kBits, [](Operands a) { return bits(a, a[0].to_int() | a[1].to_int()); }},
    {"number.xor", kBits, [](Operands a) { return bits(a, a[0].to_int() ^ a[1].to_int()); }},
    {"number.lshift", kShift, shift_left, kMayRaise},
    {"number.rshift", kShift, [](Operands a) { return Datum(a[0].to_int() >> std::min(shift_of(a[1]), 63)); }, kMayRaise},
    {"number.eq", kComparison, [](Operands a) { return Datum(std::is_eq(order(a))); }},
    {"number.ne", kComparison, [](Operands a) { return Datum(std::is_neq(order(a))); }},
    {"number.lt", kComparison, [](Operands a) { return Datum(std::is_lt(order(a))); }},
    {"number.le", kComparison, [](Operands a) { return Datum(std::is_lteq(order(a))); }},
    {"number.gt", kComparison, [](Operands a) { return Datum(std::is_gt(order(a))); }},
    {"number.ge", kComparison, [](Operands a) { return Datum(std::is_gteq(order(a))); }},
    {"number.int", "(number) -> int", [](Operands a) { return Datum(a[0].is_integer() ? a[0].to_int() : truncate(a[0].to_float())); }, kMayRaise},
    {"number.index", "(number) -> int", [](Operands a) { return Datum(a[0].to_int()); }, kMayRaise},
    {"number.float", "(number) -> float", [](Operands a) { return Datum(a[0].to_float()); }},
    {"number.round", "(number) -> int; (bool | int, int) -> int; (float, int) -> float; (number, int) -> number", round_number, kMayRaise},
    {"float.is_integer", "(float) -> bool", [](Operands a) { return Datum(std::fmod(a[0].to_float(), 1) == 0); }},
    // Of start, stop and step.
    {"range.length", "(int, int, int) -> int", range_length, kMayRaise},
};
// clang-format on

}  // namespace

Datum sum_numbers(std::span<const Datum> numbers, Datum total) {
  for (const Datum& number : numbers) total = plus(total, number);
  return total;
}

int64_t truncate(double real) {
  RL_CHECK_AS(Value, !std::isnan(real), "cannot convert float NaN to integer");
  RL_CHECK_AS(Overflow, !std::isinf(real), "cannot convert float infinity to integer");
  check_overflow(real < -0x1p63 || real >= 0x1p63);
  return static_cast<int64_t>(real);
}

std::span<const Builtin> number_builtins() { return kTable; }

}  // namespace rushlight::ir
