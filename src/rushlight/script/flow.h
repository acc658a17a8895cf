// Control flow, and what the local variables are after it. It emits what ssa.h describes.
#pragma once

#include <map>

#include "rushlight/script/emitter.h"
#include "rushlight/script/host.h"

namespace rushlight::script {

using Locals = std::map<std::string, Term, std::less<>>;

/// One way to reach a place. Its stores go at the end of `block`.
struct Path {
  ir::Block* block;
  Locals locals;
};

/// The place that exits of one kind lead to.
struct Target {
  ir::Node::Kind exit;
  std::string label = {};
  std::vector<Path> paths = {};
};

/// An instance that a `with` has entered, in the trip of a loop that `trip` continues.
struct Manager {
  Term instance;
  const Target* trip;
};

/// One call of a Python function, while it is expanded.
struct Frame {
  Locals locals;
  Term function;                 // The object whose globals it sees.
  const Frame* outer = nullptr;  // For a closure.
  const Syntax* syntax = nullptr;
  Callee::Kind origin = Callee::User;
  ir::Type result = ir::Type::Any;  // As declared.
  size_t site = 0;                  // Tells this call from others of the function.
  const ir::Graph* graph = nullptr;
  Target *on_return = nullptr, *on_break = nullptr, *on_continue = nullptr;
  std::vector<Manager> managers = {};
};

/// A bool, and the types that each outcome proves for variables and attributes.
struct Condition {
  using Facts = std::vector<std::pair<std::string, ir::Type>>;
  Term truth;
  Facts if_true = {}, if_false = {};
};

/// Thrown from an expression that never finishes, so that the rest of its statement is skipped.
struct Unreachable {};

class Flow : public Emitter {
 protected:
  using Emitter::Emitter;
  using Code = FunctionRef<void()>;
  using Expression = FunctionRef<Term()>;

  void assume(const Condition::Facts& facts);
  void branch(const Condition& condition, Code if_true, Code if_false);
  Term choose(const Condition& condition, Expression if_true, Expression if_false);
  /// Compiles `use` for each item of a Choice.
  Term for_each_option(const Term& choice, FunctionRef<Term(const Term&)> use);
  /// Compiles `use` for each member of a variable's union.
  Term for_each_member(const Term& variable, FunctionRef<Term(const Term&)> use);
  void with_context(const Term& context, Code body);

  /// Compiles `body`, whose exits to `target` lead to its end.
  void scope(Target& target, Code body);
  void leave(Target& target);
  void raise(std::string classes, const Term& message);

  /// `trips` is None for no limit. `assigned` are the locals that `body` may change; it is given
  /// the trip's number, and the target that ends the loop. It is compiled until their types settle.
  void loop(const Term& trips, std::span<const std::string> assigned,
            FunctionRef<void(const Term& trip, Target& end)> body);

  /// The value that a branch or a function hands on. Taking it throws if nothing gets here.
  void give_result(Term result);
  Term take_result();

  /// Catches Unreachable.
  void attempt(Code code);

  /// The state to come back to, when code has to be compiled again.
  struct Checkpoint {
    size_t nodes;
    Locals locals;
    std::vector<std::pair<Target*, size_t>> paths;
    ir::Location location;

    /// Whether the code since then may leave by `return`, `break` or `continue`.
    bool has_exits() const;
  };
  Checkpoint checkpoint() const;
  void roll_back(const Checkpoint& checkpoint);

  Frame* frame_ = nullptr;
  bool is_reached_ = true;  // Whether control can get to where nodes are added.

 private:
  struct Carried;

  void enter(ir::Node& node, const Condition::Facts& facts, Code code, std::vector<Path>& paths);
  bool enclose(Target& target, Code body);
  void merge(const Locals& before, const std::vector<Path>& paths);
  Term merge_one(const std::string& name, const Term* before, const std::vector<Path>& paths);
  bool widen_carried(std::span<Carried> variables, const std::vector<Path>& paths);
  Term finish_carried(const Carried& variable, const std::vector<Path>& next,
                      const std::vector<Path>& ends);
  Term pick_option(const Term& choice, size_t first, size_t end,
                   FunctionRef<Term(const Term&)> use);

  std::string unique_name(std::string_view name);
  void store(ir::Block& block, const std::string& name, const Term& value, const ir::Type& type);
  Term load(const std::string& name, const ir::Type& type);

  size_t names_ = 0;
};

}  // namespace rushlight::script
