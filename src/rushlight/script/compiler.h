// The compiler's first pass, for one function: it checks types, and emits nodes. term.h says how
// it works. Each group of methods is in the file that its comment names.
#pragma once

#include <deque>

#include "rushlight/script/flow.h"

namespace rushlight::script {

/// An error that already quotes its source, and that no second attempt would avoid.
struct FinalError : Error {
  using Error::Error;
};

/// A parameter, as a `def` or a lambda declares it.
struct Parameter {
  enum Kind : uint8_t { Positional, KeywordOnly, Rest, RestOfKeywords };
  Kind kind;
  const Syntax* syntax;
  const Syntax* default_value = nullptr;
};
std::vector<Parameter> parameters_of(const Syntax& function);

class Compiler : Flow {
 public:
  using FunctionPointer = std::shared_ptr<const ir::Function>;

  /// Runs `build` with a new compiler, until the types of empty containers have settled.
  static FunctionPointer run(Host& host, size_t depth,
                             FunctionRef<FunctionPointer(Compiler&)> build);

  /// As script::compile.
  FunctionPointer build_entry(const std::string& name, const Term& signature, size_t bound,
                              const Term& callee);

 private:
  using Visit = FunctionRef<void(const Term&)>;

  Compiler(Host& host, SiteTypes& site_types, size_t depth);

  // compile.cpp
  Term fork(const Term& callee, const Arguments& arguments);
  FunctionPointer finish(const std::string& name, const Term& callee, const Arguments& arguments,
                         std::vector<ir::Function::Parameter> parameters, const ir::Type& result);
  /// The host's answer, with its slots and properties read.
  std::optional<Term> try_ask(std::string_view question, ArrayRef<Term> arguments);
  Term ask(std::string_view question, ArrayRef<Term> arguments);
  Term read(Term answer);
  Term apply(std::string_view function, std::vector<Term> arguments);
  Term prelude(std::string_view name, std::vector<Term> arguments);
  /// Nothing unless the annotation is a type of data.
  std::optional<ir::Type> to_type(const Term& annotation);
  std::optional<ir::Type> declared_type(const Syntax* annotation);

  // statements.cpp
  void execute(std::span<const Syntax> statements);
  void execute(const Syntax& statement);
  void execute_body(const Syntax& function);
  void move_to(const Syntax& syntax);
  void assign(const Syntax& target, const Term& value);
  /// As `conform`, with a check at run time where that must be.
  Term declare(const Term& value, const ir::Type& type, std::string_view role);
  void assign_annotated(const Syntax& statement);
  void assign_items(std::span<const Syntax> targets, const Term& value);
  void assign_attribute(const Term& owner, const std::string& name, const Term& value);
  void bind(const std::string& name, Term value);
  void update(const Syntax& statement);
  void remove(const Syntax& target);
  void give_back(const Term& result);
  void execute_raise(const Syntax& statement);
  void execute_with(std::span<const Syntax> items, std::span<const Syntax> body);
  void exit_manager(const Term& manager);
  /// Those that an exit leaves: the ones entered in this trip of a loop, or if it is null, all.
  void exit_managers(const Target* trip);
  void execute_while(const Syntax& statement);
  void execute_for(const Syntax& statement);

  // expressions.cpp
  Term evaluate(const Syntax& expression);
  Term evaluate_here(const Syntax& expression);
  /// Drops what tests have shown of the attributes in `set_attributes_`, from `first` on.
  void forget_facts(size_t first);
  Term evaluate_or_none(const Syntax* expression);
  Term look_up(const std::string& name);
  Term evaluate_attribute(const Syntax& expression);
  Term evaluate_boolean(std::span<const Syntax> operands, bool is_and);
  /// A List, or a list variable if a starred item has no known length.
  Term evaluate_items(std::span<const Syntax> elements);
  Term evaluate_dict(const Syntax& display);
  Term evaluate_text(const Syntax& expression);
  /// A new list, unless there is just one.
  Term concatenate(std::vector<Term> lists);
  Term to_text(const Term& value, std::string_view function);
  /// For `format` and `%`: the value, or its text if they would not find that by themselves.
  Term to_field(const Term& value);
  size_t site_of(const Syntax& syntax) const;

  // conditions.cpp
  /// `value`, if given, receives the value that is tested.
  Condition test(const Syntax& expression, Term* value = nullptr);
  std::string_view instance_test(const Syntax& expression);
  Condition test_boolean(std::span<const Syntax> operands, bool is_and);
  /// Its `truth` may be a tensor.
  Condition test_comparison(const Syntax& expression, size_t index, const Term& left);
  Condition test_instance(const Term& value, const Term& classes, bool by_annotation,
                          const std::string& path = {});
  Condition refine(const Term& value, const ir::Type& type, const std::string& path);
  Condition negate(Condition condition);
  Term truth(const Term& value);
  Term compare(std::string_view operation, const Term& left, const Term& right);
  Term contains(const Term& container, const Term& item);

  // operations.cpp
  Term unary(std::string_view operation, const Term& operand);
  Term binary(std::string_view operation, const Term& left, const Term& right, bool in_place);
  std::optional<Term> try_join_sequences(std::string_view operation, const Term& left,
                                         const Term& right);
  /// Calls a method such as "__len__", if the owner's class has its own.
  std::optional<Term> try_special(const Term& owner, std::string_view method,
                                  Arguments arguments = {});
  std::optional<Term> try_attribute(const Term& owner, const std::string& name);
  Term attribute(const Term& owner, const std::string& name);
  Term get_item(const Term& container, const Term& key);
  std::optional<Term> try_static_item(const Term& container, const Term& key);
  Term choose_item(const Term& container, const Term& key);
  void set_item(const Term& container, const Term& key, const Term& value);
  void add_subscripts(const Term& key, std::vector<Term>& arguments);

  // iteration.cpp
  /// A container whose items can be had by position, a Range, or a Zip of those.
  Term iterable(const Term& value);
  Term length(const Term& value);
  Term item_at(const Term& iterable, const Term& index);
  /// Unrolls the loop where its items differ in kind. `assigned` are the locals that it changes.
  /// With `has_else`, a `break` must go to the frame's target, and not just end the loop.
  void iterate(const Term& value, std::span<const std::string> assigned, bool has_else,
               Visit visit);
  void unroll(const Term& iterable, size_t count, Visit visit);
  void loop_over(const Term& iterable, std::span<const std::string> assigned, bool has_else,
                 Visit visit);
  /// The items that `produce` hands over: a List if they are known, and otherwise a variable.
  Term collect(FunctionRef<void(Visit)> produce);
  /// A short, known range as a Tuple, so that what is made from it has a known length.
  Term spelled_out(const Term& value);
  Term to_list(const Term& value);
  Term in_own_scope(const Syntax& comprehension, Expression compile);
  /// `any` or `all` of a generator, which stops at the first item whose truth is `wanted`.
  Term search(const Syntax& generator, bool wanted);
  Term evaluate_comprehension(const Syntax& expression);
  void generate(std::span<const Syntax> clauses, Code produce);

  // calls.cpp
  Arguments evaluate_arguments(const Syntax& call);
  Term call(const Term& callee, Arguments arguments);
  Term call_object(const Term& object, Arguments arguments);
  Term call_compiled(const Callee& callee, Arguments arguments);
  Term call_native(const Term& object, const Callee& callee, const Arguments& arguments);
  Frame& open_frame(const Term& function, const Syntax& syntax, Callee::Kind origin,
                    const Frame* outer);
  /// A closure has computed its `defaults`, one for each parameter.
  Term expand(Frame& frame, Arguments arguments, std::span<const Term> defaults = {});
  void bind_arguments(Arguments arguments, std::span<const Term> defaults);
  Term receive(const Parameter& parameter, Term value);

  // intrinsics.cpp
  Term call_intrinsic(const std::string& name, Arguments arguments);
  /// Empty unless the term is an intrinsic.
  std::string_view intrinsic_name(const Term& term);
  Term make_record(std::span<const Term> arguments);
  Term to_tuple(const Term& value);
  Term to_index(const Term& value);
  /// Narrows a variable's type, and raises at run time if that is wrong.
  Term checked_cast(Term value, const ir::Type& type, std::string_view role);

  Host& host_;
  std::deque<Frame> frames_;                 // Closures refer to them.
  std::vector<std::string> set_attributes_;  // Each assignment so far, as ".name".
  size_t heavy_terms_ = 0;
  size_t depth_;  // Of expansion.
  size_t call_site_ = 0;
  size_t choices_ = 0;                 // How often a module was picked by a variable.
  const Syntax* discarded_ = nullptr;  // The expression that is a statement.
  bool is_in_prelude_ = false;
  bool is_discarded_ = false;  // Whether the result of the current call is.
};

}  // namespace rushlight::script
