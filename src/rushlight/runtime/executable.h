// A function as the interpreter runs it: instructions over numbered registers.
#pragma once

#include "rushlight/ir/module.h"
#include "rushlight/ir/operators.h"

namespace rushlight {

using Registers = std::vector<uint32_t>;

struct Code;
struct Executable;

struct Instruction {
  const ir::Node* node;
  ir::Node::Kind kind;
  /// It reads a list or a dict that another thread may change. See Note [Shared containers].
  bool needs_lock = false;
  /// It adds two strs, and nothing reads the first again, so that one may grow in place.
  bool may_append = false;
  ir::Datum (*builtin)(ir::Operands) = nullptr;
  uint32_t first_output = 0, output_count = 0;  // Consecutive registers.
  Registers inputs;
  Registers releases;  // Whose last use this is, so that their memory can be used again.
  std::vector<Code> blocks;
  std::shared_ptr<const Executable> forked;

  // An operator's arguments that are constants are converted once.
  const Schema* schema = nullptr;
  std::vector<std::optional<Value>> arguments;
};

struct Code {
  std::vector<Instruction> instructions;
  uint32_t first_parameter = 0;
  struct Result {
    uint32_t index;
    bool is_last_use = false;  // So it is moved out of its register.
  };
  std::vector<Result> results;
  Registers releases;  // Once the results have been taken.
};

// Note [Shared containers]
// Without the GIL, two threads could change one list at once: if it is in a slot, or was given to a
// fork. In functions where that may happen, each instruction that may touch such a container holds
// one lock for the whole process. As in Python, single steps are then atomic.
struct Executable {
  explicit Executable(const ir::Function& function, bool is_forked = false);

  ir::Graph graph;
  Code code;
  uint32_t register_count = 0;
  std::vector<std::pair<uint32_t, ir::Datum>> constants;
  bool shares_containers = false;
  /// Whether it may change a list or a dict that its caller has passed.
  bool writes_containers = false;
};

/// Made on first need.
const Executable& executable_of(const ir::Function& function);

}  // namespace rushlight
