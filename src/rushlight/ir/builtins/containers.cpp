// Tuples, lists and dicts. The family `seq` reads either of the first two.

#include "rushlight/base/memory_budget.h"
#include "rushlight/ir/builtins/tables.h"

namespace rushlight::ir {
namespace {

using Items = std::vector<Datum>;

Items copy_items(std::span<const Datum> source) {
  Items items;
  append_items(items, source);
  return items;
}

Items copy_of(const Datum& sequence) { return copy_items(sequence.items()); }

/// A list if `model` is one, and a tuple if not.
Datum like(const Datum& model, Items items) {
  return model.is(Datum::Tag::List) ? Datum::list(std::move(items))
                                    : Datum::tuple(std::move(items));
}

int64_t index_of(Operands a) {
  const size_t place = find_item(a[0].items(), a[1]);
  RL_CHECK_AS(Value, place < a[0].items().size(), "{} is not in the sequence", to_repr(a[1]));
  return static_cast<int64_t>(place);
}

Datum slice(Operands a) {
  const std::span<const Datum> whole = a[0].items();
  const SlicePlaces places(a, 1, whole.size());
  if (places.step == 1) return like(a[0], copy_items(whole.subspan(places.start, places.count)));
  Items items(places.count);
  for (int64_t i = 0; i < places.count; ++i) items[i] = whole[places[i]];
  return like(a[0], std::move(items));
}

/// `list[start:stop:step] = items`, or `del` without them.
Datum replace_slice(Operands a) {
  Items& list = a[0].list();
  const SlicePlaces places(a, 1, list.size());
  const Items items = a.size() > 4 ? copy_of(a[4]) : Items();
  if (places.step == 1) {
    const auto start = list.begin() + places.start;
    list.insert(list.erase(start, start + places.count), items.begin(), items.end());
  } else if (a.size() > 4) {
    RL_CHECK_AS(Value, std::ssize(items) == places.count,
                "attempt to assign sequence of size {} to extended slice of size {}", items.size(),
                places.count);
    for (int64_t i = 0; i < places.count; ++i) list[places[i]] = items[i];
  } else {
    std::vector<bool> dropped(list.size());
    for (int64_t i = 0; i < places.count; ++i) dropped[places[i]] = true;
    std::erase_if(list, [&](const Datum& item) { return dropped[&item - list.data()]; });
  }
  return {};
}

Items joined(const Datum& first, const Datum& second) {
  Items items;
  items.reserve(first.items().size() + second.items().size());
  for (const Datum* part : {&first, &second}) append_items(items, part->items());
  return items;
}

Datum extend(Operands a) {
  const Datum more = a[0].is_same(a[1]) ? Datum::list(copy_of(a[1])) : a[1];
  append_items(a[0].list(), more.items());
  return {};
}

Items repeated(const Datum& sequence, int64_t times) {
  const std::span<const Datum> once = sequence.items();
  const size_t size = repeated_size(once.size(), times);
  Items items;
  items.reserve(size);
  while (items.size() < size) append_items(items, once);
  return items;
}

Datum repeat(Operands a) {
  const size_t which = a[0].has_items() ? 0 : 1;
  return like(a[which], repeated(a[which], a[1 - which].to_int()));
}

Items sorted(Operands a) { return sorted_items(a[0].items(), a.size() > 1 && a[1].to_bool()); }

/// `min` and `max`: of one sequence, or of the arguments.
template <bool kIsMax>
Datum extreme(Operands a) {
  if (a.size() == 1) return extreme_item(a[0].items(), kIsMax);
  SmallVector<Datum, 4> items;
  for (size_t i = 0; i < a.size(); ++i) items.push_back(a[i]);
  return extreme_item({items.data(), items.size()}, kIsMax);
}

Datum pop(Operands a) {
  Items& list = a[0].list();
  RL_CHECK_AS(Index, !list.empty(), "pop from empty list");
  const auto place =
      list.begin() + checked_index(a.size() > 1 ? a[1].to_int() : -1, list.size(), "pop");
  Datum item = std::move(*place);
  list.erase(place);
  return item;
}

Datum insert(Operands a) {
  Items& list = a[0].list();
  const int64_t size = std::ssize(list), index = std::clamp(a[1].to_int(), -size, size);
  list.insert(list.begin() + (index < 0 ? index + size : index), a[2]);
  return {};
}

/// With a third operand, that is the default.
Datum look_up(Operands a) {
  const Datum* value = a[0].dict().find(a[1]);
  RL_CHECK_AS(Key, value || a.size() > 2, "{}", to_repr(a[1]));
  return value ? *value : a[2];
}

Datum pop_key(Operands a) {
  Datum value = look_up(a);
  a[0].dict().erase(a[1]);
  return value;
}

/// Keys, values, or with 2 both.
template <size_t kWhich>
Datum listed(Operands a) {
  Items items;
  items.reserve(a[0].dict().size());
  a[0].dict().for_each([&](const Datum& key, const Datum& value) {
    items.push_back(kWhich == 0 ? key : kWhich == 1 ? value : Datum::tuple({key, value}));
  });
  return Datum::list(std::move(items));
}

/// From a dict, or from pairs.
void update(Dict& dict, const Datum& source) {
  if (source.is(Datum::Tag::Dict)) {
    return source.dict().for_each(
        [&](const Datum& key, const Datum& item) { dict.set(key, item); });
  }
  for (const Datum& pair : source.items()) {
    RL_CHECK_AS(Value, pair.items().size() == 2, "a dict is made from pairs");
    dict.set(pair.items()[0], pair.items()[1]);
  }
}

Datum merged_dicts(Operands a) {
  auto dict = Ref<Dict>::make();
  for (size_t i = 0; i < a.size(); ++i) update(*dict, a[i]);
  return dict;
}

Datum pop_last_entry(Operands a) {
  RL_CHECK_AS(Key, a[0].dict().size() > 0, "popitem(): dictionary is empty");
  Dict& dict = a[0].dict();
  const Datum key = dict.last_key(), value = *dict.find(key);
  dict.erase(key);
  return Datum::tuple({key, value});
}

constexpr uint8_t kMayRaise = Builtin::kMayRaise, kWrites = Builtin::kWritesFirst | kMayRaise;
constexpr const char* kExtreme = "(seq[T]) -> T; (T, T, *T) -> T";

// clang-format off
constexpr Builtin kTable[] = {
    {"seq.len", "(seq[Any]) -> int", [](Operands a) { return Datum(std::ssize(a[0].items())); }},
    {"seq.getitem", "(seq[T], bool | int) -> T", [](Operands a) { return a[0].items()[checked_index(a[1].to_int(), a[0].items().size(), a[0].is(Datum::Tag::List) ? "list" : "tuple")]; }, kMayRaise},
    {"seq.slice", "(list[T], int | None, int | None, int | None) -> list[T]; (seq[T], int | None, int | None, int | None) -> tuple[T, ...]", slice, kMayRaise},
    {"seq.add", "(list[T], seq[T]) -> list[T]; (seq[T], seq[T]) -> tuple[T, ...]", [](Operands a) { return like(a[0], joined(a[0], a[1])); }},
    {"seq.mul", "(list[T], int) -> list[T]; (int, list[T]) -> list[T]; (seq[T], int) -> tuple[T, ...]; (int, seq[T]) -> tuple[T, ...]", repeat},
    {"seq.contains", "(seq[Any], Any) -> bool", [](Operands a) { return Datum(find_item(a[0].items(), a[1]) < a[0].items().size()); }},
    {"seq.count", "(seq[Any], Any) -> int", [](Operands a) { return Datum(std::ranges::count_if(a[0].items(), [&](const Datum& item) { return same_or_equal(item, a[1]); })); }},
    {"seq.index", "(seq[Any], Any) -> int", [](Operands a) { return Datum(index_of(a)); }, kMayRaise},
    {"seq.list", "(seq[T]) -> list[T]", [](Operands a) { return Datum::list(copy_of(a[0])); }},
    {"seq.tuple", "(seq[T]) -> tuple[T, ...]", [](Operands a) { return Datum::tuple(copy_of(a[0])); }},
    {"seq.reversed", "(seq[T]) -> list[T]", [](Operands a) { return Datum::list({a[0].items().rbegin(), a[0].items().rend()}); }},
    // The bool is `reverse`.
    {"seq.sorted", "(seq[T]) -> list[T]; (seq[T], bool) -> list[T]", [](Operands a) { return Datum::list(sorted(a)); }, kMayRaise},
    {"seq.min", kExtreme, extreme<false>, kMayRaise},
    {"seq.max", kExtreme, extreme<true>, kMayRaise},
    {"seq.sum", "(seq[bool | int]) -> int; (seq[bool | int], int) -> int; (seq[number], float) -> float; (seq[number]) -> number; (seq[number], number) -> number", [](Operands a) { return sum_numbers(a[0].items(), a.size() > 1 ? a[1] : Datum(0)); }},
    {"seq.any", "(seq[Any]) -> bool", [](Operands a) { return Datum(std::ranges::any_of(a[0].items(), is_true)); }},
    {"seq.all", "(seq[Any]) -> bool", [](Operands a) { return Datum(std::ranges::all_of(a[0].items(), is_true)); }},

    {"list.append", "(list[T], T) -> None", [](Operands a) { return a[0].list().push_back(a[1]), Datum(); }, kWrites},
    {"list.extend", "(list[T], seq[T]) -> None", extend, kWrites},
    {"list.iadd", "(list[T], seq[T]) -> list[T]", [](Operands a) { return extend(a), a[0]; }, kWrites},
    {"list.imul", "(list[T], int) -> list[T]", [](Operands a) { return a[0].list() = repeated(a[0], a[1].to_int()), a[0]; }, kWrites},
    {"list.insert", "(list[T], int, T) -> None", insert, kWrites},
    {"list.setitem", "(list[T], bool | int, T) -> None", [](Operands a) { return a[0].list()[checked_index(a[1].to_int(), a[0].list().size(), "list assignment")] = a[2], Datum(); }, kWrites},
    {"list.delitem", "(list[T], int) -> None", [](Operands a) { return pop(a), Datum(); }, kWrites},
    {"list.setslice", "(list[T], int | None, int | None, int | None, seq[T]) -> None", replace_slice, kWrites},
    {"list.delslice", "(list[T], int | None, int | None, int | None) -> None", replace_slice, kWrites},
    {"list.pop", "(list[T]) -> T; (list[T], int) -> T", pop, kWrites},
    {"list.remove", "(list[T], Any) -> None", [](Operands a) { return a[0].list().erase(a[0].list().begin() + index_of(a)), Datum(); }, kWrites},
    {"list.clear", "(list[T]) -> None", [](Operands a) { return a[0].list().clear(), Datum(); }, kWrites},
    {"list.reverse", "(list[T]) -> None", [](Operands a) { return std::ranges::reverse(a[0].list()), Datum(); }, kWrites},
    {"list.sort", "(list[T]) -> None; (list[T], bool) -> None", [](Operands a) { return a[0].list() = sorted(a), Datum(); }, kWrites},
    {"list.copy", "(list[T]) -> list[T]", [](Operands a) { return Datum::list(copy_of(a[0])); }},

    {"dict.len", "(dict[K, V]) -> int", [](Operands a) { return Datum(static_cast<int64_t>(a[0].dict().size())); }},
    {"dict.contains", "(dict[K, V], Any) -> bool", [](Operands a) { return Datum(a[0].dict().find(a[1]) != nullptr); }},
    {"dict.getitem", "(dict[K, V], K) -> V", look_up, kMayRaise},
    {"dict.get", "(dict[K, V], K) -> V | None; (dict[K, V], K, T) -> V | T", [](Operands a) { const Datum* value = a[0].dict().find(a[1]); return value ? *value : a.size() > 2 ? a[2] : Datum(); }},
    {"dict.keys", "(dict[K, V]) -> list[K]", listed<0>},
    {"dict.list", "(dict[K, V]) -> list[K]", listed<0>},
    {"dict.values", "(dict[K, V]) -> list[V]", listed<1>},
    {"dict.items", "(dict[K, V]) -> list[tuple[K, V]]", listed<2>},
    {"dict.copy", "(dict[K, V]) -> dict[K, V]", merged_dicts},
    {"dict.dict", "(dict[K, V]) -> dict[K, V]; (seq[tuple[K, V]]) -> dict[K, V]", merged_dicts},
    {"dict.or_", "(dict[K, V], dict[K, V]) -> dict[K, V]", merged_dicts},
    {"dict.setitem", "(dict[K, V], K, V) -> None", [](Operands a) { return a[0].dict().set(a[1], a[2]), Datum(); }, kWrites},
    {"dict.setdefault", "(dict[K, V], K, V) -> V", [](Operands a) { return a[0].dict().set(a[1], look_up(a)), look_up(a); }, kWrites},
    {"dict.delitem", "(dict[K, V], K) -> None", [](Operands a) { return pop_key(a), Datum(); }, kWrites},
    {"dict.pop", "(dict[K, V], K) -> V; (dict[K, V], K, T) -> V | T", pop_key, kWrites},
    {"dict.popitem", "(dict[K, V]) -> tuple[K, V]", pop_last_entry, kWrites},
    {"dict.update", "(dict[K, V], dict[K, V]) -> None; (dict[K, V], seq[tuple[K, V]]) -> None", [](Operands a) { return update(a[0].dict(), a[1]), Datum(); }, kWrites},
    {"dict.clear", "(dict[K, V]) -> None", [](Operands a) { return a[0].dict().clear(), Datum(); }, kWrites},
};
// clang-format on

}  // namespace

size_t checked_index(int64_t index, size_t size, const char* what) {
  const size_t place = index < 0 ? size + index : index;
  RL_CHECK_AS(Index, place < size, "{} index out of range", what);
  return place;
}

SlicePlaces::SlicePlaces(Operands arguments, size_t first, size_t size)
    : step(arguments[first + 2].is_none() ? 1
                                          : std::max(arguments[first + 2].to_int(), -INT64_MAX)) {
  RL_CHECK_AS(Value, step != 0, "slice step cannot be zero");
  const auto length = static_cast<int64_t>(size);
  const int64_t lowest = step < 0 ? -1 : 0, highest = length + lowest;
  const auto bound = [&](const Datum& given, bool is_lowest) {
    if (given.is_none()) return is_lowest ? lowest : highest;
    return std::clamp(given.to_int() + (given.to_int() < 0 ? length : 0), lowest, highest);
  };
  start = bound(arguments[first], step > 0);
  const int64_t stop = bound(arguments[first + 1], step < 0),
                span = step > 0 ? stop - start : start - stop;
  count = span > 0 ? (span - 1) / std::abs(step) + 1 : 0;
}

size_t repeated_size(size_t size, int64_t times) {
  if (size == 0 || times <= 0) return 0;
  RL_CHECK_AS(OutOfMemory, times < (int64_t{1} << 40) / static_cast<int64_t>(size),
              "{} repeats of {} items are too many", times, size);
  MemoryBudget::spend(static_cast<int64_t>(size * times * sizeof(Datum)));
  return size * times;
}

std::span<const Builtin> container_builtins() { return kTable; }

}  // namespace rushlight::ir
