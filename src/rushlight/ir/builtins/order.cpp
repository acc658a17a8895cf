// Python's order of values, and the searches through many of them.

#include "rushlight/ir/builtins/tables.h"

namespace rushlight::ir {
namespace {

bool are(Datum::Tag tag, const Datum& a, const Datum& b) { return a.is(tag) && b.is(tag); }

[[gnu::always_inline]] inline bool is_before(const Datum& a, const Datum& b) {
  if (are(Datum::Tag::Int, a, b)) return a.to_int() < b.to_int();
  return are(Datum::Tag::Float, a, b) ? a.to_float() < b.to_float() : std::is_lt(compare(a, b));
}

}  // namespace

std::partial_ordering compare(const Datum& a, const Datum& b) {
  if (a.is_tensor()) return compare(a.tensor().item(), b);
  if (b.is_tensor()) return compare(a, b.tensor().item());
  if (a.is_number() && b.is_number()) return compare_numbers(a, b);
  RL_CHECK_AS(Type, a.tag() == b.tag() && (a.has_items() || a.is(Datum::Tag::Str)),
              "{} and {} have no order", type_of(a), type_of(b));
  if (!a.has_items()) return a.str() <=> b.str();
  const NestingGuard nested;
  const auto [x, y] = std::ranges::mismatch(a.items(), b.items(), same_or_equal);
  if (x != a.items().end() && y != b.items().end()) return compare(*x, *y);
  return a.items().size() <=> b.items().size();
}

size_t find_item(std::span<const Datum> items, const Datum& wanted) {
  const auto is_wanted = [&](const Datum& item) {
    return are(Datum::Tag::Int, item, wanted) ? item.to_int() == wanted.to_int()
                                              : same_or_equal(item, wanted);
  };
  size_t place = 0;
  while (place < items.size() && !is_wanted(items[place])) ++place;
  return place;
}

const Datum& extreme_item(std::span<const Datum> items, bool is_max) {
  RL_CHECK_AS(Value, !items.empty(), "{}() arg is an empty sequence", is_max ? "max" : "min");
  const Datum* best = items.data();
  for (const Datum& item : items.subspan(1)) {
    if (is_before(is_max ? *best : item, is_max ? item : *best)) best = &item;
  }
  return *best;
}

// A merge sort stays in bounds even where NaNs leave the items without an order.
std::vector<Datum> sorted_items(std::span<const Datum> items, bool descends) {
  const size_t count = items.size();
  std::vector<const Datum*> order(count), left;
  for (size_t i = 0; i < count; ++i) order[i] = &items[i];
  const auto goes_first = [&](const Datum* a, const Datum* b) {
    return is_before(descends ? *b : *a, descends ? *a : *b);
  };
  for (size_t run = 1; run < count; run *= 2) {
    for (size_t start = 0; start + run < count; start += 2 * run) {
      size_t right = start + run;
      if (!goes_first(order[right], order[right - 1])) continue;
      left.assign(&order[start], &order[right]);
      const size_t end = std::min(right + run, count);
      for (size_t taken = 0, place = start; taken < run; ++place) {
        const bool takes_right = right < end && goes_first(order[right], left[taken]);
        order[place] = takes_right ? order[right++] : left[taken++];
      }
    }
  }
  std::vector<Datum> sorted(count);
  for (size_t i = 0; i < count; ++i) sorted[i] = *order[i];
  return sorted;
}

}  // namespace rushlight::ir
