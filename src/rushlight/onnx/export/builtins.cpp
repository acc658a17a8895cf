// Builtins on values that are computed when the model runs.

#include "rushlight/ir/builtin.h"
#include "rushlight/ir/evaluate.h"
#include "rushlight/onnx/export/values.h"
#include "rushlight/ops/create/copy.ops.h"

namespace rushlight::onnx::exporter {
namespace {

bool is_among(std::string_view name, std::string_view names) {
  return format(" {} ", names).find(format(" {} ", name)) != std::string::npos;
}

/// These give the same for all inputs with the example's dtypes and ranks.
constexpr std::string_view kStaticQueries =
    "tensor.dim tensor.element_size tensor.dtype tensor.device tensor.is_cuda tensor.requires_grad "
    "tensor.is_leaf";
/// These move the items of containers about, and look at none.
constexpr std::string_view kRearrangements =
    "seq.len seq.getitem seq.slice seq.add seq.mul seq.list seq.tuple seq.reversed list.append "
    "list.extend list.iadd list.imul list.insert list.setitem list.delitem list.setslice "
    "list.delslice list.pop list.clear list.reverse list.copy";

/// Where the operator's name is not the builtin's.
constexpr std::pair<std::string_view, std::string_view> kOperators[] = {
    {"truediv", "true_divide"}, {"floordiv", "floor_divide"}, {"mod", "remainder"}, {"fabs", "abs"},
    {"min", "minimum"},         {"max", "maximum"},
};

/// The answer to a comparison, if what is known of the integers gives it.
std::optional<bool> decide(std::string_view relation, Size a, Size b) {
  const Size difference = a - b;
  const bool above =
      (difference - 1).is_natural() || (b.is_static() && b.value() < 0 && a.is_natural());
  const bool below = (b - a - 1).is_natural();
  const bool at_least = above || difference.is_natural(), at_most = below || (b - a).is_natural();
  if (relation == "eq" || relation == "ne")
    return a == b || above || below ? std::optional((a == b) == (relation == "eq")) : std::nullopt;
  if (relation == "lt" || relation == "ge")
    return below || at_least ? std::optional(below == (relation == "lt")) : std::nullopt;
  return above || at_most ? std::optional(above == (relation == "gt")) : std::nullopt;
}

/// One of Python's operations on numbers. With `gives_real`, integers are converted first.
Wire compute(std::string_view name, Wires x, bool gives_real) {
  if (is_among(name, "int float pos index")) return x[0];
  if (is_among(name, "and_ or_ xor")) {
    const DType dtype = promote_types(x[0].dtype(), x[1].dtype());
    const Wire a = cast(x[0], dtype), b = cast(x[1], dtype);
    return name == "and_" ? a & b : name == "or_" ? a | b : a ^ b;
  }
  const bool is_real = gives_real || std::ranges::any_of(x, &Wire::is_floating);
  if (!is_real && x.size() == 2) {
    const Size a = Size::of(x[0]), b = Size::of(x[1]);
    if (name == "add" || name == "sub") return (name == "add" ? a + b : a - b).wire();
    if (name == "mul" || name == "floordiv") return (name == "mul" ? a * b : a / b).wire();
    if (name == "mod") return (a - a / b * b).wire();
    if (name == "lshift" || name == "rshift") {
      const Size factor = int64_t{1} << std::clamp<int64_t>(b.value(), 0, 62);
      return (name == "lshift" ? a * factor : a / factor).wire();
    }
    if (is_among(name, "eq ne lt le gt ge")) {
      if (const auto answer = decide(name, a, b)) return scalar(*answer, DType::Bool);
    }
  }
  for (Wire& operand : x) operand = cast(operand, is_real ? DType::Float64 : DType::Int64);
  if (name == "add" || name == "sub") return name == "add" ? x[0] + x[1] : x[0] - x[1];
  if (name == "log" && x.size() == 2) return formula("log(x) / log(base)", "x base", x);
  refuse_unless(name != "round" || x.size() == 1, "cannot round a dynamic number to digits");
  for (const auto& [builtin, op] : kOperators) name = builtin == name ? op : name;
  return pointwise(name, x);
}

class BuiltinCall {
 public:
  BuiltinCall(Values& values, const ir::Node& node, const Datums& arguments)
      : values_(values),
        node_(node),
        a_(arguments),
        name_(node.builtin->name),
        member_(name_.substr(name_.find('.') + 1)) {}

  Datum run() {
    if (name_ == "host.print" || name_ == "host.warn") return {};
    if (name_ == "future.wait" || name_ == "tensor.requires_grad_") return a_[0];
    if (name_ == "value.is_" || name_ == "value.is_not") return evaluate(a_);
    if (is_among(name_, kStaticQueries)) return example();
    if (name_.starts_with("tensor.")) return on_tensor();
    if (std::ranges::any_of(a_, [&](const Datum& x) { return values_.items_of(x); }))
      return on_items();
    const bool has_dynamic_key =
        a_.size() > 1 && values_.is(a_[1], Cell::Number) && name_ != "list.append";
    if (name_ == "seq.getitem" && has_dynamic_key) return choose();
    if (is_among(name_, kRearrangements) || name_.starts_with("dict.")) {
      const bool has_dynamic_bound =
          name_.ends_with("slice") && !values_.constant_of(Datum::tuple({&a_[1], &a_[3] + 1}));
      refuse_unless(!has_dynamic_key && !has_dynamic_bound && !values_.find(a_[0]),
                    "needs a constant index or key");
      return evaluate(a_);
    }
    const bool writes = (node_.builtin->flags & ir::Builtin::kWritesFirst) != 0;
    if (values_.constant_of(Datum::tuple(a_))) {
      refuse_unless(!writes || !node_.inputs[0]->type.mentions(ir::Type::Tensor),
                    "has no equivalent for tensors");
      return evaluate(writes || node_.output()->type.is_mutable()
                          ? a_
                          : items_in(*values_.constant_of(Datum::tuple(a_))));
    }
    if (node_.output()->type.is(ir::Type::Str)) return values_.add_token(Cell::Text, example());
    refuse_unless(!writes, "has no equivalent for dynamic values");
    return name_ == "value.guard" ? guard() : on_numbers();
  }

 private:
  Datum evaluate(const Datums& arguments) const { return ir::evaluate(node_, arguments)[0]; }
  Datum example() const { return evaluate(items_in(values_.example_of(Datum::tuple(a_)))); }
  Wire number(const Datum& value) { return reshape(values_.read(value), {}); }

  Wire truth(const Datum& value) {
    return is_container(value) ? scalar(is_true(value), DType::Bool)
                               : cast(number(value), DType::Bool);
  }

  Wire are_equal(const Datum& x, const Datum& y) {
    const auto is_numeric = [&](const Datum& value) {
      return value.is_number() || value.is_tensor();
    };
    if (is_numeric(x) && is_numeric(y)) return compute("eq", {number(x), number(y)}, false);
    if (!x.has_items() || x.tag() != y.tag() || x.items().size() != y.items().size()) {
      refuse_unless(
          !x.is(Datum::Tag::Dict) && !values_.is(x, Cell::Text) && !values_.is(y, Cell::Text),
          "cannot compare these dynamic values");
      return scalar(equals(values_.example_of(x), values_.example_of(y)), DType::Bool);
    }
    Wire all = scalar(true, DType::Bool);
    for (size_t i = 0; i < x.items().size(); ++i) all = all & are_equal(x.items()[i], y.items()[i]);
    return all;
  }

  Datum guard() {
    example();
    const bool is_branch = a_[1].is(Datum::Tag::Bool);
    const Wire holds = !is_branch        ? are_equal(a_[0], a_[1])
                       : a_[1].to_bool() ? truth(a_[0])
                                         : ~truth(a_[0]);
    if (holds.known()) return {};
    const auto& line = node_.location.line;
    if (is_branch && line && draft().is_assertion && draft().is_assertion(*line))
      return require(holds), Datum();
    draft().origin.name.clear();
    if (holds->reads_data)
      refuse(
          "the model reads a tensor's values in Python, which a trace cannot follow; script that "
          "part");
    const Wires sides = holds->maker->op == "Equal" ? holds->maker->inputs : Wires{holds, holds};
    for (const int i : {0, 1}) {
      if (sides[i].known() && !sides[1 - i]->axis.empty()) {
        refuse(
            format("the model's Python code fixes the dynamic axis '{}' at {}; write `x.size(0)` "
                   "for `len(x)`, or script that part",
                   sides[1 - i]->axis, sides[i].known()->item()));
      }
    }
    require(holds);
    // Axes of one name are equal by the user's own word.
    if (!sides[0]->axis.empty() && sides[0]->axis == sides[1]->axis) return {};
    draft().assumptions.push_back(node_.location);
    return {};
  }

  Datum on_numbers() {
    const Datum result = example();
    const auto give = [&](Wire wire) { return values_.add_number(result, wire); };
    if (name_ == "value.bool" || name_ == "value.not_")
      return give(member_ == "bool" ? truth(a_[0]) : ~truth(a_[0]));
    if (name_ == "value.eq" || name_ == "value.ne")
      return give(member_ == "eq" ? are_equal(a_[0], a_[1]) : ~are_equal(a_[0], a_[1]));
    if (is_among(name_, "seq.contains seq.any seq.all")) {
      Wire any = scalar(false, DType::Bool);
      for (const Datum& item : a_[0].items())
        any = any | (member_ == "contains" ? are_equal(item, a_[1])
                     : member_ == "any"    ? truth(item)
                                           : ~truth(item));
      return give(member_ == "all" ? ~any : any);
    }
    const bool folds = is_among(name_, "seq.min seq.max seq.sum math.prod");
    refuse_unless(folds || is_among(name_.substr(0, name_.find('.')), "number math range"),
                  "has no equivalent for dynamic values");
    Wires x;
    for (const Datum& argument : a_) {
      for (const Datum& item : argument.has_items() ? items_in(argument) : Datums{argument})
        x.push_back(number(item));
    }
    if (name_ == "range.length") {
      const Size step = Size::of(x[2]), span = Size::of(x[1]) - Size::of(x[0]);
      const Size length = step == 1 ? span : (span * -1) / step * -1;
      return give(length.is_natural() ? length.wire() : maximum(length.wire(), Size(0).wire()));
    }
    const bool is_real = result.is(Datum::Tag::Float);
    if (member_ == "divmod") {
      return Datum::tuple({values_.add_number(result.items()[0], compute("floordiv", x, false)),
                           values_.add_number(result.items()[1], compute("mod", x, false))});
    }
    refuse_unless(result.is_number(), "has no equivalent for dynamic values");
    if (!folds) return give(compute(member_, x, is_real));
    Wire total = x[0];
    for (size_t i = 1; i < x.size(); ++i)
      total = compute(member_ == "sum"    ? "add"
                      : member_ == "prod" ? "mul"
                                          : member_,
                      {total, x[i]}, is_real);
    return give(total);
  }

  /// An item of a list, by a dynamic index.
  Datum choose() {
    const Datum result = example();
    Wires items;
    Kin kin;
    for (const Datum& item : a_[0].items()) {
      items.push_back(values_.read(item));
      kin.merge(values_.kin_of(item));
      refuse_unless(
          items.back().sizes() == items[0].sizes() && items.back().dtype() == items[0].dtype(),
          "needs items of one shape and dtype for a dynamic index");
    }
    const Wire chosen = select(stack(items, 0), 0, Size::of(number(a_[1])));
    return result.is_number() ? values_.add_number(result, chosen)
                              : add_kin(result.tensor(), chosen, kin);
  }

  Datum add_kin(const Tensor& example, Wire wire, const Kin& kin) {
    Datum tensor = values_.add_tensor(example.alias(), wire);
    values_.relate(tensor, kin);
    return tensor;
  }

  /// With a list whose length is dynamic.
  Datum on_items() {
    const Cell* cell = values_.items_of(a_[0]);
    const bool extends = is_among(name_, "list.append list.extend list.iadd seq.add");
    refuse_unless(cell && (a_.size() < 2 || !values_.items_of(a_[1])) &&
                      (!extends || cell->wire->is_sequence) &&
                      (extends || is_among(member_, "len getitem list tuple copy bool not_")),
                  "has no equivalent for a list whose length is dynamic");
    const Datum token = a_[0].items()[0];
    Wire items = values_.read(token);
    Datums examples = items_in(cell->example);
    if (is_among(member_, "len bool not_")) {
      const Wire length = items->is_sequence ? emit("SequenceLength", {items}, DType::Int64, {})
                                             : items.size(0).wire();
      length->is_natural = true;
      return values_.add_number(example(), member_ == "not_" ? ~cast(length, DType::Bool) : length);
    }
    if (member_ == "getitem") {
      const Wire index = cast(number(a_[1]), DType::Int64);
      const Wire item = items->is_sequence
                            ? emit("SequenceAt", {items, index}, items.dtype(), items.sizes())
                            : select(items, 0, Size::of(index));
      return add_kin(examples.empty() && cell->item.defined() ? cell->item : example().tensor(),
                     item, values_.kin_of(token));
    }
    Kin kin = values_.kin_of(token);
    for (const Datum& item : !extends              ? Datums()
                             : member_ == "append" ? Datums{a_[1]}
                                                   : items_in(a_[1])) {
      items = append(items, values_.read(item));
      examples.push_back(item);
      kin.merge(values_.kin_of(item));
    }
    const Datum longer = values_.add_token(Cell::Items, Datum::list(examples), items);
    values_.find(longer)->item = cell->item;
    values_.relate(longer, kin);
    if (!name_.starts_with("list.") || member_ == "copy")
      return node_.output()->type.is(ir::Type::List) ? Datum::list({longer})
                                                     : Datum::tuple({longer});
    a_[0].list() = {longer};
    return member_ == "iadd" ? a_[0] : Datum();
  }

  /// Numbers for the elements of a tensor, nested as the example is.
  Datum unpack(Wire x, const Datum& example) {
    if (!example.has_items()) return values_.add_number(example, reshape(x, {}));
    Datums items = items_in(example);
    if (x.rank() == 0) x = flatten(x);
    for (int64_t i = 0; i < x.size(0).value(); ++i) items[i] = unpack(select(x, 0, i), items[i]);
    return with_items(example, items);
  }

  Wire pack(const Datum& data, DType dtype) {
    if (!data.has_items()) return cast(values_.read(data), dtype);
    Wires items;
    for (const Datum& item : data.items()) items.push_back(pack(item, dtype));
    return items.empty() ? full({0}, 0, dtype) : stack(items, 0);
  }

  Datum from_data(const Datum& data, const Datum& dtype) {
    const ir::Builtin& builtin = *ir::find_builtins("tensor.from_data")[0];
    const Datums arguments{values_.example_of(data), dtype};
    const Tensor made = builtin.run({arguments.data(), std::array{0U, 1U}}).tensor();
    const bool is_plain = !ir::type_of(data).mentions(ir::Type::Tensor);
    return values_.add_tensor(made, is_plain ? constant(clone(made)) : pack(data, made.dtype()));
  }

  /// The view that the basic subscripts select. `indices` gets the tensors that are to index it.
  Datum subscript(size_t first, Datums& indices) {
    const auto is_mask = [](const Tensor& index) { return index.dtype() <= DType::UInt8; };
    Datums items(a_.begin() + static_cast<int64_t>(first), a_.end());
    Datum view = a_[0];
    int64_t spare = view.tensor().dim(), dim = 0, indexed = 0;
    for (Datum& item : items) {
      if (item.is(Datum::Tag::List) || values_.example_of(item).is(Datum::Tag::Bool))
        item = from_data(item,
                         item.has_items() && item.items().empty() ? Datum(DType::Int64) : Datum());
      if (values_.is(item, Cell::Tensor) && is_mask(item.tensor())) {
        spare -= item.tensor().dim();
      } else if (!item.is_none() && !item.is(Datum::Tag::Str)) {
        --spare;
      }
    }
    for (Datum item : items) {
      if (item.is(Datum::Tag::Str)) {
        dim += std::exchange(spare, 0);
      } else if (item.is_none()) {
        view = values_.call("unsqueeze", {view, dim++});
      } else if (item.has_items()) {
        const std::span<const Datum> bounds = item.items();
        view = values_.call(
            "_slice", {view, dim++, bounds[0], bounds[1], bounds[2].is_none() ? 1 : bounds[2]});
      } else if (!values_.is(item, Cell::Tensor) ||
                 (item.tensor().dim() == 0 && !is_mask(item.tensor()))) {
        view = values_.call("select", {view, dim, item});
      } else {
        if (item.tensor().dim() == 0) {
          view = values_.call("unsqueeze", {view, dim});
          item = values_.call("unsqueeze", {item, 0});
        }
        indices.resize(indices.size() + dim - indexed);
        indices.push_back(item);
        indexed = dim += is_mask(item.tensor()) ? item.tensor().dim() : 1;
      }
    }
    return view;
  }

  Datum assign() {
    Datums indices;
    const Datum view = subscript(2, indices);
    Datum value = a_[1];
    if (!values_.is(value, Cell::Tensor))
      value = values_.call(
          "full", {Datum::tuple({}), value, view.tensor().dtype(), view.tensor().device()});
    while (value.tensor().dim() > 0 && values_.read(value).size(0) == 1 &&
           (!indices.empty() || value.tensor().dim() > view.tensor().dim()))
      value = values_.call("squeeze", {value, Datum::integers({0})});
    if (indices.empty()) return values_.call("copy_", {view, value}), Datum();
    if (value.tensor().dim() == 0) value = values_.call("to.dtype", {value, view.tensor().dtype()});
    return values_.call("index_put_", {view, Datum::tuple(indices), value}), Datum();
  }

  Datum on_tensor() {
    if (member_ == "from_data") return from_data(a_[0], a_.size() > 1 ? a_[1] : Datum());
    if (member_ == "setitem") return assign();
    if (member_ == "data") return values_.call("detach", a_);
    if (member_ == "getitem") {
      Datums indices;
      const Datum view = subscript(1, indices);
      return indices.empty() ? view : values_.call("_index", {view, Datum::tuple(indices)});
    }
    Datum result = example();
    const Wire x = values_.read(a_[0]);
    if (is_among(member_, "item int float tolist to_ints")) return unpack(x, result);
    if (is_among(member_, "stride storage_offset") && are_static(x.sizes())) return result;
    refuse_unless(is_among(member_, "shape size len"), "has no equivalent here");
    if (!result.has_items())
      return values_.add_number(result,
                                x.size(a_.size() > 1 ? Size::of(number(a_[1])).value() : 0).wire());
    Datums sizes = items_in(result);
    for (int64_t d = 0; d < x.rank(); ++d)
      sizes[d] = values_.add_number(sizes[d], x.size(d).wire());
    return Datum::tuple(sizes);
  }

  Values& values_;
  const ir::Node& node_;
  const Datums& a_;
  std::string_view name_, member_;
};

}  // namespace

Wire append(Wire sequence, Wire item) {
  refuse_unless(item.dtype() == sequence.dtype() && item.rank() == sequence.rank(),
                "needs tensors of one dtype and rank in a list whose length is dynamic");
  Sizes sizes = sequence.sizes();
  for (int64_t d = 0; d < item.rank(); ++d)
    sizes[d] = sizes[d] == item.size(d) ? sizes[d] : Size::unknown();
  return emit_all("SequenceInsert", {sequence, item}, {{item.dtype(), sizes, true}})[0];
}

Datum call_builtin(Values& values, const ir::Node& node, const Datums& arguments) {
  return BuiltinCall(values, node, arguments).run();
}

}  // namespace rushlight::onnx::exporter
