#include "rushlight/runtime/inference/engine.h"

#include <bit>

#include "rushlight/base/thread_pool.h"
#include "rushlight/core/grad_mode.h"
#include "rushlight/cpu/instruction_set.h"
#include "rushlight/ops/autocast.h"
#include "rushlight/runtime/inference/planner.h"

namespace rushlight::inference {
namespace {

using ir::Datum;

constexpr size_t kMaxPlans = 64;

size_t thread_number() {
  static constinit std::atomic<size_t> count = 0;
  thread_local const size_t number = count++;
  return number;
}

/// A call's tensors, and the numbers that its plan depends on.
struct Signature {
  /// False for a value that the engine does not take.
  bool add(const Datum& value) {
    key.push_back(static_cast<int64_t>(value.tag()));
    if (value.is_tensor()) return add_tensor(value.tensor());
    if (value.has_items()) {
      const ir::NestingGuard nested;
      key.push_back(std::ssize(value.items()));
      return std::ranges::all_of(value.items(), [&](const Datum& item) { return add(item); });
    }
    if (value.is_integer()) key.push_back(value.to_int());
    if (value.is(Datum::Tag::Float)) key.push_back(std::bit_cast<int64_t>(value.to_float()));
    return value.is_none() || value.is_number();
  }

  bool add_tensor(const Tensor& tensor) {
    if (tensor.is_cuda() || tensor.numel() == 0 || tensor.impl().is_mkldnn ||
        (grad_enabled && tensor.requires_grad()))
      return false;
    const Input& input = inputs.emplace_back(tensor);
    const ImageShape hidden = input.hidden();
    for (const int64_t number : {static_cast<int64_t>(tensor.dtype()), tensor.dim(), input.offset(),
                                 hidden.batch, hidden.channels, hidden.pixels})
      key.push_back(number);
    key.append(tensor.sizes().begin(), tensor.sizes().end());
    key.append(tensor.strides().begin(), tensor.strides().end());
    return true;
  }

  SmallVector<int64_t, 48> key{thread_count(),
                               reinterpret_cast<int64_t>(cpu::instruction_set().data())};
  SmallVector<Input, 4> inputs;
};

class Engine final : public ir::Native {
 public:
  explicit Engine(ir::Graph graph) : planner_(std::move(graph)) {}

  bool run(ir::Operands inputs, std::span<Datum> outputs) const override {
    if (autocast_state.is_on()) return false;
    Signature signature;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!signature.add(inputs[i])) return false;
    }
    Lane& lane = lanes_[thread_number() % lanes_.size()];
    std::shared_ptr<const Entry> entry;
    lane.swap(entry);
    if (!entry || IntArray(signature.key) != entry->key) entry = find_or_plan(signature, inputs);
    const bool is_planned = entry->plan.has_value();
    if (is_planned) entry->plan->run(signature.inputs, outputs);
    lane.swap(entry);
    return is_planned;
  }

 private:
  struct Entry {
    std::vector<int64_t> key;
    std::optional<Plan> plan;  // Nothing if these inputs cannot be planned.
  };

  /// Where a thread leaves the plan that it ran last. Callers of a small model would otherwise
  /// spend their time contending for the lock and the plan's reference count.
  struct alignas(64) Lane {
    void swap(std::shared_ptr<const Entry>& other) {
      const Locked locked(lock);
      entry.swap(other);
    }

    SpinLock lock;
    std::shared_ptr<const Entry> entry;
  };

  std::shared_ptr<const Entry> find_or_plan(const Signature& signature, ir::Operands inputs) const {
    const IntArray key = signature.key;
    {
      const Locked locked(lock_);
      const auto found =
          std::ranges::find_if(plans_, [&](const auto& entry) { return key == entry->key; });
      if (found != plans_.end()) {
        std::rotate(plans_.begin(), found, found + 1);
        return plans_.front();
      }
    }
    auto entry = std::make_shared<const Entry>(
        Entry{{key.begin(), key.end()}, planner_.plan(inputs, signature.inputs)});
    std::shared_ptr<const Entry> stalest;
    const Locked locked(lock_);
    if (plans_.size() == kMaxPlans) {
      stalest = std::move(plans_.back());
      plans_.pop_back();
    }
    return *plans_.insert(plans_.begin(), std::move(entry));
  }

  const Planner planner_;
  mutable SpinLock lock_;
  mutable std::vector<std::shared_ptr<const Entry>> plans_;  // The latest to be sought comes first.
  mutable std::array<Lane, 16> lanes_;
};

}  // namespace

std::shared_ptr<const ir::Native> make_engine(ir::Graph graph) {
  return std::make_shared<const Engine>(std::move(graph));
}

}  // namespace rushlight::inference
