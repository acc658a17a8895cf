#include <unordered_set>

#include "rushlight/ir/aliases.h"
#include "rushlight/ir/evaluate.h"
#include "rushlight/ir/passes/passes.h"
#include "rushlight/ir/passes/substitution.h"

namespace rushlight::ir {
namespace {

/// Stricter than equality: 1 is not 1.0, nor 0.0 -0.0.
bool are_identical(const Datum& a, const Datum& b) {
  if (a.is_same(b) || a.tag() != b.tag()) return a.is_same(b);
  if (a.is(Datum::Tag::Str)) return a.str() == b.str();
  return a.has_items() && std::ranges::equal(a.items(), b.items(), are_identical);
}

size_t hash_of(const Datum& value) {
  if (value.is_number()) return std::hash<double>()(value.to_float());
  if (value.is_tensor()) return std::hash<const void*>()(&value.tensor().impl());
  if (value.is(Datum::Tag::Str)) return std::hash<std::string>()(value.str());
  auto hash = static_cast<size_t>(value.tag());
  for (const Datum& item : value.has_items() ? value.items() : std::span<const Datum>())
    hash = hash * 31 + hash_of(item);
  return hash;
}

struct SameWork {
  size_t operator()(const Node* node) const {
    size_t hash = hash_of(node->value) + reinterpret_cast<size_t>(node->op) +
                  reinterpret_cast<size_t>(node->slot.get());
    for (const Var* input : node->inputs) hash = hash * 1000003 + input->id;
    return hash;
  }
  bool operator()(const Node* a, const Node* b) const {
    return a->kind == b->kind && a->op == b->op && a->builtin == b->builtin && a->slot == b->slot &&
           a->inputs == b->inputs && a->type == b->type && are_identical(a->value, b->value) &&
           std::ranges::equal(a->outputs, b->outputs, {}, &Var::type, &Var::type);
  }
};

using Known = std::unordered_set<const Node*, SameWork, SameWork>;

class Eliminator {
 public:
  explicit Eliminator(Graph& graph) : aliases_(graph) {
    for_each_node(graph.top(), [&](const Node& node) {
      if (node.kind == Node::SetSlot) set_slots_.insert(node.slot.get());
      calls_out_ |= node.function || node.kind == Node::CallNative;
    });
  }

  void eliminate(Block& block, Known& known) {
    std::vector<const Node*> learned;
    for (Node* node : std::exchange(block.nodes, {})) {
      substitution_.apply(node->inputs);
      if (node->kind == Node::Loop) ++loops_met_;
      for (Block* inner : node->blocks) {
        Known in_other_mode;  // There the same operator gives another history, or another dtype.
        const bool sets_mode = node->kind == Node::GradMode || node->kind == Node::Autocast;
        eliminate(*inner, sets_mode ? in_other_mode : known);
      }
      if (is_repeatable(*node)) {
        if (node->kind == Node::GetSlot) forget_old_read(*node, known);
        const auto [earlier, is_new] = known.insert(node);
        if (!is_new) {
          for (size_t i = 0; i < node->outputs.size(); ++i)
            substitution_.replace(node->outputs[i], (*earlier)->outputs[i]);
          continue;
        }
        learned.push_back(node);
      }
      block.nodes.push_back(node);
    }
    substitution_.apply(block.results);
    for (const Node* node : learned) known.erase(node);
  }

 private:
  /// A loop may wait for another thread to set a slot, so no read from before it is used again.
  void forget_old_read(const Node& read, Known& known) {
    loops_before_[&read] = loops_met_;
    const auto earlier = known.find(&read);
    if (earlier != known.end() && loops_before_[*earlier] != loops_met_) known.erase(earlier);
  }

  bool is_repeatable(const Node& node) const {
    if (node.kind == Node::Constant) return true;
    if (node.kind == Node::GetSlot) return !calls_out_ && !set_slots_.contains(node.slot.get());
    if (!is_simple(node) || has_effect(node) || !written_inputs(node).empty()) return false;
    return std::ranges::none_of(node.inputs,
                                [&](const Var* input) { return aliases_.is_written(input); }) &&
           std::ranges::none_of(node.outputs,
                                [&](const Var* output) { return aliases_.has_identity(output); });
  }

  const Aliases aliases_;
  Substitution substitution_;
  std::unordered_set<const Slot*> set_slots_;
  std::unordered_map<const Node*, size_t> loops_before_;  // Each read of a slot.
  size_t loops_met_ = 0;
  bool calls_out_ = false;
};

}  // namespace

void eliminate_common_subexpressions(Graph& graph) {
  Known known;
  Eliminator(graph).eliminate(graph.top(), known);
}

}  // namespace rushlight::ir
