#include "rushlight/script/emitter.h"

#include "rushlight/base/memory_budget.h"
#include "rushlight/ir/builtin.h"

namespace rushlight::script {

using namespace ir;

namespace {

/// Whether a Constant node can hold it.
bool is_literal(const Term& term) {
  return term.is(Term::Constant) ||
         (term.is(Term::Tuple) && std::ranges::all_of(term.items, is_literal));
}

bool is_unbuilt(const Term& term) { return term.is(Term::List) || term.is(Term::Dict); }

/// Of two lists, or two dicts.
Type join_parts(const Type& a, const Type& b) {
  const Type first = join(a.part(0), b.part(0));
  return a.is(Type::List) ? Type::list(first) : Type::dict(first, join(a.part(1), b.part(1)));
}

/// Whether `own` is `declared`, but with tuples for some lists. In TorchScript a shape is a list.
bool resembles(const Type& own, const Type& declared) {
  if (declared == own) return true;
  if (own.is(Type::Union))
    return std::ranges::all_of(own.parts(),
                               [&](const Type& one) { return resembles(one, declared); });
  return std::ranges::any_of(declared.members(), [&](const Type& wanted) {
    if (wanted.is(Type::List) && own.is(Type::Sequence))
      return resembles(own.part(), wanted.part());
    return own.is(wanted.kind()) && own.fields() == wanted.fields() &&
           std::ranges::equal(own.parts(), wanted.parts(), resembles);
  });
}

/// A builtin would compare the tuples that hold instances, and not as their class does.
bool compares_instances(std::string_view name, std::span<const Type> types) {
  constexpr std::string_view kComparing[] = {"value.eq",  "value.ne",   "value.lt",     "value.le",
                                             "value.gt",  "value.ge",   "seq.contains", "seq.count",
                                             "seq.index", "seq.sorted", "list.remove"};
  if (name.starts_with("dict.")) return holds_instances(types[0].part(0));
  return std::ranges::count(kComparing, name) > 0 && holds_instances(types[0]);
}

std::optional<Term> try_fold(const Builtin& builtin, ArrayRef<Term> arguments) {
  constexpr size_t kMostItems = 64, kMostBytes = 1 << 10;
  if ((builtin.flags & (Builtin::kWritesFirst | Builtin::kHasEffect)) != 0) return std::nullopt;
  // A few lines could double a text again and again, or repeat one a billion times.
  const auto is_long = [](const Datum& value) {
    return value.is(Datum::Tag::Str) && value.str().size() > kMostBytes;
  };
  std::vector<Datum> values;
  std::vector<uint32_t> indices;
  for (const Term& argument : arguments) {
    if (!argument.is_static() || argument.data_type().mentions(Type::Tensor)) return std::nullopt;
    indices.push_back(static_cast<uint32_t>(values.size()));
    values.push_back(argument.to_datum());
  }
  if (std::string_view(builtin.name).starts_with("str.") && std::ranges::any_of(values, is_long))
    return std::nullopt;
  try {
    const MemoryBudget budget(kMostBytes * sizeof(Datum));
    const Datum result = builtin.run({values.data(), indices});
    if (is_long(result) || (result.has_items() && result.items().size() > kMostItems))
      return std::nullopt;
    return result;
  } catch (const Error&) {
    return std::nullopt;  // The program raises it, if it gets here.
  }
}

}  // namespace

std::string class_name(const Type& type) {
  if (type.is(Type::Tuple) && type.fields()) return type.fields()->type_name;
  if (type == Type::sequence(Type::Int)) return "Size";
  const std::string text = to_string(type);
  return text.substr(0, text.find('['));
}

Var* Emitter::emit(const Term& term) {
  RL_CHECK(term.is_data(), "{} is known only while compiling, and cannot be a run-time value",
           term);
  if (is_literal(term)) return builder_.constant(term.to_datum());
  if (term.is(Term::Variable))
    return term.type == term.var->type ? term.var : builder_.cast(term.var, term.type);
  const auto noted = site_types_.find(term.site);
  if (noted != site_types_.end())
    return try_build(
        term, term.items.empty() ? noted->second : join_parts(noted->second, term.data_type()));
  if (!term.is(Term::Tuple)) return try_build(term, term.data_type());
  std::vector<Var*> items;
  for (const Term& item : term.items) items.push_back(emit(item));
  return builder_.tuple(std::move(items), term.fields);
}

Var* Emitter::try_build(const Term& container, const Type& type) {
  const bool is_dict = container.is(Term::Dict), is_tuple = type.is(Type::Tuple);
  const size_t count = container.items.size();
  if (is_tuple && type.parts().size() != count) return nullptr;
  std::vector<Var*> items;
  for (size_t i = 0; i < count; ++i) {
    items.push_back(try_emit_as(container.items[i], type.part(is_tuple ? i : is_dict ? i % 2 : 0)));
    if (!items.back()) return nullptr;
  }
  if (is_dict) return builder_.add(Node::MakeDict, std::move(items), {type})->output();
  if (type.is(Type::List)) return builder_.list(std::move(items), type.part());
  if (!is_tuple) return builder_.tuple(std::move(items), container.fields);
  return builder_.tuple(std::move(items), type.fields() ? type.fields() : container.fields);
}

Var* Emitter::try_emit_as(const Term& term, const Type& type) {
  if (!term.is_data()) return nullptr;
  if (type.includes(term.data_type()) && !is_unbuilt(term)) return emit(term);
  for (const Type& member : type.members()) {
    const bool is_same_kind = term.has_type(member.kind());
    if (term.is_container() && (is_same_kind || member.is(Type::Sequence)) &&
        term.is(Term::Dict) == member.is(Type::Dict)) {
      if (Var* built = try_build(term, member)) return built;
    } else if (is_same_kind && term.fresh && member.part().includes(term.type.part())) {
      if (term.var->node->kind == Node::MakeList) return term.var->type = member, term.var;
      Var* wider = builder_.list({}, member.part());
      builder_.builtin("list.extend", {wider, term.var});
      return wider;
    } else if (is_same_kind) {
      widen(term, member);
    }
  }
  if (Var* converted = builder_.try_coerce(emit(term), type)) return converted;
  // What `item` gives is known only when it runs.
  const bool may_be_int = term.type == Type::number() && type.includes(Type::Int);
  return may_be_int ? builder_.builtin("number.index", {emit(term)}) : nullptr;
}

Var* Emitter::emit_as(const Term& term, const Type& type, std::string_view role) {
  Var* var = try_emit_as(term, type);
  RL_CHECK(var, "{} must be {}, but is {}{}", role, type, term, advice_on(term));
  return var;
}

Term Emitter::settle(Term term) {
  if (is_unbuilt(term) && !term.frozen && term.is_data()) {
    Term built = emit(term);
    built.site = term.site;
    return built;
  }
  term.fresh = false;
  term.frozen = is_unbuilt(term);
  for (Term& item : term.items) item = settle(std::move(item));
  return term;
}

Term Emitter::conform(const Term& term, const Type& type, std::string_view role) {
  if (!term.is_data() || type.mentions(Type::Any)) return settle(term);
  const Type own = term.data_type();
  const bool is_number = Type::number().includes(own);
  if ((type.includes(own) && !is_unbuilt(term)) || (is_number && type.includes(Type::Float)) ||
      (own.is(Type::Bool) && type.includes(Type::Int)))
    return settle(term);
  if (term.is(Term::Variable) && !own.is(Type::Sequence) && own.mentions(Type::Sequence) &&
      resembles(own, type))
    return settle(term);
  Var* var = emit_as(term, type, role);
  return term.frozen ? term : var;
}

void Emitter::widen(const Term& container, const Type& wanted) {
  if (container.site == 0 || !container.has_type(wanted.kind()) || container.data_type() == wanted)
    return;
  const auto [noted, is_new] = site_types_.try_emplace(container.site, wanted);
  if (is_new) throw Retype();
  const Type old = std::exchange(noted->second, join_parts(noted->second, wanted));
  if (noted->second != old) throw Retype();
}

Type Emitter::common_type(std::span<const Term> terms) {
  for (const Term& term : terms) {
    if (!term.is(Term::Variable) || term.site == 0 || site_types_.contains(term.site)) continue;
    for (const Term& other : terms) widen(term, other.data_type());
  }
  return join(terms);
}

/// Converts what a method puts into a list or a dict to the container's own types.
std::vector<Term> Emitter::fit_to_container(std::string_view method, ArrayRef<Term> arguments) {
  std::vector<Term> fitted(arguments.begin(), arguments.end());
  if (fitted.size() < 2 || !fitted[0].is(Term::Variable)) return fitted;
  const Type type = fitted[0].type;
  if (!type.is(Type::List) && !type.is(Type::Dict)) return fitted;
  Term& last = fitted.back();
  const bool takes_item = method == "append" || method == "insert" || method == "setdefault" ||
                          (method == "setitem" && fitted.size() == 3);
  if (takes_item) {
    const bool is_list = type.is(Type::List);
    const Type& item = type.part(is_list ? 0 : 1);
    if (!is_unbuilt(last) || !last.items.empty() || !last.has_type(item.kind()))
      widen(fitted[0], is_list ? Type::list(last.data_type())
                               : Type::dict(fitted[1].data_type(), last.data_type()));
    Var* converted = try_emit_as(last, item);
    RL_CHECK(converted, "an item of this {} must be {}, but is {}{}", type, item, last,
             last.is_data() ? "; annotate the container where it is made" : "");
    last = converted;
  } else if (method == "extend" || method == "update") {
    const Type other = last.data_type();
    if (!last.is_container() || !last.items.empty())
      widen(fitted[0], other.item_type() ? Type::list(*other.item_type()) : other);
    if (Var* converted = last.is_container() ? try_emit_as(last, type) : nullptr) last = converted;
  }
  return fitted;
}

std::optional<Term> Emitter::try_builtin(std::string_view name, ArrayRef<Term> arguments) {
  if (!std::ranges::all_of(arguments, &Term::is_data)) return std::nullopt;
  const std::vector<Term> fitted = fit_to_container(name.substr(name.find('.') + 1), arguments);
  std::vector<Type> types(fitted.size());
  std::ranges::transform(fitted, types.begin(), &Term::data_type);
  for (const Builtin* candidate : find_builtins(name)) {
    const std::optional<Type> result = result_type(*candidate, types);
    if (!result) continue;
    RL_CHECK((candidate->flags & Builtin::kWritesFirst) == 0 || !fitted[0].frozen,
             "this {} is a constant of the script, and cannot be changed", fitted[0]);
    RL_CHECK(!compares_instances(candidate->name, types),
             "a script cannot use '{}' on instances of a class", candidate->name);
    if (auto folded = result->is_mutable() ? std::nullopt : try_fold(*candidate, fitted))
      return folded;
    std::vector<Var*> inputs;
    inputs.reserve(fitted.size());
    for (const Term& argument : fitted) inputs.push_back(emit(argument));
    return builder_.builtin(candidate->name, std::move(inputs));
  }
  return std::nullopt;
}

Term Emitter::builtin(std::string_view name, ArrayRef<Term> arguments) {
  if (std::optional<Term> result = try_builtin(name, arguments)) return *std::move(result);
  RL_CHECK(!find_builtins(name).empty(), "'{}' cannot be used in a script", name);
  std::string types;
  std::string_view advice;
  for (const Term& argument : arguments) {
    types += (types.empty() ? "" : ", ") + to_string(argument);
    if (advice.empty()) advice = advice_on(argument);
  }
  fail(ErrorKind::Type, "'{}' cannot be applied to ({}){}", name, types, advice);
}

/// No operator keeps a list, so a tuple serves, and may be a constant.
Var* Emitter::emit_operand(const Term& term) {
  return emit(term.is(Term::List) ? Term(Term::Tuple, term.items) : term);
}

Term Emitter::call_operator(std::string_view name, const Arguments& arguments) {
  std::vector<Argument> inputs;
  for (const Term& term : arguments.positional) inputs.emplace_back(emit_operand(term));
  for (const auto& [keyword, term] : arguments.keywords)
    inputs.emplace_back(emit_operand(term), keyword);
  return builder_.call(name, inputs);
}

std::optional<Term> Emitter::try_call(const std::shared_ptr<const Function>& function,
                                      const Arguments& arguments, bool converts_numbers,
                                      Node::Kind kind) {
  const std::vector<Function::Parameter>& parameters = function->parameters();
  const size_t size_before = builder_.block->nodes.size();
  std::vector<Argument> inputs;
  bool fits = true;
  for (size_t i = 0; fits && i < parameters.size(); ++i) {
    const bool by_position = i < arguments.positional.size() && !parameters[i].keyword_only;
    const Term* given = by_position ? &arguments.positional[i] : nullptr;
    for (const auto& [keyword, term] : arguments.keywords)
      if (!by_position && keyword == parameters[i].name) given = &term;
    if (given)
      inputs.emplace_back(try_emit_as(*given, function->parameter_type(i)), parameters[i].name);
    fits = given ? inputs.back().var != nullptr : parameters[i].default_value.has_value();
    if (fits && given && !converts_numbers && Type::number().includes(given->data_type()))
      fits = function->parameter_type(i).includes(given->data_type());
  }
  if (fits && inputs.size() == arguments.positional.size() + arguments.keywords.size())
    return builder_.call(function, inputs, kind);
  builder_.block->nodes.resize(size_before);
  return std::nullopt;
}

Term Emitter::test_type(const Term& term, const Type& type) {
  const Type own = term.data_type();
  if (type.includes(own)) return Term::boolean(true);
  if (!own.mentions(Type::Any) && own.without(type) == own) return Term::boolean(false);
  // Testing for a container looks at all of its items, so the other members are tested if they can.
  const Type others = own.without(type);
  const auto is_plain = [](const Type& one) {
    return one.kind() > Type::Any && one.kind() < Type::Tuple;
  };
  const bool is_inverted = !std::ranges::all_of(type.members(), is_plain) &&
                           std::ranges::all_of(others.members(), is_plain);
  Node* node = builder_.add(Node::IsInstance, {emit(term)}, {Type::Bool});
  node->type = is_inverted ? others : type;
  return is_inverted ? builtin("not_", {node->output()}) : node->output();
}

std::optional<std::vector<Term>> Emitter::fixed_items(const Term& term) {
  if (term.is(Term::Tuple) || term.is(Term::List)) return term.items;
  if (!term.is(Term::Variable)) return std::nullopt;
  Type type;  // Tuples of one length in a union become one.
  for (const Type& member : term.type.members()) type = join(type, member);
  if (!type.is(Type::Tuple)) return std::nullopt;
  const std::vector<Var*> items =
      builder_.unpack(builder_.cast(emit(term), type), type.parts().size());
  return std::vector<Term>(items.begin(), items.end());
}

}  // namespace rushlight::script
