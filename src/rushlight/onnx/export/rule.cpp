#include "rushlight/onnx/export/rule.h"

#include "rushlight/ir/operators.h"
#include "rushlight/onnx/export/export.h"

namespace rushlight::onnx::exporter {
namespace {

void for_each_rule(FunctionRef<void(const Rule&)> visit) {
  for (const auto family : {pointwise_rules, shape_rules, index_rules, reduction_rules, layer_rules,
                            image_rules, pooling_rules, sequence_rules, composite_rules}) {
    for (const Rule& rule : family()) visit(rule);
  }
}

bool names(const Rule& rule, std::string_view name) {
  const std::string_view all = rule.names;
  for (size_t at = all.find(name); at != std::string_view::npos; at = all.find(name, at + 1)) {
    const size_t end = at + name.size();
    if ((at == 0 || all[at - 1] == ' ') && (end == all.size() || all[end] == ' ')) return true;
  }
  return false;
}

Wire wire_of(const Argument& argument) {
  if (argument.wire || argument.example.is_none()) return argument.wire;
  const Scalar number = argument.example.to_scalar();
  return scalar(number, number.dtype());
}

Size size_of(const Argument& argument) {
  return argument.wire ? Size::of(reshape(argument.wire, {})) : argument.example.to_int();
}

[[noreturn]] void refuse_dynamic(const Operator& op, size_t parameter) {
  refuse(format("needs a constant '{}'", ir::schema_of(op).parameters[parameter].name));
}

bool is_static(const Argument& argument) {
  if (!argument.wire) return std::ranges::all_of(argument.items, is_static);
  return argument.example.is_tensor() && are_static(argument.wire.sizes());
}

}  // namespace

size_t Call::index(std::string_view parameter) const {
  const auto& parameters = ir::schema_of(*op).parameters;
  return std::ranges::find(parameters, parameter, &Parameter::name) - parameters.begin();
}

bool Call::is_static() const { return std::ranges::all_of(arguments, exporter::is_static); }

Wire Call::operator[](size_t i) const { return has(i) ? wire_of(arguments[i]) : Wire(); }

Wires Call::list(size_t i) const {
  Wires wires;
  for (const Argument& item : arguments.at(i).items) wires.push_back(wire_of(item));
  return wires;
}

Size Call::size(size_t i) const { return size_of(arguments.at(i)); }

Sizes Call::sizes(size_t i, size_t count) const {
  if (!arguments.at(i).example.has_items()) return Sizes(count, size(i));
  Sizes values;
  for (const Argument& item : arguments[i].items) values.push_back(size_of(item));
  return values.size() == 1 ? Sizes(count, values[0]) : values;
}

Shape Call::ints(size_t i, size_t count) const {
  const Sizes values = sizes(i, count);
  if (!are_static(values)) refuse_dynamic(*op, i);
  return values_of(values);
}

Scalar Call::number(size_t i) const {
  const Wire given = (*this)[i];
  if (!given.known()) refuse_dynamic(*op, i);
  return given.known()->item();
}

int64_t Call::dim(size_t i) const { return wrap_dim(integer(i), (*this)[0].rank()); }

Shape Call::dims(size_t i) const {
  Shape given = has(i) ? ints(i) : Shape();
  return given.empty() ? dims_between(0, (*this)[0].rank()) : given;
}

const Rule* find_rule(const Operator& op, int64_t opset) {
  std::string_view name = op.name;
  if (name.ends_with('_')) name.remove_suffix(1);
  const std::string form = format("{}.{}", name, ir::schema_of(op).overload);
  for (const std::string_view wanted : {std::string_view(form), name}) {
    const Rule* best = nullptr;
    bool is_named = false;
    for_each_rule([&](const Rule& rule) {
      if (!names(rule, wanted)) return;
      is_named = true;
      if (rule.since <= opset && (!best || rule.since > best->since)) best = &rule;
    });
    if (is_named) return best;
  }
  return nullptr;
}

Wires apply_rule(const Call& call) {
  const Rule* rule = find_rule(*call.op, opset());
  if (!rule) {
    const bool is_inner = draft().origin.name != call.op->name;
    refuse(
        format("{}has no equivalent", is_inner ? format("calls '{}', which ", call.op->name) : ""));
  }
  if (rule->lower) return rule->lower(call);
  const bool gives_bool = call.op->pointwise && call.op->pointwise->gives_bool;
  const DType dtype = gives_bool ? call.operand_dtype : call.dtype();
  // Nearly all of ONNX's mathematics lacks bfloat16 until opset 22.
  const DType wide = dtype == DType::BFloat16 ? DType::Float32 : widened(dtype);
  Wires operands;
  for (size_t i = 0; i < call.arguments.size(); ++i) operands.push_back(cast(call[i], wide));
  Wire result = apply_formula(*rule, *call.op, operands);
  // A formula may not mention an operand at all.
  if (result.rank() < call.results[0].dim()) result = expand(result, operands[0].sizes());
  return {result};
}

}  // namespace rushlight::onnx::exporter

namespace rushlight::onnx {

std::vector<Support> export_support() {
  std::vector<Support> rows;
  for (const Operator* op : operator_table()) {
    Support row{ir::full_name(*op), 0, {}};
    const exporter::Rule* last = nullptr;
    for (int64_t opset = kFirstOpset; opset <= kLastOpset; ++opset) {
      const exporter::Rule* rule = exporter::find_rule(*op, opset);
      if (rule == last) continue;
      if (!last) row.since = opset;
      if (!row.limits.empty() && row.limits.back().last > opset) row.limits.back().last = opset - 1;
      if (*rule->limits != '\0') row.limits.push_back({opset, kLastOpset, rule->limits});
      last = rule;
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace rushlight::onnx
