#include <bit>

#include "rushlight/ir/datum.h"

namespace rushlight::ir {
namespace {

using Tag = Datum::Tag;

constexpr size_t kFree = SIZE_MAX;

/// Equal numbers have one hash, whatever their types.
uint64_t plain_hash(const Datum& key) {
  if (key.is(Tag::Str)) return std::hash<std::string>()(key.str());
  if (key.is_integer()) return key.to_int();
  if (key.is(Tag::Float)) {
    const double real = key.to_float();
    const bool is_whole = real >= -0x1p63 && real < 0x1p63 && real == __builtin_trunc(real);
    return is_whole ? static_cast<int64_t>(real) : std::bit_cast<int64_t>(real);
  }
  if (key.is_tensor()) return reinterpret_cast<uintptr_t>(&key.tensor().impl());
  RL_CHECK_AS(Type, key.tag() <= Tag::Tuple, "{} cannot be the key of a dict", type_of(key));
  auto hash = static_cast<uint64_t>(key.tag());
  const NestingGuard nested;
  for (const Datum& item : key.has_items() ? key.items() : std::span<const Datum>())
    hash = hash * 1000003 + plain_hash(item);
  return hash;
}

/// Each bit of the key moves the low bits, which choose its place. It is never kFree.
size_t hash_of(const Datum& key) {
  const uint64_t plain = plain_hash(key), mixed = (plain ^ plain >> 32) * 0x9e3779b97f4a7c15;
  return (mixed ^ mixed >> 32) & kFree >> 1;
}

bool is_same_key(const Datum& a, const Datum& b) {
  return a.is_same(b) || (!a.is_tensor() && !b.is_tensor() && equals(a, b));
}

}  // namespace

size_t Dict::place_of(const Datum& key, size_t hash) const {
  const size_t mask = places_.size() - 1;
  for (size_t place = hash & mask;; place = (place + 1) & mask) {
    const size_t index = places_[place];
    if (index == kFree || (entries_[index].hash == hash && is_same_key(entries_[index].key, key)))
      return place;
  }
}

void Dict::make_room() {
  std::erase_if(entries_, [](const Entry& entry) { return entry.hash == kFree; });
  places_.assign(std::bit_ceil(3 * size_ + 8), kFree);
  const size_t mask = places_.size() - 1;
  for (size_t index = 0; index < entries_.size(); ++index) {
    size_t place = entries_[index].hash & mask;
    while (places_[place] != kFree) place = (place + 1) & mask;
    places_[place] = index;
  }
}

const Datum* Dict::find(const Datum& key) const {
  const size_t hash = hash_of(key), index = size_ == 0 ? kFree : places_[place_of(key, hash)];
  return index == kFree ? nullptr : &entries_[index].value;
}

void Dict::set(const Datum& key, Datum value) {
  const size_t hash = hash_of(key);
  size_t* index = places_.empty() ? nullptr : &places_[place_of(key, hash)];
  if (index && *index != kFree) {
    entries_[*index].value = std::move(value);
    return;
  }
  if (2 * entries_.size() >= places_.size()) {
    make_room();
    index = &places_[place_of(key, hash)];
  }
  entries_.push_back({key, std::move(value), hash});
  *index = entries_.size() - 1;
  ++size_;
}

void Dict::erase(const Datum& key) {
  const size_t hash = hash_of(key), mask = places_.size() - 1;
  if (size_ == 0) return;
  size_t hole = place_of(key, hash);
  if (places_[hole] == kFree) return;
  entries_[places_[hole]] = {{}, {}, kFree};
  --size_;
  // A search stops at a free place, so what it had to pass the hole for moves back.
  for (size_t next = (hole + 1) & mask; places_[next] != kFree; next = (next + 1) & mask) {
    if (((next - entries_[places_[next]].hash) & mask) >= ((next - hole) & mask))
      places_[std::exchange(hole, next)] = places_[next];
  }
  places_[hole] = kFree;
  while (!entries_.empty() && entries_.back().hash == kFree) entries_.pop_back();
}

void Dict::clear() {
  size_ = 0;
  places_.clear();
  entries_.clear();
}

void Dict::for_each(FunctionRef<void(const Datum& key, const Datum& value)> visit) const {
  for (const Entry& entry : entries_) {
    if (entry.hash != kFree) visit(entry.key, entry.value);
  }
}

std::vector<std::array<Datum, 2>> Dict::entries() const {
  std::vector<std::array<Datum, 2>> copies;
  copies.reserve(size_);
  for_each([&](const Datum& key, const Datum& value) { copies.push_back({key, value}); });
  return copies;
}

}  // namespace rushlight::ir
