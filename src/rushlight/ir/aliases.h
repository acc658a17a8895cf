// What nodes do beside giving results, and which variables may share memory.
#pragma once

#include "rushlight/ir/graph.h"

namespace rushlight::ir {

/// The inputs that the node itself may write to. Batch norm in training writes its statistics.
std::vector<Var*> written_inputs(const Node& node);

/// Whether the node itself draws random numbers, prints, raises, sets a slot or calls other code.
bool has_effect(const Node& node);

/// Whether the node's results may be, view or hold its inputs.
bool may_return_inputs(const Node& node);

/// Splits a graph's variables into sets, such that those that may share a tensor's memory, a list
/// or a dict are in one set. A container is in the set of its items. It does not follow later
/// changes to the graph, and assumes the worst of variables that were made since.
class Aliases {
 public:
  explicit Aliases(const Graph& graph);

  bool may_alias(const Var* a, const Var* b) const;
  /// Whether any node of the graph may write to it.
  bool is_written(const Var* var) const;
  /// Whether it may have come from a parameter of the graph, a slot or other code, or have been
  /// given to a slot or other code. All those are in one set.
  bool is_outside(const Var* var) const;
  /// Whether it is outside, or may be in the graph's result.
  bool escapes(const Var* var) const;
  /// Whether anything could tell if it were one object with an equal value: it is written, escapes,
  /// is tested with `is`, or is the key of a dict.
  bool has_identity(const Var* var) const;

 private:
  uint32_t set_of(uint32_t id) const;
  void join(const Var* var, uint32_t id);
  void analyse(const Node& node);

  uint32_t outside_, result_;
  mutable std::vector<uint32_t> parents_;
  std::vector<bool> written_, compared_;
};

}  // namespace rushlight::ir
