#include "rushlight/ir/evaluate.h"

#include <numeric>
#include <unordered_set>

#include "rushlight/ir/builtin.h"
#include "rushlight/ir/module.h"

namespace rushlight::ir {
namespace {

std::vector<Datum> copies_of(Operands inputs) {
  std::vector<Datum> items;
  items.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) items.push_back(inputs[i]);
  return items;
}

void unpack(std::span<const Datum> items, std::span<Datum> outputs) {
  RL_CHECK_AS(Value, items.size() == outputs.size(), "{} values to unpack (expected {}, got {})",
              items.size() > outputs.size() ? "too many" : "not enough", outputs.size(),
              items.size());
  std::ranges::copy(items, outputs.begin());
}

/// Whether the container is among the parts of a value, at any depth.
bool holds(const Datum& value, const Datum& container) {
  std::vector<const Datum*> unread{&value};
  std::unordered_set<const void*> seen;
  bool is_found = false;
  const auto visit = [&](const Datum& part) {
    is_found |= part.is_same(container);
    if (part.has_items() ? seen.insert(part.items().data()).second
                         : part.is(Datum::Tag::Dict) && seen.insert(&part.dict()).second)
      unread.push_back(&part);
  };
  while (!unread.empty() && !is_found) {
    const Datum& next = *unread.back();
    unread.pop_back();
    if (next.has_items()) std::ranges::for_each(next.items(), visit);
    if (next.is(Datum::Tag::Dict))
      next.dict().for_each([&](const Datum&, const Datum& part) { visit(part); });
  }
  return is_found;
}

/// Values are counted, not collected, so a container that held itself would never be freed.
Datum write_without_cycle(const Builtin& builtin, Operands inputs) {
  const Datum& target = inputs[0];
  bool is_suspect = false;
  for (size_t i = 1; i < inputs.size(); ++i)
    is_suspect = is_suspect || inputs[i].is_same(target) || holds(inputs[i], target);
  Datum result = builtin.run(inputs);
  if (!is_suspect || !holds(target, target)) return result;
  target.is(Datum::Tag::Dict) ? target.dict().clear() : target.list().clear();
  fail(ErrorKind::Value, "a list or a dict cannot hold itself");
}

}  // namespace

bool may_make_cycle(const Node& node) {
  return (node.builtin->flags & Builtin::kWritesFirst) != 0 &&
         node.inputs[0]->type.mentions(Type::Any);
}

bool is_simple(const Node& node) {
  return node.kind <= Node::SetSlot || node.kind == Node::CallNative || node.kind == Node::Raise;
}

void call_operator(const Node& node, const Schema& schema, Arguments arguments, Operands inputs,
                   std::span<Datum> outputs) {
  if (node.variant == Node::Variant::InPlace) {
    outputs[0] = call_in_place(*node.op, arguments);
  } else if (node.variant == Node::Variant::Out) {
    std::vector<Tensor> targets;
    for (size_t i = arguments.size(); i < inputs.size(); ++i) targets.push_back(inputs[i].tensor());
    call_out(*node.op, arguments, targets);
    std::ranges::copy(targets, outputs.begin());
  } else {
    Value result = call(*node.op, arguments);
    if (outputs.size() == 1 && !result.get_if<Tensor>()) {
      outputs[0] = to_datum(result, schema.results[0].type);
    } else if (!outputs.empty()) {
      std::ranges::move(result.tensors(), outputs.begin());
    }
  }
}

void evaluate(const Node& node, Operands inputs, std::span<Datum> outputs) {
  switch (node.kind) {
    case Node::Constant:
      outputs[0] = node.value;
      return;
    case Node::Undefined:
      return;
    case Node::Operator: {
      const Schema& schema = schema_of(*node.op);
      SmallVector<Value, 12> arguments;
      for (size_t i = 0; i < schema.parameters.size(); ++i)
        arguments.push_back(to_value(inputs[i], schema.parameters[i].type));
      return call_operator(node, schema, arguments, inputs, outputs);
    }
    case Node::Builtin:
      outputs[0] = may_make_cycle(node) ? write_without_cycle(*node.builtin, inputs)
                                        : node.builtin->run(inputs);
      return;
    case Node::MakeTuple:
      outputs[0] = Datum::tuple(copies_of(inputs), node.outputs[0]->type.fields());
      return;
    case Node::MakeList:
      outputs[0] = Datum::list(copies_of(inputs));
      return;
    case Node::MakeDict: {
      auto dict = Ref<Dict>::make();
      for (size_t i = 0; i < inputs.size(); i += 2) dict->set(inputs[i], inputs[i + 1]);
      outputs[0] = std::move(dict);
      return;
    }
    case Node::Unpack:
      return unpack(inputs[0].items(), outputs);
    case Node::Cast:
      outputs[0] = inputs[0];
      return;
    case Node::IsInstance:
      outputs[0] = is_instance(inputs[0], node.type);
      return;
    case Node::GetSlot:
      outputs[0] = node.slot->get();
      return;
    case Node::SetSlot:
      return node.slot->set(inputs[0]);
    case Node::CallNative:
      node.native->run(inputs, outputs);
      return;
    case Node::Raise:
      throw RaisedError(node.text, inputs[0].str());
    default:
      fail(ErrorKind::Runtime, "a {} node cannot be evaluated alone", name_of(node));
  }
}

std::vector<Datum> evaluate(const Node& node, std::span<const Datum> inputs) {
  std::vector<uint32_t> indices(inputs.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::vector<Datum> outputs(node.outputs.size());
  evaluate(node, Operands(inputs.data(), indices), outputs);
  return outputs;
}

}  // namespace rushlight::ir
