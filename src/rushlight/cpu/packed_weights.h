#pragma once

#include <array>
#include <memory>
#include <string_view>
#include <vector>

#include "rushlight/base/allocator.h"
#include "rushlight/base/function_ref.h"
#include "rushlight/base/spin_lock.h"

namespace rushlight::cpu {

/// Keeps the packed form of a weight between calls, for as long as the weight is not written.
/// A planner is handed one only when the weight is likely to be used again unchanged.
class PackedWeightCache {
 public:
  /// The bytes stored under `key`, made by `pack` if there are none. The key must tell apart all
  /// the ways in which planners pack one weight; the cache itself accounts for the weight's
  /// sizes and strides and for the instruction set.
  virtual std::shared_ptr<const Allocation> find_or_pack(uint64_t key,
                                                         FunctionRef<Allocation()> pack) = 0;

 protected:
  ~PackedWeightCache() = default;
};

/// The first packings of one weight, and the latest few others. Any number of threads may use it at
/// once. What it gives must not outlive it.
class PackedWeights : public PackedWeightCache {
 public:
  std::shared_ptr<const Allocation> find_or_pack(uint64_t key,
                                                 FunctionRef<Allocation()> pack) final;

 private:
  struct Packing {
    bool is(uint64_t other_key) const;

    uint64_t key;
    std::string_view instruction_set;
    std::shared_ptr<const Allocation> bytes;
  };

  std::shared_ptr<const Allocation> find_lasting(uint64_t key) const;
  /// Needs the lock.
  std::shared_ptr<const Allocation> find(uint64_t key);

  // These stay, so finding one takes no lock and no reference, which threads would contend for.
  std::array<Packing, 2> lasting_;
  std::atomic<size_t> lasting_count_ = 0;
  SpinLock lock_;
  std::vector<Packing> recent_;  // The most recently used comes last.
};

}  // namespace rushlight::cpu
