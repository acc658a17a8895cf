// What an expression stands for while it is compiled.
//
// Note [Partial evaluation]
// The compiler runs as much of a program as it can, and emits nodes for the rest. So a term may be
// a module, a class or a function, none of which exists at run time. A call of a Python function is
// expanded in place, for the terms that it is given, and a branch that is known to be skipped is
// never looked at.
#pragma once

#include "rushlight/ir/module.h"

namespace rushlight::script {

struct Frame;

struct Term {
  enum Kind : uint8_t {
    Constant,  // `datum`, which is no container.
    Variable,  // `var`, known to be of `type`.

    // Containers of `items`, which are built only where a variable is needed.
    Tuple,  // Named, if it has `fields`.
    List,
    Dict,  // Key, value, key, value...

    Object,     // `object`, which only the host understands.
    Method,     // The first item, to be called with the others before its arguments.
    Closure,    // The syntax at `object`, inside `frame`.
    Choice,     // The item at the index `var`.
    Selection,  // The items at the indices in the list `var`.
    Range,      // Start, stop and step. With a stop of None it has no end.
    Zip,
    Slice,  // Start, stop and step.
    Ellipsis,
    Context,    // For `with`. Its items are the inputs of a GradMode or an Autocast node, or none.
    Exception,  // The item is its message, and `text` its classes.

    // From the host: they are read at once.
    Slot,    // `slot`, which holds a `type`.
    Getter,  // What a Method of these items returns.

    // Only among a frame's locals.
    Unset,  // It cannot be read, for the reason in `text`.
    Fact,   // An attribute was found to be of `type`.
  };

  Term() = default;
  /// A tuple becomes a Tuple, and a list or a dict a frozen one.
  Term(const ir::Datum& value);
  /// A Constant, if the variable is one.
  Term(ir::Var* variable);
  Term(Kind kind, std::vector<Term> items = {}) : kind(kind), items(std::move(items)) {}
  static Term integer(size_t value) { return ir::Datum(static_cast<int64_t>(value)); }
  static Term boolean(bool value) { return ir::Datum(value); }
  static Term string(std::string_view value) { return ir::Datum(std::string(value)); }
  static Term unset(std::string reason);

  Kind kind = Constant;
  /// A List or Dict that other code can see, as a global is. It cannot be changed.
  bool frozen = false;
  /// A Variable whose list nothing else refers to, so that it can be given a wider type.
  bool fresh = false;
  ir::Datum datum;
  ir::Var* var = nullptr;
  ir::Type type;
  std::vector<Term> items;
  std::shared_ptr<const ir::Fields> fields;
  std::shared_ptr<ir::Slot> slot;
  const void* object = nullptr;
  const Frame* frame = nullptr;
  std::string text;
  /// Nonzero for a container whose type is still open: see Note [Empty containers].
  size_t site = 0;

  bool is(Kind wanted) const { return kind == wanted; }
  bool is_none() const { return is(Constant) && datum.is_none(); }
  bool is_container() const { return is(Tuple) || is(List) || is(Dict); }
  /// Whether a variable could hold it.
  bool is_data() const;
  /// Whether it is known in full now.
  bool is_static() const;
  /// Whether it is data of this kind of type.
  bool has_type(ir::Type::Kind wanted) const;

  /// The number of terms in it, at any depth.
  size_t weight() const;

  /// Of data.
  ir::Type data_type() const;
  /// Of static data.
  ir::Datum to_datum() const;
  /// Of a Dict: its keys (0) or its values (1).
  std::vector<Term> column(size_t which) const;
  /// Of a Dict. Keys that are variables may turn out equal, so such a Dict must be built at once.
  bool has_known_keys() const;
  void set(const Term& key, Term value);
};

/// Of a list that was just made.
inline Term fresh(Term list) {
  list.fresh = list.is(Term::Variable);
  return list;
}

/// Whether both stand for one value, though they may know different types for it.
bool is_same(const Term& a, const Term& b);

/// Whether it is a variable that may hold a tensor or something else, but not None; or an object or
/// something else. Code that uses it is compiled for each member of the union.
bool is_mixed(const Term& term);

/// Whether it is the type of an enum's members, or of a class's instances. `jit/_classes.py`
/// describes the named tuples that hold them.
bool is_enum(const ir::Type& type);
bool is_class(const ir::Type& type);
/// At any depth.
bool holds_instances(const ir::Type& type);

/// Tuples of one length are joined item by item, and other types into a union.
ir::Type join(const ir::Type& a, const ir::Type& b);
ir::Type join(std::span<const Term> terms);

/// For messages: the type of data, and otherwise the kind of thing.
std::string to_string(const Term& term);

/// For the end of a message that refuses the term: what would narrow its type, if anything.
std::string_view advice_on(const Term& term);

struct Arguments {
  std::vector<Term> positional;
  std::vector<std::pair<std::string, Term>> keywords = {};
  /// The last positional one is a list that was starred, and whose length is not known yet.
  bool ends_in_star = false;
};

}  // namespace rushlight::script
