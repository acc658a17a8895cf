#include "rushlight/runtime/inference/planner.h"

#include "rushlight/core/grad_mode.h"
#include "rushlight/core/profiler.h"
#include "rushlight/ir/evaluate.h"
#include "rushlight/runtime/inference/fusion.h"
#include "rushlight/runtime/inference/interpreted.h"
#include "rushlight/runtime/inference/layers.h"
#include "rushlight/runtime/inference/lowering.h"
#include "rushlight/runtime/inference/memory.h"

namespace rushlight::inference {
namespace {

using ir::Datum;
using ir::Node;

constexpr int64_t kMaxTrips = 256;

void prefetch(const void* object, size_t bytes) {
  for (size_t i = 0; i < bytes; i += kAlignment)
    __builtin_prefetch(static_cast<const std::byte*>(object) + i);
}

/// Whether the plan would make images channels-last only to normalise them. Eager mode does that in
/// the layout that they have, which spares two transpositions.
bool transposes_in_vain(const Plan& plan) {
  return !plan.steps.empty() && plan.steps[0].as<StridedCopy>() &&
         std::ranges::all_of(plan.steps, [](const Step& step) {
           return step.as<StridedCopy>() || step.as<Statistics>() || step.as<Copy>();
         });
}

}  // namespace

/// One run of the nodes on placeholders.
class Planner::Rehearsal {
 public:
  explicit Rehearsal(const Planner& planner) : planner_(planner) {
    // Fetched one by one, as the nodes come to them, these would each wait for memory.
    for (const Datum& value : planner.constants_) {
      if (value.is_tensor()) prefetch(&value.tensor().impl(), sizeof(TensorImpl));
    }
    for (const Datum& value : planner.constants_) {
      if (value.is_tensor()) prefetch(&value.tensor().storage(), sizeof(Storage));
    }
    for (const Item& item : planner.items_) prefetch(item.node, kAlignment);
    values_ = planner.constants_;
    recorder_.plan.steps.reserve(planner.items_.size());
  }

  Plan record(ir::Operands inputs, std::span<const Input> tensors) && {
    const ir::Block& top = planner_.graph_.top();
    int32_t count = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      values_[top.parameters[i]->id] = map_tensors(inputs[i], [&](const Tensor&) {
        const int32_t index = count++;
        return recorder_.add_input(tensors[index], index);
      });
    }
    const Lowering lowering(recorder_);
    run(planner_.items_);
    for (const ir::Var* result : top.results) recorder_.add_result(values_[result->id]);
    return std::move(recorder_.plan);
  }

 private:
  void run(const std::vector<Item>& items) {
    for (const Item& item : items) {
      const Node& node = *item.node;
      const uint32_t* ids = planner_.ids_.data() + item.first_id;
      const ir::Operands inputs(values_.data(), {ids, item.input_count});
      SmallVector<Datum, 2> outputs(item.output_count);
      if (node.kind == Node::If) {
        const size_t taken = inputs[0].to_bool() ? 0 : 1;
        run(item.blocks[taken]);
        for (size_t i = 0; i < outputs.size(); ++i)
          outputs[i] = values_[node.blocks[taken]->results[i]->id];
      } else if (node.kind == Node::Loop) {
        run_loop(item, inputs, outputs);
      } else if (node.variant == Node::Variant::InPlace) {
        evaluate({.kind = node.kind, .op = node.op}, inputs, outputs);
        recorder_.overwrite(inputs[0].tensor(), outputs[0].tensor());
        outputs[0] = inputs[0];
      } else {
        run_simple(node, inputs, outputs);
      }
      for (size_t i = 0; i < outputs.size(); ++i)
        values_[ids[item.input_count + i]] = std::move(outputs[i]);
    }
  }

  void run_simple(const Node& node, ir::Operands inputs, std::span<Datum> outputs) try {
    evaluate(node, inputs, outputs);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::NotImplemented || node.kind != Node::Operator ||
        outputs.size() != 1)
      throw;
    outputs[0] = add_interpreted(recorder_, node, inputs);
  }

  void run_loop(const Item& loop, ir::Operands inputs, std::span<Datum> carried) {
    const ir::Block& body = *loop.node->blocks[0];
    for (size_t i = 0; i < carried.size(); ++i) carried[i] = inputs[i + 2];
    bool goes_on = inputs[1].to_bool();
    for (int64_t trip = 0; goes_on && trip < inputs[0].to_int(); ++trip) {
      require(trip < kMaxTrips, "short loops");
      values_[body.parameters[0]->id] = trip;
      for (size_t i = 0; i < carried.size(); ++i) values_[body.parameters[i + 1]->id] = carried[i];
      run(loop.blocks[0]);
      goes_on = values_[body.results[0]->id].to_bool();
      for (size_t i = 0; i < carried.size(); ++i) carried[i] = values_[body.results[i + 1]->id];
    }
  }

  const Planner& planner_;
  Recorder recorder_{planner_.weights_};
  std::vector<Datum> values_;
};

Planner::Planner(ir::Graph graph)
    : graph_(std::move(graph)), constants_(graph_.var_count()), items_(list(graph_.top())) {}

std::vector<Planner::Item> Planner::list(const ir::Block& block) {
  std::vector<Item> items;
  for (const Node* node : block.nodes) {
    if (node->kind == Node::Constant) {
      constants_[node->output()->id] = node->value;
      continue;
    }
    Item& item = items.emplace_back(Item{node, static_cast<uint32_t>(ids_.size()),
                                         static_cast<uint32_t>(node->inputs.size()),
                                         static_cast<uint32_t>(node->outputs.size())});
    for (const auto* vars : {&node->inputs, &node->outputs}) {
      for (const ir::Var* var : *vars) ids_.push_back(var->id);
    }
    for (const ir::Block* inner : node->blocks) item.blocks.push_back(list(*inner));
  }
  return items;
}

std::optional<Plan> Planner::plan(ir::Operands inputs, std::span<const Input> tensors) const try {
  const ProfiledScope profiled("plan");
  const NoGradGuard no_grad;
  Plan plan = Rehearsal(*this).record(inputs, tensors);
  fuse_steps(plan, weights_);
  if (transposes_in_vain(plan)) return std::nullopt;
  plan_memory(plan);
  plan.steps.shrink_to_fit();
  return plan;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::OutOfMemory) throw;
  return std::nullopt;
}

}  // namespace rushlight::inference
