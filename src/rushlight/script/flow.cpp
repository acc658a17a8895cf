#include "rushlight/script/flow.h"

#include "rushlight/base/scoped_value.h"

namespace rushlight::script {

using namespace ir;

namespace {

constexpr char kResult[] = "";  // The local that holds it; no variable has this name.

/// The local on each path, or nothing if some path lacks it.
std::vector<Term> values_on(const std::vector<Path>& paths, const std::string& name) {
  std::vector<Term> values;
  for (const Path& path : paths) {
    const auto found = path.locals.find(name);
    if (found == path.locals.end() || found->second.is(Term::Unset)) return {};
    values.push_back(found->second);
  }
  return values;
}

bool all_same(std::span<const Term> values, const Term& other) {
  return std::ranges::all_of(values, [&](const Term& value) { return is_same(value, other); });
}

size_t any_site(std::span<const Term> values) {
  return std::ranges::max(values, {}, &Term::site).site;
}

Term partly_assigned() { return Term::unset("is not assigned on every path that leads here"); }

Term not_one_object() {
  return Term::unset(
      "would have to hold different Python objects, which exist only while compiling");
}

}  // namespace

std::string Flow::unique_name(std::string_view name) { return format("{}#{}", name, ++names_); }

void Flow::store(Block& block, const std::string& name, const Term& value, const Type& type) {
  const ScopedValue into(builder_.block, &block);
  Node* node = builder_.add(Node::Store, {emit_as(value, type, "a variable")});
  node->text = name;
  node->type = type;
}

Term Flow::load(const std::string& name, const Type& type) {
  Node* node = builder_.add(Node::Load, {}, {type});
  node->text = name;
  return node->output();
}

void Flow::give_result(Term result) { frame_->locals[kResult] = std::move(result); }

Term Flow::take_result() {
  if (!is_reached_) throw Unreachable();
  Term result = std::move(frame_->locals.extract(kResult).mapped());
  RL_CHECK(!result.is(Term::Unset), "the result {}", result.text);
  return result;
}

void Flow::attempt(Code code) {
  const Location location = builder_.location;
  try {
    code();
  } catch (const Unreachable&) {
    is_reached_ = false;
    builder_.location = location;
  }
}

Flow::Checkpoint Flow::checkpoint() const {
  Checkpoint point{builder_.block->nodes.size(), frame_->locals, {}, builder_.location};
  for (Target* target : {frame_->on_return, frame_->on_break, frame_->on_continue})
    if (target) point.paths.emplace_back(target, target->paths.size());
  return point;
}

bool Flow::Checkpoint::has_exits() const {
  return std::ranges::any_of(paths,
                             [](const auto& at) { return at.first->paths.size() > at.second; });
}

void Flow::roll_back(const Checkpoint& checkpoint) {
  builder_.block->nodes.resize(checkpoint.nodes);
  builder_.location = checkpoint.location;
  frame_->locals = checkpoint.locals;
  for (const auto& [target, count] : checkpoint.paths) target->paths.resize(count);
  is_reached_ = true;
}

void Flow::assume(const Condition::Facts& facts) {
  for (const auto& [path, type] : facts) {
    if (path.find('.') != std::string::npos) {
      // That an attribute is None is of no use, and code that is not seen here may soon end it.
      frame_->locals.erase(path);
      if (!type.is(Type::None)) frame_->locals.emplace(path, Term::Fact);
    }
    const auto found = frame_->locals.find(path);
    if (found == frame_->locals.end()) continue;
    if (found->second.is(Term::Variable) || found->second.is(Term::Fact)) found->second.type = type;
  }
}

void Flow::enter(Node& node, const Condition::Facts& facts, Code code, std::vector<Path>& paths) {
  const ScopedValue into(builder_.block, graph_.add_block(node));
  is_reached_ = true;
  assume(facts);
  attempt(code);
  if (is_reached_) paths.push_back({builder_.block, std::move(frame_->locals)});
}

void Flow::branch(const Condition& condition, Code if_true, Code if_false) {
  if (condition.truth.is(Term::Constant)) {
    const bool holds = condition.truth.datum.to_bool();
    assume(holds ? condition.if_true : condition.if_false);
    return holds ? if_true() : if_false();
  }
  Node& node = *builder_.add(Node::If, {emit(condition.truth)});
  const Locals before = frame_->locals;
  std::vector<Path> paths;
  enter(node, condition.if_true, if_true, paths);
  frame_->locals = before;
  enter(node, condition.if_false, if_false, paths);
  merge(before, paths);
}

Term Flow::choose(const Condition& condition, Expression if_true, Expression if_false) {
  branch(
      condition, [&] { give_result(if_true()); }, [&] { give_result(if_false()); });
  return take_result();
}

Term Flow::pick_option(const Term& choice, size_t first, size_t end,
                       FunctionRef<Term(const Term&)> use) {
  if (end - first == 1) return use(choice.items[first]);
  const size_t middle = (first + end) / 2;
  return choose(
      {builtin("lt", {choice.var, Term::integer(middle)})},
      [&] { return pick_option(choice, first, middle, use); },
      [&] { return pick_option(choice, middle, end, use); });
}

Term Flow::for_each_option(const Term& choice, FunctionRef<Term(const Term&)> use) {
  return pick_option(choice, 0, choice.items.size(), use);
}

Term Flow::for_each_member(const Term& variable, FunctionRef<Term(const Term&)> use) {
  if (!variable.type.is(Type::Union)) return use(variable);
  Term first = variable, rest = variable;
  first.type = variable.type.part();
  rest.type = variable.type.without(first.type);
  return choose(
      {test_type(variable, first.type)}, [&] { return use(first); },
      [&] { return for_each_member(rest, use); });
}

void Flow::with_context(const Term& context, Code body) {
  const std::vector<Term>& given = context.items;
  if (given.empty()) return body();
  Node& node = given.size() == 1
                   ? *builder_.add(Node::GradMode, {emit_as(given[0], Type::Bool, "the grad mode")})
                   : *builder_.add(Node::Autocast, {emit(given[0]), emit(given[1])});
  const Locals before = frame_->locals;
  std::vector<Path> paths;
  enter(node, {}, body, paths);
  merge(before, paths);
}

void Flow::leave(Target& target) {
  if (target.label.empty()) target.label = unique_name("running");
  Node& node = *builder_.add(target.exit);
  node.text = target.label;
  Locals kept =
      target.exit == Node::Return ? Locals{*frame_->locals.find(kResult)} : frame_->locals;
  target.paths.push_back({graph_.add_block(node), std::move(kept)});
  is_reached_ = false;
}

void Flow::raise(std::string classes, const Term& message) {
  builder_.raise(std::move(classes), emit(message));
  is_reached_ = false;
}

/// False if control just runs on, as it does without exits, or with one at the very end. Otherwise
/// the body becomes a Group, and the target has every path to its end.
bool Flow::enclose(Target& target, Code body) {
  std::vector<Node*>& nodes = builder_.block->nodes;
  const auto first = static_cast<ptrdiff_t>(nodes.size());
  attempt(body);
  if (target.paths.empty()) return false;
  if (target.paths.size() == 1 && nodes.back()->kind == target.exit &&
      nodes.back()->text == target.label) {
    nodes.pop_back();
    is_reached_ = true;
    return false;
  }
  Node* group = graph_.make_node(Node::Group, {}, builder_.location);
  group->text = target.label;
  Block* inner = graph_.add_block(*group);
  inner->nodes.assign(nodes.begin() + first, nodes.end());
  nodes.resize(first);
  nodes.push_back(group);
  if (is_reached_) target.paths.push_back({inner, frame_->locals});
  return true;
}

void Flow::scope(Target& target, Code body) {
  const Locals before = target.exit == Node::Return ? Locals() : frame_->locals;
  if (enclose(target, body)) merge(before, target.paths);
}

void Flow::merge(const Locals& before, const std::vector<Path>& paths) {
  is_reached_ = !paths.empty();
  Locals merged;
  for (const Path& path : paths) {
    for (const auto& [name, value] : path.locals) {
      if (merged.contains(name)) continue;
      const auto old = before.find(name);
      merged.emplace(name, merge_one(name, old == before.end() ? nullptr : &old->second, paths));
    }
  }
  frame_->locals = std::move(merged);
}

Term Flow::merge_one(const std::string& name, const Term* before, const std::vector<Path>& paths) {
  const std::vector<Term> values = values_on(paths, name);
  if (values.empty()) return partly_assigned();
  Term result = values[0];
  // A variable that was made on a path cannot be seen from here.
  if (all_same(values, result) && (result.is_static() || (before && is_same(*before, result)))) {
    for (const Term& value : values) result.type = join(result.type, value.type);
    return result;
  }
  const bool is_data = std::ranges::all_of(values, &Term::is_data);
  if (!is_data && !std::ranges::all_of(values, &Term::is_static)) return not_one_object();
  const std::string variable = unique_name(name);
  const Type type = is_data ? common_type(values) : Type::Int;
  for (size_t i = 0; i < paths.size(); ++i)
    store(*paths[i].block, variable, is_data ? values[i] : Term::integer(i), type);
  result = load(variable, type);
  if (is_data) {
    result.site = any_site(values);
  } else {
    result.kind = Term::Choice;
    result.items = values;
  }
  return result;
}

/// A local that a loop assigns.
struct Flow::Carried {
  std::string name, variable;
  Term before;  // Unset if the start of a trip cannot count on it.
  Type type;    // At the start of a trip, if it is data.
};

bool Flow::widen_carried(std::span<Carried> variables, const std::vector<Path>& paths) {
  bool has_changed = false;
  for (Carried& variable : variables) {
    if (variable.before.is(Term::Unset) || paths.empty()) continue;
    std::vector<Term> values = values_on(paths, variable.name);
    if (!values.empty() && !variable.before.is_data() && all_same(values, variable.before))
      continue;
    const bool is_deleted = values.empty();
    values.push_back(variable.before);
    if (is_deleted || !std::ranges::all_of(values, &Term::is_data)) {
      variable.before = is_deleted ? partly_assigned() : not_one_object();
      has_changed = true;
    } else if (const Type type = common_type(values); !variable.type.includes(type)) {
      variable.type = join(variable.type, type);
      has_changed = true;
    }
  }
  return has_changed;
}

/// Adds the stores, and gives the local as it is after the loop, but for its `var`.
Term Flow::finish_carried(const Carried& variable, const std::vector<Path>& next,
                          const std::vector<Path>& ends) {
  const std::vector<Term> values = values_on(ends, variable.name);
  const bool is_data = !values.empty() && std::ranges::all_of(values, &Term::is_data);
  const Type after = is_data ? common_type(values) : Type(), type = join(variable.type, after);
  const auto store_on = [&](const Path& path) {
    store(*path.block, variable.variable, path.locals.at(variable.name), type);
  };
  const bool is_carried = variable.before.is_data();
  if (is_carried) {
    store(*builder_.block, variable.variable, variable.before, type);
    std::ranges::for_each(next, store_on);
  }
  if (values.empty()) return partly_assigned();
  if (!is_data) return all_same(values, variable.before) ? variable.before : not_one_object();
  for (const Path& end : ends) {
    const bool is_stored =
        end.block == builder_.block || std::ranges::count(next, end.block, &Path::block) > 0;
    if (!is_carried || !is_stored) store_on(end);
  }
  Term result(Term::Variable);
  result.type = after;
  result.site = any_site(values);
  return result;
}

void Flow::loop(const Term& trips, std::span<const std::string> assigned,
                FunctionRef<void(const Term& trip, Target& end)> body) {
  constexpr int kMostRounds = 16;
  std::vector<Carried> variables;
  for (const std::string& name : assigned) {
    const auto found = frame_->locals.find(name);
    const bool is_known = found != frame_->locals.end() && !found->second.is(Term::Fact);
    const Term before = is_known ? found->second : partly_assigned();
    variables.push_back(
        {name, unique_name(name), before, before.is_data() ? before.data_type() : Type()});
  }
  const Checkpoint start = checkpoint();
  for (int round = 0;; ++round) {
    RL_CHECK(round < kMostRounds, "the type of a variable grows with each trip of this loop");
    Node& node = *graph_.make_node(Node::Loop, {}, builder_.location);
    Target end{Node::Break, node.text = unique_name("running")}, next{Node::Continue};
    {
      const ScopedValue into(builder_.block, graph_.add_block(node));
      for (const Carried& variable : variables) {
        Term& local = frame_->locals[variable.name];
        local =
            variable.before.is_data() ? load(variable.variable, variable.type) : variable.before;
        local.site = variable.before.site;
      }
      const Term trip = graph_.add_parameter(*builder_.block, Type::Int);
      const ScopedValue on_continue(frame_->on_continue, &next);
      if (!enclose(next, [&] { body(trip, end); }))
        next.paths.assign(is_reached_ ? 1 : 0, {builder_.block, frame_->locals});
    }
    if (widen_carried(variables, next.paths)) {
      roll_back(start);
      continue;
    }

    std::vector<Path>& ends = end.paths;
    if (!trips.is_none()) {
      ends.insert(ends.end(), next.paths.begin(), next.paths.end());
      if (!trips.is(Term::Constant) || trips.datum.to_int() <= 0)
        ends.push_back({builder_.block, start.locals});
    }
    frame_->locals = start.locals;
    for (const Carried& variable : variables)
      frame_->locals[variable.name] = finish_carried(variable, next.paths, ends);
    node.inputs = {emit(trips.is_none() ? Term::integer(INT64_MAX) : trips),
                   builder_.constant(true)};
    builder_.block->nodes.push_back(&node);
    for (const Carried& variable : variables) {
      Term& local = frame_->locals[variable.name];
      if (!local.is(Term::Variable)) continue;
      const size_t site = local.site;
      local = load(variable.variable, local.type);
      local.site = site;
    }
    is_reached_ = !ends.empty();
    return;
  }
}

}  // namespace rushlight::script
