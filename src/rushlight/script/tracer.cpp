#include "rushlight/script/tracer.h"

#include "rushlight/ir/aliases.h"
#include "rushlight/ir/passes/passes.h"

namespace rushlight::script {

using ir::Node;
using ir::Var;

void Tracer::set_grad_mode(std::optional<bool> mode) {
  if (mode != (mode_changes_.empty() ? std::nullopt : mode_changes_.back().mode))
    mode_changes_.push_back({graph_.top().nodes.size(), mode});
}

void Tracer::declare(std::shared_ptr<ir::Slot> slot) {
  if (const ir::Datum held = slot->get(); held.is_tensor())
    first_holders_.try_emplace(&held.tensor().impl(), slots_.size());
  slot_names_.insert(slot->name());
  slots_.push_back(std::move(slot));
}

void Tracer::bind(const Tensor& tensor, Var* var, bool is_source) {
  // A tensor that only this map holds cannot be used again, and its memory can go.
  if (bound_.size() >= next_sweep_) {
    std::erase_if(bound_, [](const auto& entry) { return entry.first->is_unique(); });
    next_sweep_ = bound_.size() + bound_.size() / 8 + 1;
  }
  bound_[&tensor.impl()] = {tensor, var, tensor.version()};
  if (is_source) sources_[var] = {builder_.builtin("tensor.dim", {var}), tensor.dim()};
}

std::shared_ptr<ir::Slot> Tracer::declared_slot(const Tensor& tensor) const {
  const auto holds = [&](const auto& slot) { return slot->get().is_same(tensor); };
  const auto first = first_holders_.find(&tensor.impl());
  if (first != first_holders_.end() && holds(slots_[first->second])) return slots_[first->second];
  const auto found =
      std::ranges::find_if(slots_, holds);  // A compiled child may have set it since.
  return found == slots_.end() ? nullptr : *found;
}

Var* Tracer::var_of(const Tensor& tensor) {
  for (const auto* known : {&bound_, &captured_}) {
    if (const auto found = known->find(&tensor.impl()); found != known->end())
      return found->second.var;
  }
  const auto slot = declared_slot(tensor);
  Var* var = nullptr;
  if (slot) {
    var = narrow(builder_.get(slot), tensor);
  } else {
    Node* constant = builder_.add(Node::Constant, {}, {ir::Type::Tensor});
    constant->value = tensor;
    var = constant->output();
  }
  captured_[&tensor.impl()] = {tensor, var, tensor.version()};
  capture_order_.push_back(&tensor.impl());
  return var;
}

void Tracer::move_to_slot(const Binding& captured) {
  Node& node = *captured.var->node;
  std::string name;
  for (size_t i = new_slots_.size(); name.empty() || slot_names_.contains(name); ++i)
    name = format("_captured_{}", i);
  node.kind = Node::GetSlot;
  node.slot = std::make_shared<ir::Slot>(name, ir::Slot::Role::Attribute, ir::Type::Tensor,
                                         std::exchange(node.value, {}));
  declare(node.slot);
  new_slots_.push_back(node.slot);
}

std::shared_ptr<ir::Slot> Tracer::slot_of(const Tensor& tensor) {
  const auto found = captured_.find(&tensor.impl());
  if (found == captured_.end()) return nullptr;
  const Node* node = found->second.var->node;
  if (node->kind == Node::Constant) move_to_slot(found->second);
  return (node->kind == Node::Cast ? node->inputs[0]->node : node)->slot;
}

void Tracer::guard(Var* actual, Var* expected, const std::string& what) {
  const std::string message = format("the trace does not hold, as it depends on {}", what);
  builder_.builtin("value.guard", {actual, expected, builder_.constant(message)});
}

void Tracer::guard_rank(Var* tensor) {
  for (std::vector<const Var*> pending{tensor}; !pending.empty();) {
    const Var* var = pending.back();
    pending.pop_back();
    if (!var->type.mentions(ir::Type::Tensor) || !rank_guarded_.insert(var).second) continue;
    if (const auto source = sources_.find(var); source != sources_.end()) {
      guard(source->second.var, builder_.constant(source->second.traced), "the rank of a tensor");
    } else if (var->node) {
      pending.insert(pending.end(), var->node->inputs.begin(), var->node->inputs.end());
    }
  }
}

Var* Tracer::narrow(Var* var, const ir::Datum& example) {
  if (!var->type.is(ir::Type::Union) && !var->type.is(ir::Type::Any)) return var;
  const auto members = var->type.members();
  const auto member = std::ranges::find_if(
      members, [&](const ir::Type& type) { return is_instance(example, type); });
  const bool is_listed = member != members.end() && !member->is(ir::Type::Any);
  const ir::Type type = is_listed ? *member : type_of(example);
  Node* test = builder_.add(Node::IsInstance, {var}, {ir::Type::Bool});
  test->type = type;
  guard(test->output(), builder_.constant(true), format("a value being {}", to_string(type)));
  return builder_.cast(var, type);
}

/// Moves each stretch of nodes that has a grad mode into a block. What later nodes use of it
/// becomes that block's results.
void Tracer::nest_grad_modes() {
  ir::Block& top = graph_.top();
  const std::vector<Node*> nodes = std::exchange(top.nodes, {});
  std::unordered_map<const Var*, size_t> last_use{{top.results[0], nodes.size()}};
  for (size_t i = nodes.size(); i-- > 0;) {
    for (const Var* input : nodes[i]->inputs) last_use.try_emplace(input, i);
  }
  std::unordered_map<const Var*, Var*> outside;
  const auto rename = [&](std::vector<Var*>& vars) {
    for (Var*& var : vars) var = outside.contains(var) ? outside[var] : var;
  };
  mode_changes_.push_back({nodes.size(), std::nullopt});
  ModeChange start{0, std::nullopt};
  for (const ModeChange& end : mode_changes_) {
    std::vector<Node*> inner;
    for (size_t i = start.position; i < end.position; ++i) {
      rename(nodes[i]->inputs);
      (start.mode && nodes[i]->kind != Node::Constant ? inner : top.nodes).push_back(nodes[i]);
    }
    if (start.mode && !inner.empty()) {
      builder_.location = inner[0]->location;
      Node* scope = builder_.add(Node::GradMode, {builder_.constant(*start.mode)});
      ir::Block* block = graph_.add_block(*scope);
      for (const Node* node : inner) {
        for (Var* output : node->outputs) {
          if (last_use[output] < end.position) continue;
          block->results.push_back(output);
          outside[output] = graph_.add_output(*scope, output->type);
        }
      }
      block->nodes = std::move(inner);
    }
    start = end;
  }
  rename(top.results);
}

std::shared_ptr<const ir::Function> Tracer::finish(std::string name, Var* result,
                                                   bool shares_state) {
  graph_.top().results = {result};
  const ir::Aliases aliases(graph_);
  std::unordered_set<const Storage*> state;
  for (const auto& slot : slots_) {
    if (const ir::Datum held = slot->get(); held.is_tensor())
      state.insert(&held.tensor().storage());
  }
  for (const TensorImpl* impl : capture_order_) {
    const Binding& captured = captured_.at(impl);
    const Tensor& tensor = captured.tensor;
    if (captured.var->node->kind != Node::Constant) continue;
    if (shares_state || tensor.requires_grad() || tensor.version() != captured.version ||
        aliases.is_written(captured.var) || state.contains(&tensor.storage())) {
      move_to_slot(captured);
      state.insert(&tensor.storage());
    }
  }
  bound_.clear();
  captured_.clear();
  nest_grad_modes();
  // Each call has brought constants of its own, and each question a guard.
  ir::eliminate_common_subexpressions(graph_);
  ir::eliminate_dead_code(graph_);
  return std::make_shared<const ir::Function>(std::move(name), graph_.clone());
}

}  // namespace rushlight::script
