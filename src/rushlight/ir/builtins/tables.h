// The tables of builtins, and what they share.
#pragma once

#include "rushlight/ir/builtin.h"

namespace rushlight::ir {

std::span<const Builtin> number_builtins();
std::span<const Builtin> math_builtins();
std::span<const Builtin> string_builtins();
std::span<const Builtin> letter_builtins();
std::span<const Builtin> formatting_builtins();
std::span<const Builtin> container_builtins();
std::span<const Builtin> tensor_builtins();
std::span<const Builtin> value_builtins();

inline auto builtin_tables() {
  return std::array{number_builtins(), math_builtins(),       string_builtins(),
                    letter_builtins(), formatting_builtins(), container_builtins(),
                    tensor_builtins(), value_builtins()};
}

/// Python's order of numbers, strings, tuples and lists.
std::partial_ordering compare(const Datum& a, const Datum& b);

/// The place of the first item that equals `wanted`, or else the number of items.
size_t find_item(std::span<const Datum> items, const Datum& wanted);
/// Python's `max` or `min`, and `sorted`.
const Datum& extreme_item(std::span<const Datum> items, bool is_max);
std::vector<Datum> sorted_items(std::span<const Datum> items, bool descends);

/// Python's `int(real)`.
int64_t truncate(double real);

/// Python's `sum`, of numbers.
Datum sum_numbers(std::span<const Datum> numbers, Datum total);

/// An index that may count from the end. Past either end it raises, naming `what`.
size_t checked_index(int64_t index, size_t size, const char* what);

/// The places that a slice selects, from three operands that may each be None.
struct SlicePlaces {
  SlicePlaces(Operands arguments, size_t first, size_t size);
  size_t operator[](int64_t index) const { return start + index * step; }
  int64_t start, step, count;
};

/// `size * times`, or zero for a negative count. It refuses what no memory could hold.
size_t repeated_size(size_t size, int64_t times);

/// A tensor's text where there is no Python to give eager mode's.
std::string describe_plainly(const Tensor& tensor);

}  // namespace rushlight::ir
