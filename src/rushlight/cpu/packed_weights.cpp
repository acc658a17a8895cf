#include "rushlight/cpu/packed_weights.h"

#include <algorithm>

#include "rushlight/cpu/instruction_set.h"

namespace rushlight::cpu {
namespace {

// Changing input shapes may call for other packings; the stalest then goes.
constexpr size_t kMaxRecent = 3;

}  // namespace

bool PackedWeights::Packing::is(uint64_t other_key) const {
  return key == other_key && instruction_set == cpu::instruction_set();
}

std::shared_ptr<const Allocation> PackedWeights::find_lasting(uint64_t key) const {
  for (size_t i = 0; i < lasting_count_.load(std::memory_order_acquire); ++i) {
    if (lasting_[i].is(key)) return {std::shared_ptr<void>(), lasting_[i].bytes.get()};
  }
  return nullptr;
}

std::shared_ptr<const Allocation> PackedWeights::find(uint64_t key) {
  const auto found =
      std::ranges::find_if(recent_, [&](const Packing& packing) { return packing.is(key); });
  if (found == recent_.end()) return find_lasting(key);
  std::rotate(found, found + 1, recent_.end());
  return recent_.back().bytes;
}

std::shared_ptr<const Allocation> PackedWeights::find_or_pack(uint64_t key,
                                                              FunctionRef<Allocation()> pack) {
  if (auto bytes = find_lasting(key)) return bytes;
  {
    const Locked locked(lock_);
    if (auto bytes = find(key)) return bytes;
  }
  const Packing made{key, instruction_set(), std::make_shared<const Allocation>(pack())};
  const Locked locked(lock_);
  if (auto earlier = find(key)) return earlier;  // Another thread was quicker.
  if (lasting_count_ < lasting_.size()) {
    lasting_[lasting_count_] = made;
    ++lasting_count_;
  } else {
    if (recent_.size() == kMaxRecent) recent_.erase(recent_.begin());
    recent_.push_back(made);
  }
  return made.bytes;
}

}  // namespace rushlight::cpu
