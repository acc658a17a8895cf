// Control flow, sequences and optionals.
#include "rushlight/onnx/import/call.h"
#include "rushlight/onnx/import/control.h"

namespace rushlight::onnx::importing {
namespace {

Symbol if_rule(Call& node) {
  return node.give_all(branch(
      is_true(node[0]), [&] { return node.run(node.graph("then_branch"), {}); },
      [&] { return node.run(node.graph("else_branch"), {}); }));
}

/// The inputs from `first` up to `end`, none of which may be left out.
Symbols inputs_between(const Call& node, size_t first, size_t end) {
  Symbols inputs;
  for (size_t i = first; i < end; ++i) inputs.push_back(node[i]);
  return inputs;
}

size_t stacked_count(const Graph& body, size_t others) {
  RL_CHECK(body.outputs.size() >= others, "its body has too few outputs");
  return body.outputs.size() - others;
}

Symbol loop_rule(Call& node) {
  const Graph& body = node.graph("body");
  const Symbols carried = inputs_between(node, 2, node.inputs.size());
  const Symbol condition = node.optional(1);
  const auto trip = [&](Int number, Symbols values) {
    values.insert(values.begin(), {integers({number}, 0), scalar(true, DType::Bool)});
    const Symbols results = node.run(body, values);
    return Trip{{results.begin() + 1, results.end()}, is_true(results[0])};
  };
  return node.give_all(loop(node.optional(0) ? to_int(node[0]) : kEnd,
                            condition ? is_true(condition) : nullptr, carried,
                            stacked_count(body, carried.size() + 1), trip));
}

Symbol scan(Call& node) {
  RL_CHECK_AS(NotImplemented, node.opset >= 9, "it is supported from opset 9");
  const int64_t count = node.integer("num_scan_inputs");
  RL_CHECK(count >= 1 && count <= std::ssize(node.inputs), "it cannot scan {} inputs", count);
  const size_t states = node.inputs.size() - count;
  const auto setting = [&](const char* name, size_t index) {
    const Sizes values = node.list(name);
    RL_CHECK(values.empty() || index < values.size(), "its attribute '{}' is too short", name);
    return values.empty() ? 0 : values[index];
  };
  Symbols scanned = inputs_between(node, states, node.inputs.size());
  for (size_t i = 0; i < scanned.size(); ++i) {
    scanned[i] = move_axis(scanned[i], setting("scan_input_axes", i), 0);
    if (setting("scan_input_directions", i) != 0) scanned[i] = flip(scanned[i], 0);
  }
  const Graph& body = node.graph("body");
  Symbols results = loop(size(scanned[0], 0), nullptr, inputs_between(node, 0, states),
                         stacked_count(body, states), [&](Int number, Symbols values) {
                           for (const Symbol x : scanned) values.push_back(select(x, 0, number));
                           return Trip{node.run(body, values)};
                         });
  for (size_t i = 0; states + i < results.size(); ++i) {
    Symbol& result = results[states + i];
    if (setting("scan_output_directions", i) != 0) result = flip(result, 0);
    result = move_axis(result, 0, setting("scan_output_axes", i));
  }
  return node.give_all(results);
}

/// A sequence is a list that nothing writes to once it is made.
Symbol sequence_of(const Symbols& items, DType dtype) {
  Form form{.dtype = dtype, .has_no_items = true};
  std::vector<ir::Var*> vars;
  for (const Symbol item : items) {
    form = join(form, *item);
    vars.push_back(var_of(item));
  }
  return variable(emitter().builder.list(std::move(vars), ir::Type::Tensor), form);
}

Int length_of(Symbol sequence) { return {builtin("seq.len", {sequence}), true}; }

Symbol item_of(Symbol sequence, Int index) {
  return variable(builtin("seq.getitem", {sequence, index}),
                  {sequence.dtype(), sequence->sizes, sequence->is_certain});
}

Symbol appended(Symbol sequence, Symbol item) {
  return variable(builtin("seq.add", {sequence, sequence_of({item}, item.dtype())}),
                  join(*sequence, *item));
}

Symbol insert(Call& node) {
  if (!node.optional(2)) return appended(node[0], node[1]);
  ir::Var* copy = builtin("list.copy", {node[0]});
  builtin("list.insert", {copy, to_int(node[2]), node[1]});
  return variable(copy, join(*node[0], *node[1]));
}

Symbol erase(Call& node) {
  ir::Var* copy = builtin("list.copy", {node[0]});
  builtin("list.delitem", {copy, node.optional(1) ? to_int(node[1]) : -1});
  return variable(copy, *node[0]);
}

Symbol concatenate_sequence(Call& node) {
  const bool adds_axis = node.flag("new_axis");
  return call(adds_axis ? "stack" : "cat", {node[0], node.integer("axis")},
              node[0].blurred(adds_axis ? 1 : 0));
}

Symbol split_to_sequence(Call& node) {
  const Symbol x = node[0], lengths = node.optional(1);
  const int64_t axis = node.integer("axis", 0);
  const bool drops_axis = !lengths && !node.flag("keepdims", true);
  const Arg parts = !lengths              ? Arg(1)
                    : lengths.rank() == 0 ? Arg(to_int(lengths))
                                          : int_list(lengths);
  const Symbol pieces = drops_axis ? call("unbind", {x, axis}) : call("split", {x, parts, axis});
  return variable(builtin("seq.list", {pieces}), x.blurred(drops_axis ? -1 : 0));
}

Symbol map_sequences(Call& node) {
  const Graph& body = node.graph("body");
  Symbols results;
  for (const ValueInfo& output : body.outputs)
    results.push_back(sequence_of({}, checked_dtype(output.element_type)));
  return node.give_all(
      loop(length_of(node[0]), nullptr, results, 0, [&](Int number, Symbols lists) {
        Symbols items = inputs_between(node, 0, node.inputs.size());
        for (Symbol& item : items)
          if (item->var && item->var->type.is(ir::Type::List)) item = item_of(item, number);
        items = node.run(body, items);
        for (size_t i = 0; i < lists.size(); ++i) lists[i] = appended(lists[i], items[i]);
        return Trip{lists};
      }));
}

Symbol optional(Call& node) {
  if (node.optional(0)) return node[0];
  const Attribute* type = node.find("type");
  RL_CHECK(type != nullptr, "it has neither an input nor a type");
  return variable(emitter().builder.cast(var_of(nullptr), ir::Type::optional(type_of(type->type))),
                  form_of(type->type));
}

bool may_be_none(Symbol value) { return value->var && value->var->type.includes(ir::Type::None); }

Symbol has_element(Call& node) {
  const Symbol value = node.optional(0);
  if (!value || !may_be_none(value)) return scalar(static_cast<bool>(value), DType::Bool);
  return variable(
      on_device(builtin("tensor.from_data", {builtin("value.is_not", {value, nullptr})})),
      of_rank(DType::Bool, 0));
}

Symbol get_element(Call& node) {
  const Symbol value = node[0];
  if (!may_be_none(value)) return value;
  raise_if(builtin("value.is_", {value, nullptr}), "the optional has no element");
  return variable(emitter().builder.cast(value->var, value->var->type.without(ir::Type::None)),
                  *value);
}

constexpr Rule kRules[] = {
    {"If", 1, "then_branch else_branch", if_rule},
    {"Loop", kAny, "body", loop_rule},
    {"Scan", kAny,
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions",
     scan},

    {"ConcatFromSequence", 1, "axis new_axis", concatenate_sequence},
    {"SequenceAt", 2, "", [](Call& node) { return item_of(node[0], to_int(node[1])); }},
    {"SequenceConstruct", kAny, "",
     [](Call& node) { return sequence_of(node.inputs, node[0].dtype()); }},
    {"SequenceEmpty", 0, "dtype",
     [](Call& node) { return sequence_of({}, node.dtype("dtype", DType::Float32)); }},
    {"SequenceErase", 2, "", erase},
    {"SequenceInsert", 3, "", insert},
    {"SequenceLength", 1, "", [](Call& node) { return integers({length_of(node[0])}, 0); }},
    {"SequenceMap", kAny, "body", map_sequences},
    {"SplitToSequence", 2, "axis keepdims", split_to_sequence},

    {"Optional", 1, "type", optional},
    {"OptionalGetElement", 1, "", get_element},
    {"OptionalHasElement", 1, "", has_element},
};

}  // namespace

Rules flow_rules() { return kRules; }

}  // namespace rushlight::onnx::importing
