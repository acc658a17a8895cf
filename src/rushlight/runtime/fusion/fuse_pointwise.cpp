#include "rushlight/runtime/fusion/fuse_pointwise.h"

#include <unordered_set>

#include "rushlight/cpu/strided_loop.h"
#include "rushlight/ir/aliases.h"
#include "rushlight/ir/evaluate.h"
#include "rushlight/runtime/fusion/pointwise_group.h"

namespace rushlight {
namespace {

using ir::Node;
using ir::Var;
using Steps = std::vector<PointwiseStep>;

bool contains(const std::vector<Var*>& vars, const Var* var) {
  return std::ranges::find(vars, var) != vars.end();
}

class Fuser {
 public:
  explicit Fuser(ir::Graph& graph) : graph_(graph), uses_(count_uses(graph)) {}

  /// A run of pointwise nodes waits while other nodes that do not depend on it move ahead.
  void fuse(ir::Block& block) {
    Steps run;
    std::unordered_set<const Var*> waiting;
    const auto flush = [&] {
      for (const Steps& chain : connected_parts(run)) add_chain(chain, block);
      run.clear();
      waiting.clear();
    };
    for (Node* node : std::exchange(block.nodes, {})) {
      if (std::optional<PointwiseStep> step = as_pointwise_step(*node)) {
        if (run.size() == 4 * cpu::kMostChainSteps) flush();
        waiting.insert(step->result);
        run.push_back(std::move(*step));
        continue;
      }
      if (!is_simple(*node) || has_effect(*node) || !written_inputs(*node).empty() ||
          std::ranges::any_of(node->inputs,
                              [&](const Var* input) { return waiting.contains(input); }))
        flush();
      for (ir::Block* inner : node->blocks) {
        if (node->kind != Node::Group) fuse(*inner);
      }
      block.nodes.push_back(node);
    }
    flush();
  }

 private:
  /// Steps that pass no values to each other may well differ in shape.
  static std::vector<Steps> connected_parts(const Steps& run) {
    std::vector<size_t> part_of(run.size());
    for (size_t i = 0; i < run.size(); ++i) {
      part_of[i] = i;
      for (size_t earlier = 0; earlier < i; ++earlier) {
        if (contains(run[i].operands, run[earlier].result))
          std::replace(part_of.begin(), part_of.begin() + i, size_t{part_of[earlier]}, i);
      }
    }
    std::vector<Steps> parts(run.size());
    for (size_t i = 0; i < run.size(); ++i) parts[part_of[i]].push_back(run[i]);
    return parts;
  }

  struct Border {
    std::vector<Var*> inputs, outputs;
  };

  /// Nothing if the steps cannot be one group.
  std::optional<Border> border_of(std::span<const PointwiseStep> steps) const {
    Border border;
    for (const PointwiseStep& step : steps) {
      for (Var* operand : step.operands) {
        if (!is_literal(operand) && !contains(border.inputs, operand) &&
            std::ranges::find(steps, operand, &PointwiseStep::result) == steps.end())
          border.inputs.push_back(operand);
      }
      uint32_t inside = 0, as_condition = 0;
      for (const PointwiseStep& user : steps) {
        inside += std::ranges::count(user.result->node->inputs, step.result);
        as_condition +=
            user.result->node->calls("where") && user.operands[0] == step.result ? 1 : 0;
      }
      // A truth value lives as a float, which only `where` may read.
      if (as_condition != (step.op->pointwise->gives_bool ? uses_[step.result->id] : 0))
        return std::nullopt;
      if (inside < uses_[step.result->id]) border.outputs.push_back(step.result);
    }
    if (border.inputs.size() + border.outputs.size() > cpu::kMaxOperands) return std::nullopt;
    return border;
  }

  void add_chain(std::span<const PointwiseStep> steps, ir::Block& block) {
    while (!steps.empty()) {
      size_t length = std::min(steps.size(), cpu::kMostChainSteps);
      while (length > 1 && !border_of(steps.first(length))) --length;
      block.nodes.push_back(length > 1 ? make_group(steps.first(length)) : steps[0].result->node);
      steps = steps.subspan(length);
    }
  }

  /// The group takes over the results, so that their uses stay as they are, and its block is a
  /// copy.
  Node* make_group(std::span<const PointwiseStep> steps) {
    const Border border = *border_of(steps);
    Node* group = graph_.make_node(Node::Group, border.inputs);
    group->text = "pointwise";
    group->native = std::make_shared<PointwiseGroup>(steps, border.inputs, border.outputs);
    ir::Block& body = *graph_.add_block(*group);
    std::unordered_map<const Var*, Var*> renamed;
    for (const PointwiseStep& step : steps)
      body.nodes.push_back(graph_.copy_node(*step.result->node, renamed));
    for (Var* output : border.outputs) {
      body.results.push_back(renamed.at(output));
      group->outputs.emplace_back(output)->node = group;
    }
    return group;
  }

  ir::Graph& graph_;
  const std::vector<uint32_t> uses_;
};

}  // namespace

void fuse_pointwise(ir::Graph& graph) { Fuser(graph).fuse(graph.top()); }

}  // namespace rushlight
