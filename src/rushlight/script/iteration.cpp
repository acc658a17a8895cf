// `for`, in statements and in comprehensions.

#include "rushlight/base/scoped_value.h"
#include "rushlight/ir/builtin.h"
#include "rushlight/script/compiler.h"

namespace rushlight::script {

using namespace ir;

namespace {

constexpr int64_t kMostUnrolledTrips = 1024;
/// In an unrolled loop, each trip that may leave nests those that follow it.
constexpr size_t kMostNestedTrips = 48;

/// The most items that an iterable can have, if a part of it is a container of known items.
std::optional<size_t> most_items(const Term& iterable) {
  if (iterable.is(Term::Tuple) || iterable.is(Term::List)) return iterable.items.size();
  std::optional<size_t> least;
  for (size_t i = 0; iterable.is(Term::Zip) && i < iterable.items.size(); ++i)
    if (const std::optional<size_t> count = most_items(iterable.items[i]))
      least = std::min(*count, least.value_or(*count));
  return least;
}

/// Whether the node, or one inside it, may change the length of a list that is iterated.
bool may_resize(const Node& node, const Term& iterable) {
  if (iterable.is(Term::Zip))
    return std::ranges::any_of(iterable.items,
                               [&](const Term& part) { return may_resize(node, part); });
  if (!iterable.has_type(Type::List)) return false;
  const auto is_new = [](const Var* list) {
    return list->node && list->node->kind == Node::MakeList;
  };
  const auto is_own = [&](const Var* list) { return is_new(list) || !list->node; };
  const auto may_be_it = [&](const Var* other) {
    if (other == iterable.var) return true;
    return other->type == iterable.type && !(is_new(other) && is_own(iterable.var));
  };
  bool resizes = false;
  for_each_node(*node.blocks[0], [&](Node& inner) {
    if (inner.kind == Node::Builtin && (inner.builtin->flags & Builtin::kWritesFirst) != 0) {
      resizes = resizes || (!inner.calls("list.setitem") && may_be_it(inner.inputs[0]));
    } else if (inner.kind == Node::Call) {
      resizes = resizes || !is_own(iterable.var) || std::ranges::any_of(inner.inputs, may_be_it);
    }
  });
  return resizes;
}

}  // namespace

Term Compiler::iterable(const Term& value) {
  if (value.is(Term::Object)) return iterable(ask("contents", {value}));
  if (value.is(Term::Dict)) return {Term::Tuple, value.column(0)};
  if (const std::optional<Term> items = try_special(value, "__iter__")) return iterable(*items);
  if (std::optional<std::vector<Term>> items = fixed_items(value))
    return {Term::Tuple, *std::move(items)};
  if (value.is(Term::Range) || value.is(Term::Zip) || value.is(Term::Selection)) return value;
  if (value.has_type(Type::Tensor)) return prelude("rows", {value});
  if (value.has_type(Type::Dict)) return builtin("dict.keys", {value});
  if (is_mixed(value)) return for_each_member(value, [&](const Term& one) { return to_list(one); });
  RL_CHECK(value.has_type(Type::Str) || (value.is_data() && value.data_type().item_type()),
           "a script cannot iterate over {}{}", value, advice_on(value));
  return value;
}

/// None for an iterator without an end.
Term Compiler::length(const Term& value) {
  if (std::optional<Term> count = try_special(value, "__len__")) return *std::move(count);
  switch (value.kind) {
    case Term::Tuple:
    case Term::List:
      return Term::integer(value.items.size());
    case Term::Dict:
      return Term::integer(value.items.size() / 2);
    case Term::Object:
      return apply("len", {value});
    case Term::Choice:
      return for_each_option(value, [&](const Term& option) { return length(option); });
    case Term::Selection:
      return length(value.var);
    case Term::Range:
      if (value.items[1].is_none()) return {};
      return builtin("range.length", value.items);
    case Term::Zip: {
      Term least = value.items.empty() ? Term::integer(0) : Term();
      for (const Term& part : value.items) {
        const Term count = length(part);
        if (!count.is_none())
          least = least.is_none() ? count : builtin("seq.min", {Term(Term::Tuple, {least, count})});
      }
      return least;
    }
    default:
      if (value.has_type(Type::Tuple)) return Term::integer(value.type.parts().size());
      if (is_mixed(value))
        return for_each_member(value, [&](const Term& one) { return length(one); });
      return builtin("len", {value});
  }
}

Term Compiler::item_at(const Term& iterable, const Term& index) {
  if (iterable.is(Term::Range)) {
    const Term &start = iterable.items[0], &step = iterable.items[2];
    const Term offset = is_same(step, Term::integer(1)) ? index : builtin("mul", {index, step});
    return is_same(start, Term::integer(0)) ? offset : builtin("add", {start, offset});
  }
  if (iterable.is(Term::Tuple) && index.is(Term::Constant))
    return iterable.items.at(index.datum.to_int());
  if (!iterable.is(Term::Zip)) return get_item(iterable, index);
  Term tuple(Term::Tuple);
  for (const Term& part : iterable.items) tuple.items.push_back(item_at(part, index));
  return tuple;
}

void Compiler::iterate(const Term& value, std::span<const std::string> assigned, bool has_else,
                       Visit visit) {
  if (value.is(Term::Choice)) {
    for_each_option(value, [&](const Term& option) {
      iterate(option, assigned, has_else, visit);
      return Term();
    });
    return;
  }
  const Term items = iterable(value);
  const std::optional<size_t> known = most_items(items);
  if (known && *known <= kMostNestedTrips) return unroll(items, *known, visit);
  const Term trips = known ? Term::integer(*known) : items.is_static() ? length(items) : Term();
  if (!trips.datum.is_integer() || (!known && trips.datum.to_int() > kMostUnrolledTrips))
    return loop_over(items, assigned, has_else, visit);

  const Checkpoint start = checkpoint();
  const size_t count = trips.datum.to_int(), choices = choices_;
  if (known) {
    unroll(items, count, visit);
    if (!start.has_exits()) return;
    roll_back(start);
  }
  // A range is unrolled if the body needs its numbers as constants, or picks modules by them.
  try {
    if (count > 0) loop_over(items, assigned, has_else, visit);
    if (choices_ == choices || count > kMostNestedTrips) return;
  } catch (const FinalError&) {
    throw;
  } catch (const Error&) {  // If it is no matter of constants, it comes again.
  }
  roll_back(start);
  unroll(items, count, visit);
  choices_ = choices;
}

void Compiler::unroll(const Term& iterable, size_t count, Visit visit) {
  for (size_t i = 0; i < count && is_reached_; ++i) {
    const Term index = Term::integer(i);
    Target next{Node::Continue};
    const ScopedValue on_continue(frame_->on_continue, &next);
    branch(
        {iterable.is(Term::Zip) ? builtin("lt", {index, length(iterable)}) : Term::boolean(true)},
        [&] { scope(next, [&] { visit(item_at(iterable, index)); }); }, [] {});
  }
}

void Compiler::loop_over(const Term& iterable, std::span<const std::string> assigned, bool has_else,
                         Visit visit) {
  const auto take = [&](const Term& trip, Target& end) {
    const ScopedValue on_break(frame_->on_break, has_else ? frame_->on_break : &end);
    visit(item_at(iterable, trip));
  };
  const Checkpoint start = checkpoint();
  const bool counts_up = iterable.is(Term::Range) && is_same(iterable.items[0], Term::integer(0)) &&
                         is_same(iterable.items[2], Term::integer(1));
  loop(counts_up ? iterable.items[1] : length(iterable), assigned, take);
  const std::vector<Node*>& nodes = builder_.block->nodes;
  if (!may_resize(**std::ranges::find(nodes.rbegin(), nodes.rend(), Node::Loop, &Node::kind),
                  iterable))
    return;
  roll_back(start);
  loop(Term(), assigned, [&](const Term& trip, Target& end) {
    branch(
        {builtin("lt", {trip, length(iterable)})}, [&] { take(trip, end); }, [&] { leave(end); });
  });
}

Term Compiler::collect(FunctionRef<void(Visit)> produce) {
  Block* const outer = builder_.block;
  const auto first_new = static_cast<ptrdiff_t>(outer->nodes.size());
  Node* const make = graph_.make_node(Node::MakeList, {}, builder_.location);
  Var* const list = graph_.add_output(*make, Type::list(Type::Tensor));
  const Builtin* const append = find_builtins("list.append")[0];

  // Appending starts with the first item that a branch or a loop makes.
  Term known(Term::List);
  std::vector<Term> appended;
  produce([&](const Term& item) {
    if (builder_.block == outer && appended.empty()) return known.items.push_back(item);
    appended.emplace_back(emit(item));
    builder_.add(Node::Builtin, {list, emit(appended.back())}, {Type::None})->builtin = append;
  });
  if (!is_reached_) throw Unreachable();
  if (appended.empty()) return known;
  appended.insert(appended.end(), known.items.begin(), known.items.end());
  RL_CHECK(known.is_data(), "a list of Python objects needs a length that is known");
  list->type = Type::list(join(appended));

  // The list is made just before its first use, when the known items exist.
  const auto first_use =
      std::find_if(outer->nodes.begin() + first_new, outer->nodes.end(), [&](const Node* node) {
        bool uses = false;
        for (const Block* block : node->blocks)
          for_each_node(*block, [&](Node& inner) {
            uses = uses || std::ranges::count(inner.inputs, list) > 0;
          });
        return uses;
      });
  const std::vector<Node*> later(first_use, outer->nodes.end());
  outer->nodes.erase(first_use, outer->nodes.end());
  for (const Term& item : known.items)
    make->inputs.push_back(emit_as(item, list->type.part(), "an item"));
  outer->nodes.push_back(make);
  outer->nodes.insert(outer->nodes.end(), later.begin(), later.end());
  return fresh(list);
}

Term Compiler::spelled_out(const Term& value) {
  constexpr int64_t kMostItems = 16;
  const Term count = value.is(Term::Range) && value.is_static() ? length(value) : Term();
  if (!count.datum.is_integer() || count.datum.to_int() == 0 || count.datum.to_int() > kMostItems)
    return value;
  Term tuple(Term::Tuple);
  for (int64_t i = 0; i < count.datum.to_int(); ++i)
    tuple.items.push_back(item_at(value, Datum(i)));
  return tuple;
}

Term Compiler::to_list(const Term& value) {
  const Term items = iterable(spelled_out(value));
  if (items.is(Term::Tuple)) return {Term::List, items.items};
  if (items.is(Term::Variable) && items.type.item_type()) return fresh(builtin("list", {items}));
  RL_CHECK(!length(items).is_none(), "an iterator without an end cannot become a list");
  return collect([&](Visit add) {
    const std::optional<size_t> most = most_items(items);
    most ? unroll(items, *most, add) : loop_over(items, {}, false, add);
  });
}

void Compiler::generate(std::span<const Syntax> clauses, Code produce) {
  if (clauses.empty()) return produce();
  const Syntax& clause = clauses[0];
  const auto filter = [&](const auto& self, std::span<const Syntax> tests) -> void {
    if (tests.empty()) return generate(clauses.subspan(1), produce);
    branch(
        test(tests[0]), [&] { self(self, tests.subspan(1)); }, [] {});
  };
  iterate(spelled_out(evaluate(clause["iter"])), {}, false, [&](const Term& item) {
    assign(clause["target"], item);
    filter(filter, clause.list("ifs"));
  });
}

/// Closures from outside must not see its variables, and its own must see later assignments
/// outside.
Term Compiler::in_own_scope(const Syntax& comprehension, Expression compile) {
  std::vector<std::string> names;
  collect_targets(comprehension, names);
  RL_CHECK(names.empty(), "a script's comprehensions cannot assign with ':='");
  for (const Syntax& clause : comprehension.list("generators"))
    collect_targets(clause["target"], names);
  const Frame* outer = frame_;
  const ScopedValue current(frame_, &frames_.emplace_back(*outer));
  Term result = compile();
  std::erase_if(frame_->locals,
                [&](const auto& local) { return std::ranges::count(names, local.first) == 0; });
  frame_->outer = outer;
  return result;
}

Term Compiler::search(const Syntax& generator, bool wanted) {
  Target end{Node::Return};
  const auto stop_with = [&](bool result) {
    give_result(Term::boolean(result));
    leave(end);
  };
  scope(end, [&] {
    generate(generator.list("generators"), [&] {
      const Condition holds = test(generator["elt"]);
      branch(
          wanted ? holds : negate(holds), [&] { stop_with(wanted); }, [] {});
    });
    if (is_reached_) stop_with(!wanted);
  });
  return take_result();
}

Term Compiler::evaluate_comprehension(const Syntax& expression) {
  const bool is_dict = expression.kind == Syntax::DictComp;
  Term items = collect([&](Visit add) {
    generate(expression.list("generators"), [&] {
      add(is_dict ? Term(Term::Tuple, {evaluate(expression["key"]), evaluate(expression["value"])})
                  : evaluate(expression["elt"]));
    });
  });
  call_site_ = site_of(expression);
  if (items.is(Term::List) && items.items.empty()) items.site = call_site_;
  if (!is_dict) return items;
  Term dict(Term::Dict);
  dict.site = items.site;
  for (const Term& entry : items.items) dict.set(entry.items[0], entry.items[1]);
  return items.is(Term::List) && dict.has_known_keys() ? dict : prelude("dict_of", {items});
}

}  // namespace rushlight::script
