#include <unordered_set>

#include "rushlight/ir/aliases.h"
#include "rushlight/ir/builtin.h"
#include "rushlight/ir/passes/passes.h"

namespace rushlight::ir {
namespace {

bool must_run(const Node& node) {
  if (node.kind == Node::Builtin && (node.builtin->flags & Builtin::kMayRaise) != 0) return true;
  if (node.kind == Node::Loop) {  // A `while` may never end, or wait for another thread.
    const Datum* most_trips = node.inputs[0]->constant();
    return most_trips && most_trips->to_int() == INT64_MAX;
  }
  if (node.kind == Node::Unpack) {
    const Type& type = node.inputs[0]->type;
    return !type.is(Type::Tuple) || type.parts().size() != node.outputs.size();
  }
  return has_effect(node) || !written_inputs(node).empty();
}

/// Marks what is needed, from the result and the effects backwards, and then drops the rest.
class Sweeper {
 public:
  explicit Sweeper(Graph& graph)
      : live_vars_(graph.var_count()), places_(graph.var_count()), live_nodes_(graph.var_count()) {
    find_roots(graph.top(), nullptr);
    need(graph.top().results[0]);
    while (!pending_.empty()) {
      const Var* var = pending_.back();
      pending_.pop_back();
      need_sources(var);
    }
    sweep(graph.top());
  }

 private:
  /// A variable's place among the outputs of its node, or the values that its loop carries.
  struct Place {
    const Node* node = nullptr;
    size_t index = 0;
  };

  void find_roots(const Block& block, const Node* parent) {
    for (const Node* node : block.nodes) {
      if (parent) parents_[node] = parent;
      for (size_t i = 0; i < node->outputs.size(); ++i) {
        places_[node->outputs[i]->id] = {node, i};
        if (node->kind == Node::Loop) places_[node->blocks[0]->parameters[i + 1]->id] = {node, i};
      }
      if (must_run(*node)) need(node);
      for (const Block* inner : node->blocks) find_roots(*inner, node);
    }
  }

  const Node* parent_of(const Node* node) const {
    const auto found = parents_.find(node);
    return found == parents_.end() ? nullptr : found->second;
  }

  void need(const Var* var) {
    if (!live_vars_[var->id]) pending_.push_back(var);
    live_vars_[var->id] = true;
  }

  void need(const Node* node) {
    for (; node && live_nodes_.insert(node).second; node = parent_of(node)) {
      const bool is_loop = node->kind == Node::Loop;
      for (const Var* input : std::span(node->inputs).first(is_loop ? 2 : node->inputs.size()))
        need(input);
      if (is_loop) need(node->blocks[0]->results[0]);
      if (node->kind != Node::Group) continue;
      for (const Var* output : node->outputs) need(output);  // Its native code fills them all.
    }
  }

  void need_sources(const Var* var) {
    const auto [node, index] = places_[var->id];
    if (!node) return;
    need(node);
    if (node->kind == Node::Loop) {
      need(node->outputs[index]);
      need(node->inputs[index + 2]);
      need(node->blocks[0]->results[index + 1]);
    } else {
      for (const Block* block : node->blocks) need(block->results[index]);
    }
  }

  void sweep(Block& block) {
    std::erase_if(block.nodes, [&](const Node* node) { return !live_nodes_.contains(node); });
    for (Node* node : block.nodes) {
      if (node->blocks.empty()) continue;
      const std::vector<Var*> outputs = node->outputs;
      // The outputs correspond to the last members of each list.
      const auto keep_live = [&](std::vector<Var*>& vars) {
        const size_t first = vars.size() - outputs.size();
        size_t kept = first;
        for (size_t i = 0; i < outputs.size(); ++i) {
          if (live_vars_[outputs[i]->id]) vars[kept++] = vars[first + i];
        }
        vars.resize(kept);
      };
      keep_live(node->outputs);
      if (node->kind == Node::Loop) keep_live(node->inputs), keep_live(node->blocks[0]->parameters);
      for (Block* inner : node->blocks) keep_live(inner->results), sweep(*inner);
    }
  }

  std::vector<bool> live_vars_;
  std::vector<Place> places_;
  std::vector<const Var*> pending_;
  std::unordered_set<const Node*> live_nodes_;
  std::unordered_map<const Node*, const Node*> parents_;
};

}  // namespace

void eliminate_dead_code(Graph& graph) { const Sweeper sweeper(graph); }

}  // namespace rushlight::ir
