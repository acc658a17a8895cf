// Runs a graph on example inputs, and so drafts the ONNX graph. See Note [Examples and wires].
#pragma once

#include "rushlight/ir/aliases.h"
#include "rushlight/ir/module.h"
#include "rushlight/onnx/export/export.h"
#include "rushlight/onnx/export/values.h"

namespace rushlight::onnx::exporter {

class State;
struct Held;

class Walker {
 public:
  /// The graph has no calls.
  Walker(const ir::Graph& graph, const ExportOptions& options);

  Datum run(const Datums& arguments);

  Values values;
  /// One for each of `options.weights`, which is left out unless the graph has read it.
  Wires weights;

 private:
  Datums walk(const ir::Block& block, const Datums& parameters = {});
  void walk(const ir::Node& node);
  Datums results_of(const ir::Node& node, const Datums& inputs);
  Datums read(const std::vector<ir::Var*>& vars) const;
  /// A value from outside the program, with a cell for each of its tensors.
  Datum adopt(const Datum& value, const ir::Var* var);
  /// The slot's value, as a list of one.
  const Datum& slot_of(const ir::Node& node);

  // control_flow.cpp

  struct Branch;
  State state_of(const ir::Node& node);
  Branch walk_branch(const ir::Block& block, const State& state, bool is_taken);
  Datums walk_if(const ir::Node& node, const Datum& condition);
  Datums walk_loop(const ir::Node& node, const Datums& inputs);
  /// Nothing if a condition is dynamic, or the trips are too many.
  std::optional<Datums> unroll(const ir::Node& node, const Datums& inputs);
  /// With `only_if_plain`, nothing unless the loop carries just tensors whose sizes stay.
  std::optional<Datums> emit_loop(const ir::Node& node, const Datums& inputs, const State& state,
                                  bool only_if_plain);
  /// Runs the loop on the examples alone. It gives the results, and then the state's containers.
  Datums replay(const ir::Node& node, const State& state);

  const ir::Graph& graph_;
  const ExportOptions& options_;
  const ir::Aliases aliases_;
  Datums variables_;
  std::unordered_map<const ir::Slot*, Datum> slots_;
  std::unordered_map<const TensorImpl*, std::array<Tensor, 2>> adopted_;  // Each, and its example.
  std::unordered_map<const TensorImpl*, size_t> weight_places_;
  std::set<const ir::Var*> unpacked_;  // The lists whose length the program fixes.
};

}  // namespace rushlight::onnx::exporter
