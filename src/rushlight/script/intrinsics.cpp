// The functions that work on terms, and so cannot be builtins or be written in the prelude.

#include "rushlight/script/compiler.h"

namespace rushlight::script {

using namespace ir;

namespace {

const std::string& known_name(const Term& name) {
  RL_CHECK(name.is(Term::Constant) && name.has_type(Type::Str),
           "an attribute's name must be a str that is known while compiling");
  return name.datum.str();
}

}  // namespace

Term Compiler::to_tuple(const Term& value) {
  if (value.has_type(Type::Sequence)) return value;
  Term items = iterable(value);
  if (!items.is(Term::Tuple) && !items.has_type(Type::List)) items = to_list(items);
  return items.is_container() ? Term(Term::Tuple, items.items) : builtin("tuple", {items});
}

/// The arguments are a named tuple's class, and its fields.
Term Compiler::make_record(std::span<const Term> arguments) {
  const Type type = Type::parse(ask("record_text", {arguments[0]}).datum.str());
  RL_CHECK(type.parts().size() + 1 == arguments.size(), "{} has another number of fields", type);
  Term record(Term::Tuple, {arguments.begin() + 1, arguments.end()});
  record.fields = type.fields();
  for (size_t i = 0; i < record.items.size(); ++i)
    if (!type.part(i).is(Type::Any))
      record.items[i] =
          emit_as(record.items[i], type.part(i), format("the field '{}'", record.fields->names[i]));
  return record;
}

std::string_view Compiler::intrinsic_name(const Term& term) {
  if (!term.is(Term::Object)) return {};
  const Callee& callee = host_.callee(term);
  return callee.kind == Callee::Intrinsic ? callee.name : std::string_view();
}

Term Compiler::call_intrinsic(const std::string& name, Arguments arguments) {
  std::vector<Term>& given = arguments.positional;
  const auto is = [&](std::string_view wanted, size_t least, size_t most) {
    if (name != wanted) return false;
    RL_CHECK(least <= given.size() && given.size() <= most, "'{}' cannot take {} arguments", name,
             given.size());
    RL_CHECK(arguments.keywords.empty() || name == "fork", "'{}' takes no keywords in a script",
             name);
    return true;
  };
  const auto type_argument = [&] {
    const std::optional<Type> type = to_type(given[0]);
    RL_CHECK(type, "'{}' needs a type that scripts have, not {}", name, given[0]);
    return *type;
  };

  if (is("len", 1, 1)) {
    RL_CHECK(!given[0].is(Term::Zip), "an iterator has no length");
    return length(given[0]);
  }
  if (is("any", 1, 1) || is("all", 1, 1)) return prelude(name + "_", given);
  if (is("bool", 0, 1)) return truth(given.empty() ? Term() : given[0]);
  if (is("str", 0, 1)) return given.empty() ? Term::string("") : to_text(given[0], name);
  if (is("repr", 1, 1)) return to_text(given[0], name);
  if (is("tuple", 0, 1)) return given.empty() ? Term::Tuple : to_tuple(given[0]);
  if (is("list", 0, 1)) {
    Term list = given.empty() ? Term::List : to_list(given[0]);
    if (list.is(Term::List) && list.items.empty()) list.site = call_site_;
    return list;
  }
  if (is("range", 1, 3) || is("slice", 1, 3)) {
    const bool is_range = name == "range";
    if (given.size() == 1) given.insert(given.begin(), is_range ? Term::integer(0) : Term());
    if (given.size() == 2) given.push_back(is_range ? Term::integer(1) : Term());
    for (size_t i = 0; is_range && i < given.size(); ++i) given[i] = to_index(given[i]);
    return {is_range ? Term::Range : Term::Slice, given};
  }
  if (is("count", 1, 1)) return {Term::Range, {to_index(given[0]), Term(), Term::integer(1)}};
  if (is("zip", 0, SIZE_MAX)) {
    for (Term& part : given) part = iterable(part);
    return {Term::Zip, given};
  }
  if (is("column", 2, 2)) return {Term::Tuple, given[0].column(given[1].datum.to_int())};
  if (is("is_known", 1, 1)) return Term::boolean(given[0].is_static());
  if (is("holds", 2, 2)) {
    const std::optional<Type> item = given[1].is_data() ? given[1].data_type().item_type() : Type();
    return Term::boolean(item && !item->is(Type::Never) && type_argument().includes(*item));
  }
  if (is("holds_instances", 1, 1)) return Term::boolean(holds_instances(given[0].data_type()));

  if (is("isinstance", 2, 2) || is("has_type", 2, 2))
    return test_instance(given[0], given[1], name == "has_type").truth;
  if (is("type", 1, 1))
    return given[0].is_data() ? ask("class_of", {Term::string(class_name(given[0].data_type()))})
                              : apply("type", given);
  if (is("callable", 1, 1)) {
    if (given[0].is(Term::Object)) return apply(name, given);
    RL_CHECK(!given[0].is(Term::Choice), "'callable' cannot be asked of {}", given[0]);
    return Term::boolean(given[0].is(Term::Method) || given[0].is(Term::Closure));
  }
  if (is("super", 0, 2)) {
    const std::vector<Parameter> parameters = parameters_of(*frame_->syntax);
    if (given.empty() && !parameters.empty())
      given = {look_up("__class__"), look_up(parameters[0].syntax->text)};
    return apply("super", given);
  }
  if (is("getattr", 2, 3)) {
    if (given.size() == 2) return attribute(given[0], known_name(given[1]));
    return (given[0].is_none() ? std::nullopt : try_attribute(given[0], known_name(given[1])))
        .value_or(given[2]);
  }
  if (is("hasattr", 2, 2)) {
    const auto has = [&](const Term& owner) {
      const Checkpoint start = checkpoint();
      const bool found = !owner.is_none() && try_attribute(owner, known_name(given[1]));
      roll_back(start);
      return Term::boolean(found);
    };
    return given[0].is(Term::Choice) ? for_each_option(given[0], has) : has(given[0]);
  }
  if (is("setattr", 3, 3)) {
    assign_attribute(given[0], known_name(given[1]), given[2]);
    return {};
  }

  if (is("record", 1, SIZE_MAX)) return make_record(given);
  if (is("annotate", 2, 2)) {
    const Type type = type_argument();
    const std::string_view role = "the annotated value";
    return emit_as(given[1].is_container() ? given[1] : declare(given[1], type, role), type, role);
  }
  if (is("unchecked_cast", 2, 2)) {
    const Type type = type_argument();
    return type.includes(given[1].data_type()) ? given[1]
                                               : checked_cast(given[1], type, "the value");
  }
  if (is("uninitialized", 1, 1))
    return builder_.add(Node::Undefined, {}, {type_argument()})->output();
  if (is("grad_mode", 1, 1) || is("autocast", 2, 2) || is("no_context", 0, 0))
    return {Term::Context, given};
  if (is("fork", 1, SIZE_MAX)) {
    const Term callee = given[0];
    given.erase(given.begin());
    for (Term& term : given) term = settle(term);
    return fork(callee, arguments);
  }
  fail(ErrorKind::Runtime, "the compiler has no intrinsic '{}'", name);
}

Term Compiler::to_index(const Term& value) {
  if (value.has_type(Type::Int)) return value;
  if (value.has_type(Type::Tensor)) return to_index(builtin("tensor.item", {value}));
  RL_CHECK(value.has_type(Type::Bool) ||
               (value.type.includes(Type::Int) && Type::number().includes(value.type)),
           "an int is needed here, not {}", value);
  return builtin("number.index", {value});
}

Term Compiler::checked_cast(Term value, const Type& type, std::string_view role) {
  branch(
      {test_type(value, type)}, [] {},
      [&] { raise("TypeError", Term::string(format("{} must be {}", role, type))); });
  if (!is_reached_) throw Unreachable();
  if (type.is(Type::None)) return {};
  if (value.is(Term::Variable) && !type.includes(value.type)) value.type = type;
  return value;
}

}  // namespace rushlight::script
