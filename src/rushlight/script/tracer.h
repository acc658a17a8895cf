// Builds the graph of one run of eager code, from reports of what that code did.
//
// Note [A trace is never silently wrong]
// Whatever the code read of its inputs is either a variable of the graph, or is checked by a guard:
// the builtin `value.guard(actual, expected, message)`, which raises if the two differ.
//
// Code asks for ranks at nearly every layer, and a guard on each answer would keep a layer's result
// from being fused with the next. But an operator's rank follows from the ranks of its inputs, with
// few exceptions. So only *sources* are guarded: the graph's inputs, and those exceptions.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "rushlight/ir/builder.h"

namespace rushlight::script {

class Tracer {
 public:
  Tracer() = default;
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  ir::Builder& builder() { return builder_; }

  /// The grad mode of the nodes that follow. With none, they run in that of the caller.
  void set_grad_mode(std::optional<bool> mode);

  /// From now on, the tensor that the slot holds is read from it.
  void declare(std::shared_ptr<ir::Slot> slot);

  /// From now on, `var` stands for the tensor.
  void bind(const Tensor& tensor, ir::Var* var, bool is_source);
  /// Whether the tensor is an input or a result, and not one that was there before.
  bool is_bound(const Tensor& tensor) const { return bound_.contains(&tensor.impl()); }
  bool is_known(const Tensor& tensor) const {
    return is_bound(tensor) || captured_.contains(&tensor.impl());
  }
  /// A tensor that is not known yet is *captured*: it is read from its slot, or is a constant.
  ir::Var* var_of(const Tensor& tensor);
  /// The slot of a captured tensor, which is made if need be. Null for any other tensor.
  std::shared_ptr<ir::Slot> slot_of(const Tensor& tensor);

  void guard(ir::Var* actual, ir::Var* expected, const std::string& what);
  void guard_rank(ir::Var* tensor);
  /// The variable as the member of its type that `example` is of, behind a guard.
  ir::Var* narrow(ir::Var* var, const ir::Datum& example);

  /// Ends the trace. Captured tensors that may be written or need gradients get slots, and with
  /// `shares_state`, for code that has other entry points, so do all.
  std::shared_ptr<const ir::Function> finish(std::string name, ir::Var* result, bool shares_state);
  /// The slots that were made for captured tensors.
  const std::vector<std::shared_ptr<ir::Slot>>& new_slots() const { return new_slots_; }

 private:
  struct Binding {
    Tensor tensor;
    ir::Var* var;
    uint32_t version;  // When it was bound.
  };
  struct Rank {
    ir::Var* var;
    int64_t traced;
  };
  /// Where in the top block a grad mode starts to hold.
  struct ModeChange {
    size_t position;
    std::optional<bool> mode;
  };

  std::shared_ptr<ir::Slot> declared_slot(const Tensor& tensor) const;
  void move_to_slot(const Binding& captured);
  void nest_grad_modes();

  ir::Graph graph_;
  ir::Builder builder_{graph_};
  std::unordered_map<const TensorImpl*, Binding> bound_, captured_;
  std::vector<const TensorImpl*> capture_order_;
  size_t next_sweep_ = 0;
  std::vector<std::shared_ptr<ir::Slot>> slots_, new_slots_;
  std::unordered_map<const TensorImpl*, size_t> first_holders_;  // Of the slots, when declared.
  std::unordered_set<std::string> slot_names_;
  std::unordered_map<const ir::Var*, Rank> sources_;
  std::unordered_set<const ir::Var*> rank_guarded_;
  std::vector<ModeChange> mode_changes_;
};

}  // namespace rushlight::script
