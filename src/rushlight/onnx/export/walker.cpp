#include "rushlight/onnx/export/walker.h"

#include "rushlight/ir/builtin.h"
#include "rushlight/ir/evaluate.h"
#include "rushlight/ir/operators.h"
#include "rushlight/ops/create/copy.ops.h"

namespace rushlight::onnx::exporter {
namespace {

using ir::Node;

/// A file records no gradients, so what a trace assumed about them does not matter.
bool guards_gradients(const Node& node) {
  const Node* source = node.calls("value.guard") ? node.inputs[0]->node : nullptr;
  return source && (source->calls("tensor.requires_grad") || source->calls("tensor.is_leaf") ||
                    source->calls("host.is_grad_enabled"));
}

}  // namespace

Walker::Walker(const ir::Graph& graph, const ExportOptions& options)
    : weights(options.weights.size()),
      graph_(graph),
      options_(options),
      aliases_(graph),
      variables_(graph.var_count()) {
  for (size_t i = 0; i < weights.size(); ++i)
    weight_places_.try_emplace(&options.weights[i].value.impl(), i);
  ir::for_each_node(graph.top(), [&](const Node& node) {
    if (node.kind == Node::Unpack) unpacked_.insert(node.inputs[0]);
  });
}

Datum Walker::run(const Datums& arguments) {
  const ir::Block& top = graph_.top();
  for (size_t i = 0; i < arguments.size(); ++i) variables_[top.parameters[i]->id] = arguments[i];
  // An example goes after its last use, so that the export needs no more memory than a call.
  std::vector<const Node*> last_users(graph_.var_count());
  for (Node* node : top.nodes) {
    ir::for_each_node({.nodes = {node}}, [&](const Node& inner) {
      for (const ir::Var* var : inner.inputs) last_users[var->id] = node;
      for (const ir::Block* block : inner.blocks) {
        for (const ir::Var* var : block->results) last_users[var->id] = node;
      }
    });
  }
  last_users[top.results[0]->id] = nullptr;
  size_t steps = 0;
  for (const Node* node : top.nodes) {
    walk(*node);
    for (const ir::Var* var : node->inputs) {
      if (last_users[var->id] == node) variables_[var->id] = {};
    }
    if (node->kind == Node::Operator && ++steps % (1 + top.nodes.size() / 256) == 0) values.sweep();
  }
  return variables_[top.results[0]->id];
}

Datums Walker::read(const std::vector<ir::Var*>& vars) const {
  Datums found;
  for (const ir::Var* var : vars) found.push_back(variables_[var->id]);
  return found;
}

Datums Walker::walk(const ir::Block& block, const Datums& parameters) {
  for (size_t i = 0; i < parameters.size(); ++i)
    variables_[block.parameters[i]->id] = parameters[i];
  for (const Node* node : block.nodes) walk(*node);
  return read(block.results);
}

void Walker::walk(const Node& node) {
  const ScopedValue<Origin> origin(draft().origin, {name_of(node), node.location});
  Datums results;
  try {
    results = results_of(node, read(node.inputs));
  } catch (const ir::RaisedError&) {
    throw;
  } catch (const Error& error) {
    if (!node.blocks.empty()) throw;
    if (!values.is_speculating) ir::rethrow_at(node.location);
    refuse(format("is under dynamic control flow, and fails on the example inputs ({})",
                  error.what()));
  }
  for (size_t i = 0; i < results.size(); ++i) variables_[node.outputs[i]->id] = results[i];
}

Datums Walker::results_of(const Node& node, const Datums& inputs) {
  switch (node.kind) {
    case Node::Constant:
      return {adopt(node.value, node.output())};
    case Node::Undefined:
      return {values.add_token(Cell::Undefined)};
    case Node::GetSlot:
      return slot_of(node).list();
    case Node::SetSlot:
      slot_of(node).list() = inputs;
      return {};
    case Node::Builtin:
      return {guards_gradients(node) ? Datum() : call_builtin(values, node, inputs)};
    case Node::If:
      return walk_if(node, inputs[0]);
    case Node::Loop:
      return walk_loop(node, inputs);
    case Node::GradMode:
    case Node::Group:
      return walk(*node.blocks[0]);
    case Node::Autocast:
      draft().origin.name = "autocast";
      refuse("picks dtypes as it runs, which a file cannot do");
    case Node::CallNative:
      draft().origin.name = node.text;
      refuse("runs Python or native code, which a file cannot hold");
    case Node::IsInstance:
    case Node::Raise:
      return ir::evaluate(node, items_in(values.example_of(Datum::tuple(inputs))));
    case Node::Operator:
      break;
    default:
      refuse_unless(node.kind != Node::Unpack || !values.items_of(inputs[0]),
                    "takes apart a list whose length depends on a dynamic axis or on data");
      return ir::evaluate(node, inputs);
  }
  if (ir::full_name(*node.op) == "split" && !unpacked_.contains(node.output())) {
    if (const std::optional<Datum> items = values.split_into_items(*node.op, inputs))
      return {*items};
  }
  const auto count = std::ssize(ir::schema_of(*node.op).parameters);
  const Datum result = values.call(*node.op, {inputs.begin(), inputs.begin() + count},
                                   node.variant == Node::Variant::InPlace);
  Datums results = node.outputs.size() == 1 ? Datums{result} : items_in(result);
  for (size_t i = 0; node.variant == Node::Variant::Out && i < results.size(); ++i) {
    values.store(inputs[count + i], results[i]);
    results[i] = inputs[count + i];
  }
  return results;
}

Datum Walker::adopt(const Datum& value, const ir::Var* var) {
  return map_tensors(value, [&](const Tensor& tensor) {
    auto& [original, example] = adopted_[&tensor.impl()];
    if (original.defined()) return example;
    original = tensor;
    // The model's own tensors stay as they are. A second use would also pack and keep a weight,
    // which a copy that shares its bytes avoids.
    const bool is_free =
        tensor.covers_storage() && !tensor.is_cuda() && !tensor.storage().is_pinned();
    example = is_free || !var || aliases_.is_written(var) ? clone(tensor) : tensor;
    const Wire wire = constant(to(tensor.alias(), Device()));
    if (const auto place = weight_places_.find(&tensor.impl()); place != weight_places_.end()) {
      wire->name = options_.weights[place->second].name;
      wire->is_weight = wire->reads_data = true;
      weights[place->second] = wire;
    }
    return values.add_tensor(example, wire).tensor();
  });
}

const Datum& Walker::slot_of(const Node& node) {
  Datum& held = slots_[node.slot.get()];
  if (held.is_none())
    held = Datum::list(
        {adopt(node.slot->get(), node.kind == Node::GetSlot ? node.output() : nullptr)});
  return held;
}

}  // namespace rushlight::onnx::exporter
