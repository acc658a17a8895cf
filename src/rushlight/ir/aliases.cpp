#include "rushlight/ir/aliases.h"

#include <numeric>

#include "rushlight/ir/builtin.h"
#include "rushlight/ir/operators.h"

namespace rushlight::ir {
namespace {

/// Whether a parameter that switches something on is given, and not known to be off.
bool may_be_on(const Var* flag) {
  return flag && !(flag->constant() && !is_true(*flag->constant()));
}

/// Dropout and its like draw numbers only in training, and with a rate above zero.
bool is_random(const Node& node) {
  for (const char* name : {"train", "training", "dropout", "dropout_p"}) {
    if (const Var* flag = node.input(name); flag && !may_be_on(flag)) return false;
  }
  return node.input("generator") || node.input("train") || node.input("dropout_p");
}

/// What schemas cannot mark: operators that return their input when there is nothing to do.
bool may_pass_input_on(const Operator& op) {
  constexpr std::string_view kNames[] = {"_at_least",
                                         "_broadcast_tensors",
                                         "_cartesian_prod",
                                         "_einsum",
                                         "_meshgrid",
                                         "_reduce_loss",
                                         "alpha_dropout",
                                         "dropout",
                                         "feature_alpha_dropout",
                                         "feature_dropout",
                                         "sum_to_size",
                                         "to_dense",
                                         "to_mkldnn"};
  return std::ranges::find(kNames, op.name) != std::end(kNames);
}

bool calls_other_code(const Node& node) {
  if (node.kind == Node::Builtin) return (node.builtin->flags & Builtin::kRunsBackward) != 0;
  return node.kind == Node::Call || node.kind == Node::Fork || node.kind == Node::CallNative;
}

bool compares_identity(const Node& node) {
  if (node.kind != Node::Builtin && node.kind != Node::MakeDict) return false;
  if (node.calls("value.is_") || node.calls("value.is_not"))
    return node.inputs[0]->type.is_mutable() && node.inputs[1]->type.is_mutable();
  const auto has_tensor_keys = [](const Var* var) {
    return var->type.is(Type::Dict) && var->type.part(0).is_mutable();
  };
  return has_tensor_keys(node.output()) || std::ranges::any_of(node.inputs, has_tensor_keys);
}

}  // namespace

std::vector<Var*> written_inputs(const Node& node) {
  if (calls_other_code(node)) return node.inputs;
  if (node.kind == Node::Builtin && (node.builtin->flags & Builtin::kWritesFirst) != 0)
    return {node.inputs[0]};
  if (node.kind != Node::Operator) return {};
  if (node.variant == Node::Variant::InPlace) return {node.inputs[0]};
  const std::vector<Parameter>& parameters = schema_of(*node.op).parameters;
  std::vector<Var*> written(node.inputs.begin() + std::ssize(parameters), node.inputs.end());
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].type.is_written ||
        (parameters[i].name.starts_with("running_") && node.inputs[i]->type.is_mutable() &&
         (may_be_on(node.input("training")) || may_be_on(node.input("use_input_stats")))))
      written.push_back(node.inputs[i]);
  }
  return written;
}

bool has_effect(const Node& node) {
  switch (node.kind) {
    case Node::Operator:
      return is_random(node);
    case Node::Builtin:
      return (node.builtin->flags & Builtin::kHasEffect) != 0;
    default:
      return node.kind == Node::SetSlot || node.kind == Node::Raise || calls_other_code(node);
  }
}

bool may_return_inputs(const Node& node) {
  if (node.kind != Node::Operator || node.variant != Node::Variant::Plain) return true;
  const std::vector<Parameter>& results = schema_of(*node.op).results;
  return may_pass_input_on(*node.op) || (!results.empty() && !results[0].type.alias_set.empty());
}

Aliases::Aliases(const Graph& graph)
    : outside_(graph.var_count()),
      result_(outside_ + 1),
      parents_(outside_ + 2),
      written_(outside_ + 2),
      compared_(outside_ + 2) {
  std::iota(parents_.begin(), parents_.end(), 0);
  for (const Var* parameter : graph.top().parameters) join(parameter, outside_);
  for_each_node(graph.top(), [&](const Node& node) { analyse(node); });
  for (uint32_t id = 0; id < parents_.size(); ++id) {
    if (written_[id]) written_[set_of(id)] = true;
    if (compared_[id]) compared_[set_of(id)] = true;
    parents_[id] = set_of(id);
  }
  // The result joins no set, as being returned does not make a value outside while the graph runs.
  const Var* result = graph.top().results[0];
  if (result->type.is_mutable()) parents_[result_] = set_of(result->id);
}

void Aliases::analyse(const Node& node) {
  const auto join_pairs = [&](std::span<Var* const> from, std::span<Var* const> to) {
    for (size_t i = 0; i < to.size(); ++i) {
      if (to[i]->type.is_mutable()) join(from[i], to[i]->id);
    }
  };
  if (node.kind == Node::Loop) {
    const Block& body = *node.blocks[0];
    join_pairs(std::span(node.inputs).subspan(2), node.outputs);
    join_pairs(std::span(body.parameters).subspan(1), node.outputs);
    return join_pairs(std::span(body.results).subspan(1), node.outputs);
  }
  for (const Block* block : node.blocks) join_pairs(block->results, node.outputs);
  if (!node.blocks.empty()) return;

  for (const Var* input : written_inputs(node)) {
    if (input->type.is_mutable()) written_[input->id] = true;
  }
  if (compares_identity(node)) {
    for (const auto* vars : {&node.inputs, &node.outputs}) {
      for (const Var* var : *vars) compared_[var->id] = var->type.is_mutable();
    }
  }
  if (node.slot || calls_other_code(node)) {
    for (const Var* var : node.inputs) join(var, outside_);
    for (const Var* var : node.outputs) join(var, outside_);
    if (calls_other_code(node)) written_[outside_] = true;
  } else if (node.kind == Node::Operator) {
    if (node.variant == Node::Variant::Out)
      return join_pairs(std::span(node.inputs).last(node.outputs.size()), node.outputs);
    if (!may_return_inputs(node)) return;
    const bool is_any = may_pass_input_on(*node.op) || node.calls("set_");
    for (const Var* input : std::span(node.inputs).first(is_any ? node.inputs.size() : 1))
      join(input, node.output()->id);
  } else {
    // Only tensors, lists and dicts can be shared, so `shape` and `tolist` share nothing.
    const auto may_hold = [](const Var* holder, const Var* held) {
      return holder->type.mentions(Type::Any) || !held->type.is(Type::Tensor) ||
             holder->type.mentions(Type::Tensor);
    };
    const Var* holder = written_inputs(node).empty() ? nullptr : node.inputs[0];
    for (const Var* output : node.outputs) {
      if (!output->type.is_mutable()) continue;
      if (holder) join(output, holder->id);
      if (!holder) holder = output;
    }
    for (const Var* input : node.inputs) {
      if (holder && may_hold(holder, input)) join(input, holder->id);
    }
  }
}

uint32_t Aliases::set_of(uint32_t id) const {
  while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
  return id;
}

void Aliases::join(const Var* var, uint32_t id) {
  if (var->type.is_mutable()) parents_[set_of(var->id)] = set_of(id);
}

bool Aliases::may_alias(const Var* a, const Var* b) const {
  return a->type.is_mutable() && b->type.is_mutable() &&
         (a->id >= outside_ || b->id >= outside_ || parents_[a->id] == parents_[b->id]);
}

bool Aliases::is_written(const Var* var) const {
  return var->type.is_mutable() && (var->id >= outside_ || written_[parents_[var->id]]);
}

bool Aliases::is_outside(const Var* var) const {
  return var->type.is_mutable() && (var->id >= outside_ || parents_[var->id] == parents_[outside_]);
}

bool Aliases::escapes(const Var* var) const {
  return is_outside(var) || (var->type.is_mutable() && parents_[var->id] == parents_[result_]);
}

bool Aliases::has_identity(const Var* var) const {
  return is_written(var) || escapes(var) ||
         (var->type.is_mutable() && compared_[parents_[var->id]]);
}

}  // namespace rushlight::ir
