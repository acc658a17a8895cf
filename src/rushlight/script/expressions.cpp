#include "rushlight/script/compiler.h"

namespace rushlight::script {

using namespace ir;

namespace {

/// Whether it is seen to be a tensor's shape, or a part of one. Its type is that of any ints.
bool is_shape(const Var* var) {
  const Node* maker = var ? var->node : nullptr;
  return maker && (maker->calls("tensor.shape") ||
                   (maker->calls("seq.slice") && is_shape(maker->inputs[0])));
}

}  // namespace

Term Compiler::evaluate(const Syntax& expression) {
  // An error leaves the location as it is, for the message.
  const bool moves = !is_in_prelude_ && expression.line != builder_.location.line;
  auto outer = moves ? std::exchange(builder_.location.line, expression.line) : nullptr;
  const size_t assignments = set_attributes_.size();
  Term value = evaluate_here(expression);
  forget_facts(assignments);
  // Terms are copied, so a few lines from a file could double one until the memory is full.
  constexpr size_t kLight = 256, kMostHeavyTerms = 1 << 20;
  if (const size_t weight = value.weight(); weight > kLight) heavy_terms_ += weight;
  RL_CHECK(heavy_terms_ <= kMostHeavyTerms, "the script's tuples and constants are too large");
  if (moves) builder_.location.line = std::move(outer);
  return value;
}

void Compiler::forget_facts(size_t first) {
  for (const std::string& name : std::span(set_attributes_).subspan(first))
    std::erase_if(frame_->locals, [&](const auto& local) {
      return local.first.ends_with(name) || local.first.find(name + '.') != std::string::npos;
    });
}

Term Compiler::evaluate_or_none(const Syntax* expression) {
  return expression ? evaluate(*expression) : Term();
}

Term Compiler::evaluate_here(const Syntax& expression) {
  switch (expression.kind) {
    case Syntax::Constant:
      return expression.value;
    case Syntax::Ellipsis:
      return Term::Ellipsis;
    case Syntax::Name:
      return look_up(expression.text);
    case Syntax::Attribute:
      return evaluate_attribute(expression);
    case Syntax::Subscript: {
      const Term container = evaluate(expression["value"]);
      return get_item(container, evaluate(expression["slice"]));
    }
    case Syntax::Slice:
      return {
          Term::Slice,
          {evaluate_or_none(expression.find("lower")), evaluate_or_none(expression.find("upper")),
           evaluate_or_none(expression.find("step"))}};
    case Syntax::Call: {
      const bool is_discarded = &expression == discarded_;
      const Term callee = evaluate(expression["func"]);
      if (const std::span<const Syntax> given = expression.list("args");
          given.size() == 1 && given[0].kind == Syntax::GeneratorExp) {
        const std::string_view name = intrinsic_name(callee);
        if (name == "any" || name == "all")
          return in_own_scope(given[0], [&] { return search(given[0], name == "any"); });
      }
      Arguments arguments = evaluate_arguments(expression);
      call_site_ = site_of(expression);
      is_discarded_ = is_discarded;
      return call(callee, std::move(arguments));
    }
    case Syntax::UnaryOp:
      return unary(expression["op"].class_name, evaluate(expression["operand"]));
    case Syntax::BinOp: {
      const Term left = evaluate(expression["left"]);
      return binary(expression["op"].class_name, left, evaluate(expression["right"]), false);
    }
    case Syntax::BoolOp:
      return evaluate_boolean(expression.list("values"), expression["op"].class_name == "And");
    case Syntax::Compare:
      return test_comparison(expression, 0, evaluate(expression["left"])).truth;
    case Syntax::IfExp:
      return choose(
          test(expression["test"]), [&] { return evaluate(expression["body"]); },
          [&] { return evaluate(expression["orelse"]); });
    case Syntax::NamedExpr:
      assign(expression["target"], evaluate(expression["value"]));
      return look_up(expression["target"].text);
    case Syntax::Tuple:
      return to_tuple(evaluate_items(expression.list("elts")));
    case Syntax::List: {
      Term list = evaluate_items(expression.list("elts"));
      if (expression.list("elts").empty()) list.site = site_of(expression);
      return list;
    }
    case Syntax::Dict:
      return evaluate_dict(expression);
    case Syntax::ListComp:
    case Syntax::GeneratorExp:
    case Syntax::DictComp:
      return in_own_scope(expression, [&] { return evaluate_comprehension(expression); });
    case Syntax::JoinedStr:
    case Syntax::FormattedValue:
      return evaluate_text(expression);
    case Syntax::Lambda:
    case Syntax::FunctionDef: {
      Term closure(Term::Closure);
      closure.object = &expression;
      closure.frame = frame_;
      for (const Parameter& parameter : parameters_of(expression))
        closure.items.push_back(settle(evaluate_or_none(parameter.default_value)));
      return closure;
    }
    default:
      fail(ErrorKind::Runtime, "a script cannot have the expression {}", expression.class_name);
  }
}

Term Compiler::look_up(const std::string& name) {
  for (const Frame* frame = frame_; frame; frame = frame->outer) {
    const auto found = frame->locals.find(name);
    if (found == frame->locals.end()) continue;
    const Term& value = found->second;
    RL_CHECK(!value.is(Term::Unset), "the variable '{}' {}", name, value.text);
    RL_CHECK(frame->graph == &graph_ || value.is_static(),
             "a forked function cannot see the variable '{}'; pass it as an argument", name);
    return value.is(Term::Variable) && value.type.is(Type::None) ? Term() : value;
  }
  std::optional<Term> value = try_ask("variable", {frame_->function, Term::string(name)});
  RL_CHECK(value, "the name '{}' is not defined", name);
  return *std::move(value);
}

Term Compiler::evaluate_attribute(const Syntax& expression) {
  Term value = attribute(evaluate(expression["value"]), expression.text);
  if (!value.type.is(Type::Union)) return value;
  const auto fact = frame_->locals.find(expression.path());
  if (fact == frame_->locals.end() || !fact->second.is(Term::Fact)) return value;
  const Type type = fact->second.type;
  // Other code may have set the attribute since it was tested.
  return value.type.includes(type) ? checked_cast(value, type, expression.path()) : value;
}

Term Compiler::evaluate_boolean(std::span<const Syntax> operands, bool is_and) {
  const Syntax& first = operands[0];
  if (operands.size() == 1) return evaluate(first);
  Term value;
  const Condition condition = test(first, &value);
  const auto rest = [&] { return evaluate_boolean(operands.subspan(1), is_and); };
  const auto decided = [&] {
    if (value.has_type(Type::Bool)) return Term::boolean(!is_and);
    if (!is_and && value.is(Term::Variable)) value.type = value.type.without(Type::None);
    return value;
  };
  return is_and ? choose(condition, rest, decided) : choose(condition, decided, rest);
}

size_t Compiler::site_of(const Syntax& syntax) const {
  constexpr size_t kMix = 0x9e3779b97f4a7c15;
  return (frame_->site * kMix + reinterpret_cast<uintptr_t>(&syntax)) | 1;
}

Term Compiler::evaluate_items(std::span<const Syntax> elements) {
  std::vector<Term> pieces(1, Term::List);  // Those of unknown length are variables.
  for (const Syntax& element : elements) {
    if (element.kind != Syntax::Starred) {
      pieces.back().items.push_back(evaluate(element));
      continue;
    }
    const Term list = to_list(evaluate(element["value"]));
    if (list.is(Term::List)) {
      pieces.back().items.insert(pieces.back().items.end(), list.items.begin(), list.items.end());
    } else {
      pieces.insert(pieces.end(), {list, Term::List});
    }
  }
  return concatenate(std::move(pieces));
}

Term Compiler::concatenate(std::vector<Term> lists) {
  if (lists.size() == 1) return std::move(lists[0]);
  std::erase_if(lists, [](const Term& list) { return list.is(Term::List) && list.items.empty(); });
  Type item;
  for (const Term& list : lists) {
    RL_CHECK(list.is_data(), "{} cannot be joined to a list of unknown length", list);
    item = join(item, list.data_type().part());
  }
  const bool reuses_first = !lists.empty() && lists[0].fresh && lists[0].type.part() == item;
  const Term whole = reuses_first ? lists[0] : builder_.list({}, item);
  for (const Term& list : std::span(lists).subspan(reuses_first ? 1 : 0))
    builtin("list.extend", {whole, list});
  return fresh(whole);
}

Term Compiler::evaluate_dict(const Syntax& display) {
  const std::span<const Syntax> keys = display.list("keys"), values = display.list("values");
  Term dict(Term::Dict);
  if (keys.empty()) dict.site = site_of(display);
  std::vector<Term> pieces;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].kind != Syntax::Absent) {
      const Term key = evaluate(keys[i]);
      dict.set(key, evaluate(values[i]));
    } else if (const Term other = evaluate(values[i]); other.is(Term::Dict)) {
      for (size_t j = 0; j < other.items.size(); j += 2)
        dict.set(other.items[j], other.items[j + 1]);
    } else {
      pieces.insert(pieces.end(), {std::exchange(dict, Term::Dict), builtin("dict.copy", {other})});
    }
  }
  pieces.push_back(dict);
  call_site_ = site_of(display);
  if (pieces.size() > 1) return prelude("merge_dicts", std::move(pieces));
  return dict.has_known_keys() ? dict : settle(dict);
}

Term Compiler::to_text(const Term& value, std::string_view function) {
  if (value.is(Term::Choice))
    return for_each_option(value, [&](const Term& option) { return to_text(option, function); });
  if (is_mixed(value))
    return for_each_member(value, [&](const Term& one) { return to_text(one, function); });
  if (std::optional<Term> text = try_special(value, function == "str" ? "__str__" : "__repr__"))
    return *std::move(text);
  if (is_shape(value.var)) return prelude("shape_text", {value});
  if (function == "str" && value.has_type(Type::Str)) return value;
  return value.is_data() ? builtin(function, {value}) : apply(function, {value});
}

Term Compiler::to_field(const Term& value) {
  const Type type = value.is_data() ? value.data_type() : Type();
  const bool is_text = !value.is_data() || is_shape(value.var) || is_class(type) || is_enum(type);
  return is_text ? to_text(value, "str") : value;
}

Term Compiler::evaluate_text(const Syntax& expression) {
  if (expression.kind == Syntax::JoinedStr) {
    Term parts(Term::Tuple);
    for (const Syntax& part : expression.list("values")) parts.items.push_back(evaluate(part));
    if (parts.items.size() <= 1) return parts.items.empty() ? Term::string("") : parts.items[0];
    return builtin("str.join", {Term::string(""), parts});
  }
  Term value = evaluate(expression["value"]);
  const int64_t conversion = expression.value.to_int();
  RL_CHECK(conversion != 'a', "a script's f-strings have no conversion '!a'");
  if (conversion >= 0) value = to_text(value, conversion == 'r' ? "repr" : "str");
  const Syntax* specification = expression.find("format_spec");
  if (!specification && !value.has_type(Type::Tensor)) return to_text(value, "str");
  return builtin("formatted",
                 {to_field(value), specification ? evaluate(*specification) : Term::string("")});
}

}  // namespace rushlight::script
