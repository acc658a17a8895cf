#pragma once

#include "rushlight/ir/graph.h"
#include "rushlight/runtime/inference/recorder.h"

namespace rushlight::inference {

/// Makes the plans of one group, and must outlive them. Many threads may use it at once.
class Planner {
 public:
  explicit Planner(ir::Graph graph);

  /// `tensors` are those among the inputs, in order. Nothing if they cannot be planned.
  std::optional<Plan> plan(ir::Operands inputs, std::span<const Input> tensors) const;

 private:
  /// A node with the numbers of its variables. A run leaves little of the graph in the caches, and
  /// following its pointers took a quarter of the time.
  struct Item {
    const ir::Node* node;
    uint32_t first_id, input_count, output_count;  // The outputs' follow the inputs' in `ids_`.
    std::vector<std::vector<Item>> blocks;
  };
  class Rehearsal;

  std::vector<Item> list(const ir::Block& block);

  const ir::Graph graph_;
  std::vector<ir::Datum> constants_;  // By variable, and None for all others.
  std::vector<uint32_t> ids_;
  const std::vector<Item> items_;
  mutable Weights weights_;
};

}  // namespace rushlight::inference
