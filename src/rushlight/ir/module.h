// Functions, and the tree of modules that holds them and their state.
#pragma once

#include "rushlight/base/spin_lock.h"
#include "rushlight/ir/graph.h"

namespace rushlight::ir {

/// One attribute of a module. Any thread may read and write it.
class Slot {
 public:
  enum class Role : uint8_t {
    Parameter,
    Buffer,
    TransientBuffer,  // Left out of the state dict.
    Attribute,
    Constant,  // Compiled into the functions, so it cannot be set.
  };

  Slot(std::string name, Role role, Type type, Datum value);

  const std::string& name() const { return name_; }
  Role role() const { return role_; }
  const Type& type() const { return type_; }
  Datum get() const;
  /// Throws unless the value is of the slot's type.
  void set(Datum value);

 private:
  std::string name_;
  Role role_;
  Type type_;
  mutable SpinLock lock_;
  Datum value_;
};

/// "parameter", "buffer", "transient_buffer", "attribute" or "constant", and back.
std::string to_string(Slot::Role role);
Slot::Role parse_role(std::string_view name);

/// Immutable, and shared as `std::shared_ptr<const Function>`.
class Function {
 public:
  struct Parameter {
    std::string name;
    std::optional<Datum> default_value;
    bool keyword_only = false;
  };

  /// Verifies the graph. With no `parameters`, they are named after the graph's. `for_inference`
  /// lets the runtime give up gradients, and rounding that matches eager mode's, for speed.
  Function(std::string name, Graph graph, std::vector<Parameter> parameters = {},
           bool for_inference = false);

  const std::string& name() const { return name_; }
  const Graph& graph() const { return graph_; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  const Type& parameter_type(size_t index) const { return graph_.top().parameters[index]->type; }
  const Type& result_type() const { return graph_.top().results[0]->type; }
  bool for_inference() const { return for_inference_; }

  /// For each parameter, the place of its argument, or -1 for its default. There is one keyword for
  /// each argument, empty if that is positional. A call that Python would refuse is a Type error.
  std::vector<int> bind(std::span<const std::string_view> keywords) const;

  /// With every call inlined: the number of nodes, and how deeply blocks and calls nest.
  struct Extent {
    int64_t nodes = 0, depth = 0;
  };
  Extent extent() const { return extent_; }

  /// What the runtime has made of the function. `make` runs on first need; if several threads run
  /// it at once, one result is kept.
  const void* executable(FunctionRef<std::shared_ptr<const void>()> make) const;

 private:
  std::string name_;
  Graph graph_;
  std::vector<Parameter> parameters_;
  bool for_inference_;
  Extent extent_;
  mutable SpinLock lock_;
  mutable std::shared_ptr<const void> executable_;
  mutable std::atomic<const void*> ready_ = nullptr;  // The same, for callers that take no lock.
};

/// The most nodes that a function may have with every call inlined.
inline constexpr int64_t kMaxNodes = 2'000'000;

/// The lists are filled while the module is made, and stay as they are once it is in use. Every
/// module has a bool slot "training", unless it is frozen. One module may be a child in two places.
struct Module {
  std::string type_name;  // The class that it was made from, such as "Conv2d".
  std::vector<std::shared_ptr<Slot>> slots;
  std::vector<std::pair<std::string, std::shared_ptr<Module>>> children;
  /// Of several with one name, a call runs the first whose parameters its arguments fit.
  std::vector<std::shared_ptr<const Function>> methods;

  /// Each is null if there is none of this name.
  std::shared_ptr<Slot> slot(std::string_view name) const;
  std::shared_ptr<Module> child(std::string_view name) const;
  std::shared_ptr<const Function> method(std::string_view name) const;

  bool is_training() const;
  /// Of the children too.
  void set_training(bool training) const;
};

/// A tree with slots of its own, which start with what `copy_value` gives for the originals.
std::shared_ptr<Module> copy_module(const Module& root, FunctionRef<Datum(const Slot&)> copy_value);

/// Visits the module and each descendant once, parents first, with its path: "", "layer1.0.".
void for_each_module(const Module& root,
                     FunctionRef<void(const std::string& prefix, const Module&)> visit);

}  // namespace rushlight::ir
