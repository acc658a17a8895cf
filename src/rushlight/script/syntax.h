// Python's syntax tree, with the class and field names of its `ast` module.
#pragma once

#include <map>

#include "rushlight/ir/datum.h"
#include "rushlight/ir/location.h"

namespace rushlight::script {

/// What a function does with one of its variables, in all of its text.
struct VariableUse {
  size_t assignments = 0;
  /// It is not only taken apart: by iterating, by a star, or by a constant key.
  bool is_used_whole = false;
  /// Its items are assigned or deleted, or a method that changes a list is called.
  bool is_changed_as_list = false;
  /// The last statement of the body to name it. SIZE_MAX if a closure does.
  size_t last_statement = 0;
};

struct Syntax {
  // clang-format off
  enum Kind : uint8_t {
    AnnAssign, Assert, Assign, Attribute, AugAssign, BinOp, BoolOp, Break, Call, Compare, Constant,
    Continue, Delete, Dict, DictComp, Ellipsis, Expr, For, FormattedValue, FunctionDef,
    GeneratorExp, If, IfExp, JoinedStr, Lambda, List, ListComp, Name, NamedExpr, Pass, Raise, Return,
    Set, Slice, Starred, Subscript, Tuple, UnaryOp, While, With,
    Absent,  // None, as an item of a list.
    Other,
  };
  // clang-format on
  static Kind kind_named(std::string_view class_name);

  Kind kind = Absent;
  std::string class_name;
  std::shared_ptr<const ir::SourceLine> line;
  std::string text;        // The node's identifier: `id`, `attr`, `arg` or `name`.
  ir::Datum value;         // A Constant's value, or a FormattedValue's conversion.
  bool is_target = false;  // Its context is Store or Del.
  std::vector<std::pair<std::string, std::vector<Syntax>>> fields;  // Those that hold nodes.

  std::span<const Syntax> list(std::string_view field) const;
  /// Null if the field is None.
  const Syntax* find(std::string_view field) const;
  const Syntax& operator[](std::string_view field) const;

  /// "x" or "self.a.b" for a name and its attributes, and otherwise empty.
  std::string path() const;

  /// Of a function.
  VariableUse use_of(std::string_view variable) const;

 private:
  mutable std::shared_ptr<const std::map<std::string, VariableUse, std::less<>>> uses_;
};

/// Adds the paths that the code assigns or deletes, leaving out the scopes that are nested in it.
void collect_targets(const Syntax& syntax, std::vector<std::string>& paths);

}  // namespace rushlight::script
