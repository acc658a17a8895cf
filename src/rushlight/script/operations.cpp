// Arithmetic, attributes and subscripts.

#include "rushlight/script/compiler.h"

namespace rushlight::script {

using namespace ir;

namespace {

struct Operation {
  std::string_view syntax, builtin, on_tensors;

  /// "__add__", "__iadd__" or "__radd__".
  std::string method(std::string_view prefix) const {
    return format("__{}{}__", prefix, builtin.substr(0, builtin.find('_')));
  }
};
constexpr Operation kOperations[] = {
    {"Add", "add", "add"},
    {"Sub", "sub", "sub"},
    {"Mult", "mul", "mul"},
    {"Div", "truediv", "true_divide"},
    {"FloorDiv", "floordiv", "floor_divide"},
    {"Mod", "mod", "remainder"},
    {"Pow", "pow", "pow"},
    {"MatMult", "matmul", "matmul"},
    {"BitAnd", "and_", "bitwise_and"},
    {"BitOr", "or_", "bitwise_or"},
    {"BitXor", "xor", "bitwise_xor"},
    {"LShift", "lshift", "bitwise_left_shift"},
    {"RShift", "rshift", "bitwise_right_shift"},
    {"USub", "neg", "neg"},
    {"UAdd", "pos", ""},
    {"Invert", "invert", "bitwise_not"},
};

const Operation& operation_named(std::string_view syntax) {
  return *std::ranges::find(kOperations, syntax, &Operation::syntax);
}

bool is_known_integer(const Term& term) {
  return term.is(Term::Constant) && term.datum.is_integer();
}

/// Whether it may stand for an int: a tensor, or what `item` gives.
bool needs_index(const Term& term) {
  return term.has_type(Type::Tensor) || term.type == Type::number();
}

/// The numbers below `count`, as a tuple.
Term positions(size_t count) {
  Term tuple(Term::Tuple);
  for (size_t i = 0; i < count; ++i) tuple.items.push_back(Term::integer(i));
  return tuple;
}

}  // namespace

Term Compiler::unary(std::string_view syntax, const Term& operand) {
  if (syntax == "Not") return builtin("not_", {truth(operand)});
  if (is_mixed(operand))
    return for_each_member(operand, [&](const Term& one) { return unary(syntax, one); });
  const Operation& operation = operation_named(syntax);
  if (std::optional<Term> result = try_special(operand, operation.method("")))
    return *std::move(result);
  if (!operand.has_type(Type::Tensor)) return builtin(operation.builtin, {operand});
  return operation.on_tensors.empty() ? operand : call_operator(operation.on_tensors, {{operand}});
}

Term Compiler::binary(std::string_view syntax, const Term& left, const Term& right, bool in_place) {
  if (is_mixed(left))
    return for_each_member(left,
                           [&](const Term& one) { return binary(syntax, one, right, in_place); });
  if (is_mixed(right))
    return for_each_member(right,
                           [&](const Term& one) { return binary(syntax, left, one, in_place); });
  const Operation& operation = operation_named(syntax);
  if (syntax == "Mod" && left.has_type(Type::Str) && right.is_data() &&
      (is_enum(right.data_type()) || is_class(right.data_type())))
    return builtin("str.mod", {left, to_field(right)});
  std::optional<Term> result = try_special(left, operation.method(in_place ? "i" : ""), {{right}});
  if (!result) result = try_special(right, operation.method("r"), {{left}});
  if (result) return *std::move(result);
  if (left.has_type(Type::Tensor) || right.has_type(Type::Tensor)) {
    const bool writes = in_place && left.has_type(Type::Tensor) && syntax != "MatMult";
    return call_operator(format("{}{}", operation.on_tensors, writes ? "_" : ""), {{left, right}});
  }
  if (in_place && (left.has_type(Type::List) || left.has_type(Type::Dict))) {
    if (syntax == "Add") {
      builtin("list.extend", {left, right.has_type(Type::List) ? right : to_list(right)});
    } else {
      builtin(syntax == "BitOr" ? "dict.update" : format("i{}", operation.builtin), {left, right});
    }
    return left;
  }
  if (std::optional<Term> joined = try_join_sequences(syntax, left, right)) return *joined;
  if (!left.is_data() || !right.is_data()) return apply(operation.builtin, {left, right});
  if (syntax == "BitOr" && left.has_type(Type::Dict)) return prelude("merge_dicts", {left, right});
  if (syntax == "Pow" && is_known_integer(right) && right.datum.to_int() < 0)
    return builtin("pow", {left, Datum(right.datum.to_float())});
  return builtin(operation.builtin, {left, right});
}

/// `+` and `*` of tuples and lists.
std::optional<Term> Compiler::try_join_sequences(std::string_view syntax, const Term& left,
                                                 const Term& right) {
  constexpr int64_t kMostRepeats = 64;
  const auto is_sequence = [](const Term& term) {
    return term.is(Term::Tuple) || term.is(Term::List) ||
           (term.is(Term::Variable) && term.type.item_type());
  };
  const auto is_list = [](const Term& term) {
    return term.is(Term::List) || term.has_type(Type::List);
  };
  if (syntax == "Mult" && is_sequence(right) && !is_sequence(left))
    return try_join_sequences(syntax, right, left);
  if (!is_sequence(left)) return std::nullopt;
  const Term::Kind kind = is_list(left) || is_list(right) ? Term::List : Term::Tuple;
  if (syntax == "Add" && is_sequence(right)) {
    if (right.is_data() && is_list(right)) widen(left, right.data_type());
    Term whole = to_list(left);
    const Term tail = right.is(Term::Variable) && is_list(right) ? right : to_list(right);
    if (whole.is(Term::List) && tail.is(Term::List)) {
      whole.items.insert(whole.items.end(), tail.items.begin(), tail.items.end());
    } else {
      whole = concatenate({whole, tail});
    }
    return kind == Term::List ? whole : to_tuple(whole);
  }
  if (syntax != "Mult") return std::nullopt;
  Term once = to_list(left);
  if (!once.is(Term::List) || !is_known_integer(right) || right.datum.to_int() > kMostRepeats ||
      once.weight() > kMostRepeats || right.datum.to_int() < 1) {
    const Term whole = fresh(builtin("mul", {once, needs_index(right) ? to_index(right) : right}));
    return kind == Term::List ? whole : to_tuple(whole);
  }
  for (Term& item : once.items) item = settle(item);
  Term whole(kind);
  for (int64_t i = 0; i < right.datum.to_int(); ++i)
    whole.items.insert(whole.items.end(), once.items.begin(), once.items.end());
  return whole;
}

std::optional<Term> Compiler::try_special(const Term& owner, std::string_view method,
                                          Arguments arguments) {
  const auto& fields = owner.is(Term::Tuple) ? owner.fields : owner.type.fields();
  if (!fields) return std::nullopt;
  const std::optional<Term> found =
      host_.ask("special", {Term::string(fields->type_name), Term::string(method)});
  if (!found) return std::nullopt;
  arguments.positional.insert(arguments.positional.begin(), owner);
  return call(*found, std::move(arguments));
}

std::optional<Term> Compiler::try_attribute(const Term& owner, const std::string& name) {
  if (owner.is(Term::Choice))
    return for_each_option(owner, [&](const Term& option) { return attribute(option, name); });
  if (owner.is(Term::Object)) return try_ask("attribute", {owner, Term::string(name)});
  if (owner.is(Term::Range) || owner.is(Term::Slice)) {
    const size_t index = name == "start" ? 0 : name == "stop" ? 1 : name == "step" ? 2 : 3;
    return index < 3 ? std::optional(owner.items[index]) : std::nullopt;
  }
  if (owner.is(Term::Dict) &&
      (name == "keys" || name == "values" || name == "items" || name == "get"))
    return Term(Term::Method, {ask("prelude", {Term::string("dict_" + name)}), owner});
  if (!owner.is_data() && !owner.fields) return std::nullopt;

  const Type type = owner.is_data() ? owner.data_type() : Type::tuple({});
  if (const auto& fields = owner.is(Term::Tuple) ? owner.fields : type.fields()) {
    const auto found = std::ranges::find(fields->names, name);
    if (found != fields->names.end()) return (*fixed_items(owner))[found - fields->names.begin()];
  }
  RL_CHECK(!type.includes(Type::None), "{} has no attribute '{}'{}", type, name, advice_on(owner));
  if (type.is(Type::Union))
    return for_each_member(owner, [&](const Term& one) { return attribute(one, name); });
  std::optional<Term> member =
      host_.ask("member", {Term::string(class_name(type)), Term::string(name)});
  if (!member) return std::nullopt;
  if (member->is(Term::Method) || member->is(Term::Getter)) member->items.push_back(owner);
  return read(*std::move(member));
}

Term Compiler::attribute(const Term& owner, const std::string& name) {
  std::optional<Term> value = try_attribute(owner, name);
  RL_CHECK(value, "{} has no attribute '{}' that a script can use", owner, name);
  return *std::move(value);
}

void Compiler::add_subscripts(const Term& key, std::vector<Term>& arguments) {
  for (const Term& item :
       fixed_items(key.is(Term::List) ? Term() : key).value_or(std::vector{key})) {
    if (item.is(Term::Slice)) {
      Term bounds(Term::Tuple, item.items);
      for (Term& bound : bounds.items)
        if (needs_index(bound)) bound = to_index(bound);
      arguments.push_back(bounds);
    } else if (item.is(Term::Ellipsis)) {
      arguments.push_back(Term::string("..."));
    } else if (item.is(Term::List) && item.items.empty()) {
      arguments.emplace_back(builder_.list({}, Type::Int));
    } else {
      RL_CHECK(!item.has_type(Type::Str), "a tensor cannot be indexed by a str");
      const bool is_tuple = item.has_type(Type::Tuple) || item.has_type(Type::Sequence);
      arguments.push_back(is_tuple || item.is(Term::Range) ? to_list(item) : item);
    }
  }
}

Term Compiler::get_item(const Term& container, const Term& key) {
  if (container.is(Term::Choice))
    return for_each_option(container, [&](const Term& option) { return get_item(option, key); });
  if (is_mixed(container))
    return for_each_member(container, [&](const Term& one) { return get_item(one, key); });
  if (std::optional<Term> item = try_special(container, "__getitem__", {{key}}))
    return *std::move(item);
  if (container.has_type(Type::Tensor)) {
    std::vector<Term> arguments{container};
    add_subscripts(key, arguments);
    return builtin("tensor.getitem", arguments);
  }
  if (container.is(Term::Object) && key.is_static()) return apply("getitem", {container, key});
  if (container.is(Term::Object)) {
    Term item = get_item(ask("contents", {container}), key);
    if (item.is(Term::Selection)) item.object = container.object;
    return item;
  }
  if (container.is(Term::Range)) return get_item(to_list(container), key);
  if (needs_index(key) && !container.has_type(Type::Dict))
    return get_item(container, to_index(key));
  if (std::optional<Term> item = try_static_item(container, key)) return *std::move(item);
  if (!container.is_data()) return choose_item(container, key);
  if (key.is(Term::Slice))
    return builtin("slice", {container, key.items[0], key.items[1], key.items[2]});
  return builtin("getitem", {container, key});
}

std::optional<Term> Compiler::try_static_item(const Term& container, const Term& key) {
  if (!key.is_static()) return std::nullopt;
  if (container.is(Term::Dict)) {
    for (size_t i = 0; i < container.items.size(); i += 2)
      if (truth(compare("Eq", container.items[i], key)).datum.to_bool())
        return container.items[i + 1];
    raise("KeyError", to_text(key, "repr"));
    throw Unreachable();
  }
  const std::optional<std::vector<Term>> items = fixed_items(container);
  if (!items) return std::nullopt;
  const auto count = static_cast<int64_t>(items->size());
  if (key.is(Term::Slice)) {
    Term slice(container.is(Term::List) ? Term::List : Term::Tuple);
    for (const Term& position : apply("getitem", {positions(count), key}).items)
      slice.items.push_back((*items)[position.datum.to_int()]);
    return slice;
  }
  RL_CHECK(is_known_integer(key), "an index must be an int or a slice, not {}", key);
  const int64_t index = key.datum.to_int();
  if (-count <= index && index < count) return (*items)[index < 0 ? index + count : index];
  raise("IndexError", Term::string(format("index {} is out of range for {} items", index, count)));
  throw Unreachable();
}

/// An item of a container of Python objects, by a key that is not known yet.
Term Compiler::choose_item(const Term& container, const Term& key) {
  ++choices_;
  RL_CHECK(container.is_container() || container.is(Term::Selection), "{} cannot be indexed",
           container);
  Term choice(key.is(Term::Slice) ? Term::Selection : Term::Choice, container.items);
  Term table = container.is(Term::Selection) ? Term(container.var) : positions(choice.items.size());
  if (container.is(Term::Dict)) {
    choice.items = container.column(1);
    table = container;
    for (size_t i = 0; i < choice.items.size(); ++i) table.items[2 * i + 1] = Term::integer(i);
  }
  choice.var =
      emit(key.is(Term::Slice) ? get_item(settle(to_list(table)), key) : get_item(table, key));
  return choice;
}

void Compiler::set_item(const Term& container, const Term& key, const Term& value) {
  if (try_special(container, "__setitem__", {{key, value}})) return;
  if (container.has_type(Type::Tensor)) {
    std::vector<Term> arguments{container, value};
    add_subscripts(key, arguments);
    builtin("tensor.setitem", arguments);
  } else if (key.is(Term::Slice)) {
    builtin("setslice", {container, key.items[0], key.items[1], key.items[2], to_list(value)});
  } else {
    const bool is_index = needs_index(key) && container.has_type(Type::List);
    builtin("setitem", {container, is_index ? to_index(key) : key, value});
  }
}

}  // namespace rushlight::script
