#include "rushlight/base/scoped_value.h"
#include "rushlight/script/compiler.h"

namespace rushlight::script {

using namespace ir;

namespace {

std::vector<std::string> targets_in_loop(const Syntax& statement) {
  std::vector<std::string> paths;
  for (const char* field : {"target", "test", "body"})
    for (const Syntax& part : statement.list(field)) collect_targets(part, paths);
  return paths;
}

}  // namespace

void Compiler::execute(std::span<const Syntax> statements) {
  for (size_t i = 0; i < statements.size() && is_reached_; ++i) execute(statements[i]);
}

void Compiler::execute_body(const Syntax& function) {
  constexpr size_t kManyLocals = 16;
  const std::span<const Syntax> body = function.list("body");
  for (size_t i = 0; i < body.size() && is_reached_; ++i) {
    execute(body[i]);
    if (frame_->locals.size() < kManyLocals) continue;
    // Each branch copies the locals, so those that are done with go. `super()` reads the first.
    const std::vector<Parameter> parameters = parameters_of(function);
    std::erase_if(frame_->locals, [&](const auto& local) {
      const std::string variable = local.first.substr(0, local.first.find('.'));
      return function.use_of(variable).last_statement <= i && !variable.empty() &&
             (parameters.empty() || variable != parameters[0].syntax->text);
    });
  }
}

void Compiler::move_to(const Syntax& syntax) {
  if (!is_in_prelude_) builder_.location.line = syntax.line;
}

void Compiler::execute(const Syntax& statement) {
  move_to(statement);
  switch (statement.kind) {
    case Syntax::Pass:
      return;
    case Syntax::Expr:
      discarded_ = &statement["value"];
      RL_CHECK(!evaluate(*discarded_).is(Term::Context),
               "a script sets the grad mode, or autocast, only in a 'with' statement");
      return;
    case Syntax::Assign: {
      const std::span<const Syntax> targets = statement.list("targets");
      Term value = evaluate(statement["value"]);
      if (targets.size() > 1) value = settle(std::move(value));
      for (const Syntax& target : targets) assign(target, value);
      return;
    }
    case Syntax::AnnAssign:
      return assign_annotated(statement);
    case Syntax::AugAssign:
      return update(statement);
    case Syntax::Delete:
      for (const Syntax& target : statement.list("targets")) remove(target);
      return;
    case Syntax::FunctionDef:
      RL_CHECK(statement.list("decorator_list").empty(),
               "a function that is defined in a script cannot have decorators");
      return bind(statement.text, evaluate(statement));
    case Syntax::If:
      return branch(
          test(statement["test"]), [&] { execute(statement.list("body")); },
          [&] { execute(statement.list("orelse")); });
    case Syntax::Assert:
      return branch(
          test(statement["test"]), [] {},
          [&] {
            const Syntax* message = statement.find("msg");
            raise("AssertionError",
                  message ? to_text(evaluate(*message), "str") : Term::string(""));
          });
    case Syntax::Raise:
      return execute_raise(statement);
    case Syntax::Return:
      return give_back(evaluate_or_none(statement.find("value")));
    case Syntax::Break:
    case Syntax::Continue: {
      Target* target = statement.kind == Syntax::Break ? frame_->on_break : frame_->on_continue;
      RL_CHECK(target, "this statement must be inside a loop");
      exit_managers(frame_->on_continue);
      return leave(*target);
    }
    case Syntax::With:
      return execute_with(statement.list("items"), statement.list("body"));
    case Syntax::While:
      return execute_while(statement);
    case Syntax::For:
      return execute_for(statement);
    default:
      fail(ErrorKind::Runtime, "a script cannot have the statement {}", statement.class_name);
  }
}

void Compiler::bind(const std::string& name, Term value) {
  // A container that nothing can change or keep need not be built, and so stays known.
  if ((value.is(Term::List) || value.is(Term::Dict)) && !value.items.empty())
    value.frozen = value.frozen || !frame_->syntax->use_of(name).is_used_whole;
  // TorchScript has shapes as lists. Where its code changes one, Python could only raise.
  if (value.is(Term::Variable) && value.type.is(Type::Sequence)) {
    const VariableUse use = frame_->syntax->use_of(name);
    if (use.is_changed_as_list && use.assignments == 1) value = to_list(value);
  }
  value = settle(std::move(value));
  if (value.var && value.var->name.empty()) value.var->name = name;
  frame_->locals[name] = std::move(value);
  // What was known of its attributes no longer holds.
  frame_->locals.erase(frame_->locals.lower_bound(name + '.'),
                       frame_->locals.lower_bound(name + static_cast<char>('.' + 1)));
}

void Compiler::assign(const Syntax& target, const Term& value) {
  switch (target.kind) {
    case Syntax::Name:
      return bind(target.text, value);
    case Syntax::Tuple:
    case Syntax::List:
      return assign_items(target.list("elts"), value);
    case Syntax::Subscript: {
      const Term container = evaluate(target["value"]);
      return set_item(container, evaluate(target["slice"]), value);
    }
    case Syntax::Attribute:
      assign_attribute(evaluate(target["value"]), target.text, value);
      if (!target.path().empty() && value.is_data() && !value.is_container())
        assume({{target.path(), value.data_type()}});
      return;
    default:
      fail(ErrorKind::Runtime, "a script cannot assign to {}", target.class_name);
  }
}

Term Compiler::declare(const Term& value, const Type& type, std::string_view role) {
  // What `tolist` and `item` give is known only when they run.
  if (value.type.is(Type::Any)) return checked_cast(value, type, role);
  if (value.type == Type::number() && type.is(Type::Bool)) return checked_cast(value, type, role);
  return conform(value, type, role);
}

void Compiler::assign_annotated(const Syntax& statement) {
  const Syntax* given = statement.find("value");
  if (!given) return;
  Term value = evaluate(*given);
  const Syntax& target = statement["target"];
  if (const std::optional<Type> type = declared_type(statement.find("annotation"))) {
    if (type->mentions(Type::Any) && (value.is(Term::List) || value.is(Term::Dict)))
      value.site = site_of(statement);
    value = declare(value, *type, format("'{}'", target.path()));
  }
  assign(target, value);
}

void Compiler::assign_items(std::span<const Syntax> targets, const Term& value) {
  const size_t count = targets.size();
  const size_t star = std::ranges::find(targets, Syntax::Starred, &Syntax::kind) - targets.begin();
  const Term sequence = to_tuple(value);
  std::optional<std::vector<Term>> items = fixed_items(sequence);
  if (star < count) {
    const size_t after = count - star - 1;
    prelude("check_unpacking", {length(sequence), Term::integer(count - 1)});
    items.emplace();
    for (size_t i = 0; i < count; ++i) {
      const Term stop = after == 0 ? Term() : Term::integer(-after);
      items->push_back(
          i == star ? to_list(get_item(sequence, Term(Term::Slice, {Term::integer(i), stop, {}})))
                    : get_item(sequence, Term::integer(i < star ? i : i - count)));
    }
  } else if (!items) {
    const std::vector<Var*> parts = builder_.unpack(emit(sequence), count);
    items.emplace(parts.begin(), parts.end());
  }
  RL_CHECK(items->size() == count, "{} values cannot be unpacked into {}", items->size(), count);
  for (size_t i = 0; i < count; ++i)
    assign(i == star ? targets[i]["value"] : targets[i], (*items)[i]);
}

void Compiler::assign_attribute(const Term& owner, const std::string& name, const Term& value) {
  if (owner.is(Term::Choice)) {
    const Term settled = settle(value);
    for_each_option(owner, [&](const Term& option) {
      assign_attribute(option, name, settled);
      return Term();
    });
    return;
  }
  if (owner.has_type(Type::Tensor) && name == "requires_grad") {
    builtin("requires_grad_", {owner, value});
    return;
  }
  std::optional<Term> found;
  if (owner.is(Term::Object)) {
    found = host_.ask("slot", {owner, Term::string(name)});
  } else if (owner.is_data() && is_class(owner.data_type())) {
    found = host_.ask("setter", {Term::string(class_name(owner.data_type())), Term::string(name)});
    if (found) found->items.push_back(owner);
  }
  RL_CHECK(found,
           "a script cannot set '{}' of {}: it sets only the data that '__init__' gave to a "
           "module, or to an instance that the script has made",
           name, owner);
  const size_t assignments = set_attributes_.size();
  set_attributes_.push_back('.' + name);
  if (found->is(Term::Method)) call(*found, {{value}});
  forget_facts(assignments);
  if (found->is(Term::Method)) return;
  RL_CHECK(found->slot->role() != Slot::Role::Constant, "'{}' is a constant, and cannot be set",
           name);
  Var* converted = try_emit_as(value, found->type);
  RL_CHECK(converted, "the attribute '{}' must be {}, but is {}{}", name, found->type, value,
           value.is_data() ? "; the class can annotate it with a wider type" : "");
  builder_.set(found->slot, converted);
}

void Compiler::update(const Syntax& statement) {
  const Syntax& target = statement["target"];
  const auto updated = [&](const Term& old) {
    return binary(statement["op"].class_name, old, evaluate(statement["value"]), true);
  };
  if (!target.path().empty()) return assign(target, updated(evaluate(target)));
  const Term owner = evaluate(target["value"]);
  if (target.kind == Syntax::Attribute)
    return assign_attribute(owner, target.text, updated(attribute(owner, target.text)));
  const Term key = evaluate(target["slice"]);
  set_item(owner, key, updated(get_item(owner, key)));
}

void Compiler::remove(const Syntax& target) {
  if (target.kind == Syntax::Name) {
    look_up(target.text);
    return bind(target.text, Term::unset("has been deleted"));
  }
  RL_CHECK(target.kind == Syntax::Subscript, "a script deletes only variables and items");
  const Term container = evaluate(target["value"]), key = evaluate(target["slice"]);
  if (try_special(container, "__delitem__", {{key}})) return;
  if (key.is(Term::Slice)) {
    builtin("delslice", {container, key.items[0], key.items[1], key.items[2]});
  } else {
    builtin("delitem", {container, key});
  }
}

void Compiler::give_back(const Term& result) {
  const bool is_checked = frame_->origin == Callee::User && !frame_->result.is(Type::Any);
  Term value = is_checked ? declare(result, frame_->result, "the result") : result;
  exit_managers(nullptr);
  give_result(std::move(value));
  leave(*frame_->on_return);
}

void Compiler::execute_raise(const Syntax& statement) {
  RL_CHECK(statement.find("exc"), "a script's 'raise' needs an exception");
  Term exception = evaluate(statement["exc"]);
  if (exception.is(Term::Object)) exception = call(exception, {});
  RL_CHECK(exception.is(Term::Exception), "'raise' needs an exception, not {}", exception);
  raise(exception.text, exception.items[0]);
}

void Compiler::execute_with(std::span<const Syntax> items, std::span<const Syntax> body) {
  if (items.empty()) return execute(body);
  Term context = evaluate(items[0]["context_expr"]);
  if (context.is_container()) context = settle(context);
  if (context.is(Term::Object)) context = try_ask("context", {context}).value_or(context);
  const bool is_instance = context.is_data() && context.data_type().fields();
  RL_CHECK(is_instance || context.is(Term::Context),
           "a script's 'with' takes a grad mode, autocast or an instance of a class, not {}",
           context);
  const Term entered = is_instance ? call(attribute(context, "__enter__"), {}) : Term();
  if (const Syntax* target = items[0].find("optional_vars")) assign(*target, entered);
  if (!is_instance) return with_context(context, [&] { execute_with(items.subspan(1), body); });
  {
    const ScopedValue restored(frame_->managers, frame_->managers);
    frame_->managers.push_back({context, frame_->on_continue});
    execute_with(items.subspan(1), body);
  }
  if (is_reached_) exit_manager(context);
}

void Compiler::exit_manager(const Term& manager) {
  call(attribute(manager, "__exit__"), {std::vector<Term>(3)});
}

void Compiler::exit_managers(const Target* trip) {
  for (size_t i = frame_->managers.size(); i-- > 0;) {
    if (!trip || frame_->managers[i].trip == trip) exit_manager(frame_->managers[i].instance);
  }
}

void Compiler::execute_while(const Syntax& statement) {
  Target after_else{Node::Break};
  const bool has_else = statement.find("orelse") != nullptr;
  scope(after_else, [&] {
    {
      const ScopedValue on_break(frame_->on_break, &after_else);
      loop(Term(), targets_in_loop(statement), [&](const Term&, Target& end) {
        const ScopedValue nearest(frame_->on_break, has_else ? &after_else : &end);
        branch(
            test(statement["test"]), [&] { execute(statement.list("body")); }, [&] { leave(end); });
      });
    }
    execute(statement.list("orelse"));
  });
}

void Compiler::execute_for(const Syntax& statement) {
  const Term sequence = evaluate(statement["iter"]);
  Target after_else{Node::Break};
  scope(after_else, [&] {
    {
      const ScopedValue on_break(frame_->on_break, &after_else);
      const bool has_else = statement.find("orelse") != nullptr;
      iterate(sequence, targets_in_loop(statement), has_else, [&](const Term& item) {
        move_to(statement);
        assign(statement["target"], item);
        execute(statement.list("body"));
      });
    }
    execute(statement.list("orelse"));
  });
}

}  // namespace rushlight::script
