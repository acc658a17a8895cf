// Tests and comparisons, and what they prove about types.

#include "rushlight/script/compiler.h"

namespace rushlight::script {

using namespace ir;

namespace {

struct Comparison {
  std::string_view syntax, name, mirrored;
};
constexpr Comparison kComparisons[] = {{"Eq", "eq", "eq"}, {"NotEq", "ne", "ne"},
                                       {"Lt", "lt", "gt"}, {"LtE", "le", "ge"},
                                       {"Gt", "gt", "lt"}, {"GtE", "ge", "le"}};

/// Whether a dict would find the item sooner among these constants.
bool is_table_of_keys(const Term& tuple, const Term& item) {
  constexpr size_t kFewItems = 16;
  const auto is_key = [](const Term& term) {
    return term.has_type(Type::Str) || term.has_type(Type::Int);
  };
  return tuple.is(Term::Tuple) && tuple.items.size() > kFewItems && tuple.is_static() &&
         is_key(item) && std::ranges::all_of(tuple.items, is_key);
}

}  // namespace

Condition Compiler::test(const Syntax& expression, Term* value) {
  Condition condition;
  if (expression.kind == Syntax::BoolOp && !value) {
    return test_boolean(expression.list("values"), expression["op"].class_name == "And");
  } else if (expression.kind == Syntax::UnaryOp && expression["op"].class_name == "Not") {
    condition = negate(test(expression["operand"]));
  } else if (expression.kind == Syntax::Compare) {
    condition = test_comparison(expression, 0, evaluate(expression["left"]));
  } else if (const std::string_view name = instance_test(expression); !name.empty()) {
    const std::span<const Syntax> arguments = expression.list("args");
    const Term tested = evaluate(arguments[0]);
    condition =
        test_instance(tested, evaluate(arguments[1]), name != "isinstance", arguments[0].path());
  } else {
    condition.truth = evaluate(expression);
    if (const std::string path = expression.path();
        !path.empty() && condition.truth.type.is(Type::Union))
      condition.if_true = {{path, condition.truth.type.without(Type::None)}};
  }
  if (value) *value = condition.truth;
  condition.truth = truth(condition.truth);
  return condition;
}

/// The name of the intrinsic, if the expression is a plain call of a kind of `isinstance`.
std::string_view Compiler::instance_test(const Syntax& expression) {
  if (expression.kind != Syntax::Call || expression.list("args").size() != 2 ||
      !expression["func"].path().ends_with("isinstance"))
    return {};
  return intrinsic_name(evaluate(expression["func"]));
}

Condition Compiler::test_boolean(std::span<const Syntax> operands, bool is_and) {
  Condition first = test(operands[0]);
  if (operands.size() == 1) return first;
  Condition rest;
  const auto go_on = [&] {
    rest = test_boolean(operands.subspan(1), is_and);
    return rest.truth;
  };
  const auto decided = [&] { return Term::boolean(!is_and); };
  Condition whole{is_and ? choose(first, go_on, decided) : choose(first, decided, go_on)};

  const auto both = is_and ? &Condition::if_true : &Condition::if_false;
  const auto either = is_and ? &Condition::if_false : &Condition::if_true;
  whole.*both = first.*both;
  (whole.*both).insert((whole.*both).end(), (rest.*both).begin(), (rest.*both).end());
  if (first.truth.is(Term::Constant)) {
    whole.*either = rest.*either;
  } else if (rest.truth.is(Term::Constant) && is_same(rest.truth, Term::boolean(is_and))) {
    whole.*either = first.*either;
  } else {
    for (const auto& [path, type] : first.*either)
      for (const auto& [other_path, other_type] : rest.*either)
        if (path == other_path) (whole.*either).emplace_back(path, join(type, other_type));
  }
  return whole;
}

Condition Compiler::test_comparison(const Syntax& expression, size_t index, const Term& left) {
  const std::span<const Syntax> operands = expression.list("comparators");
  const std::string& operation = expression.list("ops")[index].class_name;
  const bool searches_set = operands[index].kind == Syntax::Set && operation.ends_with("In");
  const Term right =
      searches_set ? evaluate_items(operands[index].list("elts")) : evaluate(operands[index]);
  const bool is_negated = operation == "IsNot" || operation == "NotEq" || operation == "NotIn";
  const bool tests_identity =
      operation.starts_with("Is") || operation == "Eq" || operation == "NotEq";

  Condition condition;
  if (tests_identity && (left.is_none() || right.is_none()) && left.is_data() && right.is_data()) {
    const Syntax& tested = !right.is_none() ? operands[index]
                           : index == 0     ? expression["left"]
                                            : operands[index - 1];
    condition = refine(right.is_none() ? left : right, Type::None, tested.path());
    if (is_negated) condition = negate(std::move(condition));
  } else {
    condition.truth = compare(operation, left, right);
  }
  if (index + 1 == operands.size()) return condition;
  const Term value = std::exchange(condition.truth, truth(condition.truth));
  return {choose(
      condition, [&] { return test_comparison(expression, index + 1, right).truth; },
      [&] { return value.has_type(Type::Bool) ? Term::boolean(false) : value; })};
}

Condition Compiler::test_instance(const Term& value, const Term& classes, bool by_annotation,
                                  const std::string& path) {
  if (value.is(Term::Choice))
    return {for_each_option(value, [&](const Term& option) {
      return test_instance(option, classes, by_annotation).truth;
    })};
  if (!value.is_data()) {
    const Term shell = value.is_container() || !value.is_static() ? Term(value.kind) : value;
    return {by_annotation ? Term::boolean(false) : apply("isinstance", {shell, classes})};
  }
  const Type own = value.data_type();
  if (by_annotation || own.is(Type::Any)) {
    const std::optional<Type> type = to_type(classes);
    RL_CHECK(type, "'isinstance' needs a type that scripts have, not {}", classes);
    return refine(value, *type, path);
  }
  RL_CHECK(classes.is_static(), "'isinstance' needs classes, not a variable {}", classes);
  std::vector<Type> matching;
  for (const Type& member : own.members())
    if (ask("is_subclass", {Term::string(class_name(member)), classes}).datum.to_bool())
      matching.push_back(member);
  return refine(value, Type::either(matching), path);
}

Condition Compiler::refine(const Term& value, const Type& type, const std::string& path) {
  if (type.is(Type::Never)) return {Term::boolean(false)};
  Condition condition{test_type(value, type)};
  if (path.empty() || condition.truth.is(Term::Constant) || !value.is(Term::Variable))
    return condition;
  const Type others = value.type.without(type);
  condition.if_true = {{path, value.type.mentions(Type::Any) ? type : value.type.without(others)}};
  condition.if_false = {{path, others}};
  return condition;
}

Condition Compiler::negate(Condition condition) {
  return {builtin("not_", {condition.truth}), std::move(condition.if_false),
          std::move(condition.if_true)};
}

Term Compiler::truth(const Term& value) {
  if (is_mixed(value)) return for_each_member(value, [&](const Term& one) { return truth(one); });
  if (const std::optional<Term> result = try_special(value, "__bool__")) return truth(*result);
  if (value.is(Term::Variable))
    return value.type.is(Type::Bool) ? value : builtin("value.bool", {value});
  if (value.is(Term::Constant)) return Term::boolean(is_true(value.datum));
  if (value.is_container()) return Term::boolean(!value.items.empty());
  if (value.is(Term::Choice))
    return for_each_option(value, [&](const Term& option) { return truth(option); });
  if (value.is(Term::Range) || value.is(Term::Selection)) return truth(length(value));
  return value.is(Term::Object) ? apply("truth", {value}) : Term::boolean(true);
}

Term Compiler::compare(std::string_view operation, const Term& left, const Term& right) {
  if (left.is(Term::Choice))
    return for_each_option(left, [&](const Term& one) { return compare(operation, one, right); });
  if (right.is(Term::Choice))
    return for_each_option(right, [&](const Term& one) { return compare(operation, left, one); });
  if (operation == "In") return contains(right, left);
  if (operation == "NotIn") return builtin("not_", {contains(right, left)});
  if (operation == "IsNot") return builtin("not_", {compare("Is", left, right)});
  const bool is_data = left.is_data() && right.is_data();
  if (operation == "Is") {
    if (!is_data) return Term::boolean(is_same(left, right));
    const Type type = left.data_type();  // Equal members of an enum are one object in Python.
    return builtin(std::ranges::any_of(type.members(), is_enum) ? "value.eq" : "is_",
                   {left, right});
  }

  const Comparison& comparison = *std::ranges::find(kComparisons, operation, &Comparison::syntax);
  std::optional<Term> result = try_special(left, format("__{}__", comparison.name), {{right}});
  if (!result) result = try_special(right, format("__{}__", comparison.mirrored), {{left}});
  if (result) return *std::move(result);
  if (!is_data) return apply(comparison.name, {left, right});
  if (left.has_type(Type::Tensor)) return call_operator(comparison.name, {{left, right}});
  if (right.has_type(Type::Tensor)) return call_operator(comparison.mirrored, {{right, left}});
  if (is_mixed(left))
    return for_each_member(left, [&](const Term& one) { return compare(operation, one, right); });
  if (is_mixed(right))
    return for_each_member(right, [&](const Term& one) { return compare(operation, left, one); });
  // A shape that is passed as a `list[int]` becomes a list, and must still equal other shapes.
  const Type shape = Type::sequence(Type::Int);
  if (left.data_type() == shape && right.has_type(Type::List))
    return builtin(comparison.name, {left, to_tuple(right)});
  if (right.data_type() == shape && left.has_type(Type::List))
    return builtin(comparison.name, {to_tuple(left), right});
  return builtin(comparison.name, {left, right});
}

Term Compiler::contains(const Term& container, const Term& item) {
  if (const std::optional<Term> result = try_special(container, "__contains__", {{item}}))
    return truth(*result);
  if (container.is(Term::Dict)) return contains(Term(Term::Tuple, container.column(0)), item);
  if (container.is_static() && item.is_static() && !(container.is_data() && item.is_data()) &&
      !container.is(Term::Range))
    return apply("contains", {container, item});
  if (container.has_type(Type::Tensor)) return call(attribute(container, "__contains__"), {{item}});
  if (container.is(Term::List)) return contains(Term(Term::Tuple, container.items), item);
  if (container.is(Term::Tuple) && container.items.empty()) return Term::boolean(false);
  if (is_table_of_keys(container, item)) {
    Term table(Term::Dict);
    for (const Term& key : container.items) table.items.insert(table.items.end(), {key, Term()});
    return builtin("dict.contains", {table, item});
  }
  if (container.is_data() &&
      (container.has_type(Type::Dict) || !holds_instances(container.data_type())))
    return builtin("contains", {container, item});
  return prelude("contains", {container, item});
}

}  // namespace rushlight::script
