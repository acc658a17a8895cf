#include "rushlight/base/scoped_value.h"
#include "rushlight/ir/text.h"
#include "rushlight/script/compiler.h"

namespace rushlight::script {

using namespace ir;

namespace {

constexpr size_t kMostNestedCalls = 64, kMostCalls = 200'000;

std::optional<Term> take_keyword(Arguments& arguments, const std::string& name) {
  auto& keywords = arguments.keywords;
  const auto found = std::ranges::find(keywords, name, &std::pair<std::string, Term>::first);
  if (found == keywords.end()) return std::nullopt;
  Term value = std::move(found->second);
  keywords.erase(found);
  return value;
}

Term keywords_as_dict(const Arguments& arguments) {
  Term dict(Term::Dict);
  for (const auto& [keyword, value] : arguments.keywords)
    dict.items.insert(dict.items.end(), {Term::string(keyword), value});
  return dict;
}

}  // namespace

std::vector<Parameter> parameters_of(const Syntax& function) {
  const Syntax& declared = function["args"];
  std::vector<Parameter> parameters;
  for (const char* field : {"posonlyargs", "args"})
    for (const Syntax& one : declared.list(field))
      parameters.push_back({Parameter::Positional, &one});
  const std::span<const Syntax> defaults = declared.list("defaults");
  RL_CHECK(defaults.size() <= parameters.size(), "the function has more defaults than parameters");
  for (size_t i = 0; i < defaults.size(); ++i)
    parameters[parameters.size() - defaults.size() + i].default_value = &defaults[i];
  if (const Syntax* rest = declared.find("vararg")) parameters.push_back({Parameter::Rest, rest});
  const std::span<const Syntax> named = declared.list("kwonlyargs"),
                                named_defaults = declared.list("kw_defaults");
  for (size_t i = 0; i < named.size(); ++i) {
    const bool has_default = i < named_defaults.size() && named_defaults[i].kind != Syntax::Absent;
    parameters.push_back(
        {Parameter::KeywordOnly, &named[i], has_default ? &named_defaults[i] : nullptr});
  }
  if (const Syntax* rest = declared.find("kwarg"))
    parameters.push_back({Parameter::RestOfKeywords, rest});
  return parameters;
}

Arguments Compiler::evaluate_arguments(const Syntax& call) {
  Arguments arguments;
  const Term positional = evaluate_items(call.list("args"));
  arguments.ends_in_star = positional.is(Term::Variable);
  arguments.positional = arguments.ends_in_star ? std::vector{positional} : positional.items;
  const auto add = [&](const std::string& keyword, Term value) {
    RL_CHECK(!take_keyword(arguments, keyword), "the argument '{}' is given twice", keyword);
    arguments.keywords.emplace_back(keyword, std::move(value));
  };
  for (const Syntax& keyword : call.list("keywords")) {
    Term value = evaluate(keyword["value"]);
    if (!keyword.text.empty()) {
      add(keyword.text, std::move(value));
      continue;
    }
    RL_CHECK(value.is(Term::Dict), "'**' needs a dict whose keys are known, not {}", value);
    for (size_t i = 0; i < value.items.size(); i += 2)
      add(value.items[i].datum.str(), value.items[i + 1]);
  }
  return arguments;
}

Term Compiler::call(const Term& callee, Arguments arguments) {
  switch (callee.kind) {
    case Term::Object:
      return call_object(callee, std::move(arguments));
    case Term::Method:
      arguments.positional.insert(arguments.positional.begin(), callee.items.begin() + 1,
                                  callee.items.end());
      return call(callee.items[0], std::move(arguments));
    case Term::Closure: {
      Frame& frame = open_frame(callee.frame->function, *static_cast<const Syntax*>(callee.object),
                                callee.frame->origin, callee.frame);
      return expand(frame, std::move(arguments), callee.items);
    }
    case Term::Choice:
      return for_each_option(callee, [&](const Term& option) { return call(option, arguments); });
    case Term::Selection: {
      Term container(Term::Object);
      container.object = callee.object;
      RL_CHECK(container.object, "a list of modules cannot be called");
      arguments.positional.insert(arguments.positional.begin(), {container, callee});
      return call(ask("prelude", {Term::string("call_slice")}), std::move(arguments));
    }
    default:
      if (std::optional<Term> result = try_special(callee, "__call__", std::move(arguments)))
        return *std::move(result);
      RL_CHECK(!callee.is_none(),
               "None cannot be called; test the module with 'is not None', or make the flag that "
               "guards it Final");
      fail(ErrorKind::Type, "{} cannot be called", callee);
  }
}

Term Compiler::call_object(const Term& object, Arguments arguments) {
  const Callee& callee = host_.callee(object);
  if (callee.syntax)
    return expand(open_frame(object, *callee.syntax, callee.kind, nullptr), std::move(arguments));
  if (callee.kind == Callee::Other) return call(*callee.other, std::move(arguments));
  // An operator takes its sizes one by one, or as a list.
  if (callee.kind == Callee::Operator) {
    for (auto& [keyword, term] : arguments.keywords)
      if (keyword == "layout" && !term.is_data()) term = prelude("check_layout", {term});
    return call_operator(callee.name, arguments);
  }
  RL_CHECK(!arguments.ends_in_star, "{} cannot take a '*' argument of unknown length",
           callee.name.empty() ? to_string(object) : format("'{}'", callee.name));
  switch (callee.kind) {
    case Callee::Builtin:
      RL_CHECK(arguments.keywords.empty(), "'{}' takes no keywords in a script", callee.name);
      for (Term& term : arguments.positional) {
        if (callee.name.starts_with("math.") && term.has_type(Type::Tensor))
          term = builtin("tensor.item", {term});
        if (callee.name == "format") term = to_field(term);
        if (!is_mixed(term)) continue;
        return for_each_member(Term(term), [&](const Term& one) {
          term = one;
          return call(object, arguments);
        });
      }
      return builtin(callee.name, arguments.positional);
    case Callee::Intrinsic:
      return call_intrinsic(callee.name, std::move(arguments));
    case Callee::Compiled:
      return call_compiled(callee, std::move(arguments));
    case Callee::Native:
      return call_native(object, callee, arguments);
    case Callee::Unused:
      raise("RuntimeError", Term::string(callee.name));
      throw Unreachable();
    case Callee::Exception: {
      const std::vector<Term>& given = arguments.positional;
      RL_CHECK(arguments.keywords.empty(), "an exception takes no keywords in a script");
      const Term message = given.size() == 1 ? given[0] : Term(Term::Tuple, given);
      Term exception(Term::Exception, {given.empty() ? Term::string("") : to_text(message, "str")});
      exception.text = callee.name;
      return exception;
    }
    default: {
      const Term positional(Term::Tuple, arguments.positional), named = keywords_as_dict(arguments);
      RL_CHECK(positional.is_static() && named.is_static(),
               "{} runs while the script is compiled, so its arguments must be constants", object);
      return ask("call", {object, positional, named});
    }
  }
}

Term Compiler::call_compiled(const Callee& callee, Arguments arguments) {
  for (const FunctionPointer& function : callee.functions) {
    // Where the result's type depends on the arguments, the source gives the narrower one.
    if (callee.other && function->result_type().without(Type::None).is(Type::Union)) break;
    if (std::optional<Term> result = try_call(function, arguments, !callee.other))
      return *std::move(result);
  }
  if (callee.other) return call(*callee.other, std::move(arguments));
  std::string types;
  for (const Term& term : arguments.positional) types += format("{}, ", term);
  for (const auto& [keyword, term] : arguments.keywords) types += format("{}={}, ", keyword, term);
  fail(ErrorKind::Type, "the arguments ({}) do not fit {}", types.substr(0, types.size() - 2),
       signature_of(*callee.functions.at(0)));
}

Term Compiler::call_native(const Term& object, const Callee& callee, const Arguments& arguments) {
  Type result = callee.result;
  if (result.is(Type::Never)) result = is_discarded_ ? Type::Any : Type::Tensor;
  std::vector<Var*> inputs;
  std::vector<std::string> keywords;
  for (const Term& term : arguments.positional) inputs.push_back(emit(term));
  for (const auto& [keyword, term] : arguments.keywords) {
    inputs.push_back(emit(term));
    keywords.push_back(keyword);
  }
  Node* node = builder_.add(Node::CallNative, std::move(inputs), {result});
  node->native = host_.native(object, result, std::move(keywords));
  node->text = callee.name;
  return node->output();
}

Frame& Compiler::open_frame(const Term& function, const Syntax& syntax, Callee::Kind origin,
                            const Frame* outer) {
  Frame& frame = frames_.emplace_back();
  frame.function = function;
  frame.outer = outer;
  frame.syntax = &syntax;
  frame.origin = origin;
  frame.site = call_site_;
  frame.graph = &graph_;
  return frame;
}

Term Compiler::expand(Frame& frame, Arguments arguments, std::span<const Term> defaults) {
  const Syntax& syntax = *frame.syntax;
  const ScopedValue deeper(depth_, depth_ + 1);
  if (depth_ > kMostNestedCalls)
    throw FinalError(ErrorKind::Runtime, format("'{}' is recursive, which scripts cannot be{}",
                                                syntax.text, Location{builder_.location.line}));
  if (frames_.size() > kMostCalls)
    throw FinalError(ErrorKind::Runtime, format("the function makes more than {} calls{}",
                                                kMostCalls, builder_.location));
  const ScopedValue current(frame_, &frame);
  const Location call_location = builder_.location;
  if (!call_location.line && frame.origin != Callee::Prelude) builder_.location.line = syntax.line;
  bind_arguments(std::move(arguments), defaults);

  // The prelude stands for Python itself, so its nodes are those of the line that called it.
  const ScopedValue quiet(is_in_prelude_, frame.origin == Callee::Prelude);
  if (!is_in_prelude_)
    builder_.location = {syntax.line, call_location.line
                                          ? std::make_shared<const Location>(call_location)
                                          : call_location.caller};
  if (frame.origin == Callee::User)
    frame.result = declared_type(syntax.find("returns")).value_or(Type::Any);
  Target on_return{Node::Return};
  frame.on_return = &on_return;
  scope(on_return, [&] {
    if (syntax.kind == Syntax::Lambda) return give_back(evaluate(syntax["body"]));
    execute_body(syntax);
    if (!is_reached_) return;
    move_to(syntax);
    RL_CHECK(frame.result.includes(Type::None), "'{}' must return {}, but can reach its end",
             syntax.text, frame.result);
    give_back(Term());
  });
  frame.on_return = nullptr;
  builder_.location = call_location;
  return take_result();
}

void Compiler::bind_arguments(Arguments arguments, std::span<const Term> defaults) {
  std::string_view function =
      frame_->syntax->text.empty() ? "lambda" : frame_->syntax->text.c_str();
  if (frame_->origin == Callee::Prelude && function.ends_with('_')) function.remove_suffix(1);
  const std::vector<Parameter> parameters = parameters_of(*frame_->syntax);
  std::vector<Term>& given = arguments.positional;
  const size_t fixed = given.size() - (arguments.ends_in_star ? 1 : 0);
  size_t used = 0;
  Locals bound;  // Annotations and defaults do not see the parameters.
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    const std::string& name = parameter.syntax->text;
    std::optional<Term> value;
    if (parameter.kind == Parameter::Rest) {
      const bool is_star = arguments.ends_in_star && used == fixed;
      value = is_star ? to_tuple(given.back())
                      : Term(Term::Tuple, {given.begin() + used, given.begin() + fixed});
      used = is_star ? given.size() : fixed;
    } else if (parameter.kind == Parameter::RestOfKeywords) {
      value = keywords_as_dict(arguments);
      value->frozen = true;
      arguments.keywords.clear();
    } else if (parameter.kind == Parameter::Positional && used < fixed) {
      value = std::move(given[used++]);
    } else {
      value = take_keyword(arguments, name);
    }
    RL_CHECK(value || !arguments.ends_in_star || parameter.kind != Parameter::Positional,
             "'{}' cannot take a '*' argument of unknown length", function);
    RL_CHECK(value || parameter.default_value, "'{}' needs the argument '{}'", function, name);
    if (!value) value = defaults.empty() ? evaluate(*parameter.default_value) : defaults[i];
    bound[name] = parameter.kind <= Parameter::KeywordOnly ? receive(parameter, *std::move(value))
                                                           : settle(*std::move(value));
  }
  RL_CHECK(used == given.size(), "'{}' takes {} positional arguments, not {}", function, used,
           given.size());
  RL_CHECK(arguments.keywords.empty(), "'{}' has no use for the argument '{}'", function,
           arguments.keywords[0].first);
  frame_->locals = std::move(bound);
}

Term Compiler::receive(const Parameter& parameter, Term value) {
  if (frame_->origin == Callee::Prelude) {
    value.frozen = value.frozen || value.is(Term::List) || value.is(Term::Dict);
    return value;
  }
  const bool is_empty = value.is(Term::List) && value.items.empty();
  const bool is_checked =
      frame_->origin == Callee::User && !(value.is_none() && parameter.default_value);
  const std::optional<Type> type =
      is_checked || is_empty ? declared_type(parameter.syntax->find("annotation")) : std::nullopt;
  // TorchScript takes a tensor for a list of them or for a number, so models pass it.
  if (!type || (value.has_type(Type::Tensor) && (*type == Type::list(Type::Tensor) ||
                                                 type->is(Type::Int) || type->is(Type::Float))))
    return settle(std::move(value));
  return declare(value, *type, format("the argument '{}'", parameter.syntax->text));
}

}  // namespace rushlight::script
