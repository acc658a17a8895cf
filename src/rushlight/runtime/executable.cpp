#include "rushlight/runtime/executable.h"

#include "rushlight/ir/aliases.h"
#include "rushlight/ir/builtin.h"
#include "rushlight/ir/evaluate.h"
#include "rushlight/ir/passes/passes.h"
#include "rushlight/runtime/fusion/fuse_pointwise.h"
#include "rushlight/runtime/inference/groups.h"

namespace rushlight {
namespace {

using ir::Var;

bool holds_reference(const ir::Type& type) {
  return type.is_mutable() || type.mentions(ir::Type::Future) || type.is(ir::Type::Str);
}

bool may_hold_container(const ir::Type& type) {
  return type.mentions(ir::Type::List) || type.mentions(ir::Type::Dict) ||
         type.mentions(ir::Type::Any);
}

/// Finds the last instruction to read a str on each way through `code`, unless that hands it on,
/// and lets it append. False if the code does not read the str.
bool allow_appending(Code& code, uint32_t text);

bool allow_appending(Instruction& last, uint32_t text) {
  bool is_read = std::ranges::count(last.inputs, text) > 0;
  if (last.node->calls("str.add") && last.inputs[0] == text) {
    last.may_append = true;
    last.builtin = nullptr;
  }
  if (last.kind == ir::Node::Loop) return true;  // Any later trip may read it.
  for (Code& block : last.blocks) is_read |= allow_appending(block, text);
  return is_read;
}

bool allow_appending(Code& code, uint32_t text) {
  return std::ranges::count(code.results, text, &Code::Result::index) > 0 ||
         std::any_of(code.instructions.rbegin(), code.instructions.rend(),
                     [&](Instruction& instruction) { return allow_appending(instruction, text); });
}

class Assembler {
 public:
  explicit Assembler(Executable& target)
      : target_(target),
        aliases_(target.graph),
        registers_(target.graph.var_count(), kNone),
        homes_(target.graph.var_count()) {}

  Code assemble(const ir::Block& block) {
    Code code;
    const size_t depth = open_.size();
    open_.push_back(&code);
    code.first_parameter = define(block.parameters);
    for (const ir::Node* node : block.nodes) {
      if (node->kind != ir::Node::Constant && !build_once(*node))
        code.instructions.push_back(assemble(*node));
    }
    for (const Var* result : block.results) {
      homes_[result->id].as_result = code.results.size();
      code.results.push_back({use(result)});
    }
    open_.pop_back();

    const auto release = [&](const Var* var) {
      if (!holds_reference(var->type) || known_value(var)) return;
      const Home& home = homes_[var->id];
      const uint32_t index = registers_[var->id];
      if (home.as_result < code.results.size() && code.results[home.as_result].index == index) {
        code.results[home.as_result].is_last_use = true;
        return;
      }
      if (home.last_use >= code.instructions.size()) return code.releases.push_back(index);
      Instruction& last = code.instructions[home.last_use];
      last.releases.push_back(index);
      if (home.is_extended) allow_appending(last, index);
    };
    // The caller keeps the function's own arguments.
    if (depth > 0) std::ranges::for_each(block.parameters, release);
    for (const ir::Node* node : block.nodes) std::ranges::for_each(node->outputs, release);
    return code;
  }

 private:
  static constexpr uint32_t kNone = ~0U;

  /// The block that defines a variable, and the last of its instructions to need it.
  struct Home {
    size_t depth = 0, last_use = 0;
    size_t as_result = SIZE_MAX;  // Its last place among the results of the last block to give it.
    bool is_extended = false;     // It is a str that something is added to.
  };

  const ir::Datum* known_value(const Var* var) const {
    const auto found = built_.find(var);
    return found == built_.end() ? var->constant() : &found->second;
  }

  /// A table of constants that is only looked at need not be built each time that it is reached.
  bool build_once(const ir::Node& node) {
    if (node.kind < ir::Node::MakeTuple || node.kind > ir::Node::MakeDict ||
        aliases_.has_identity(node.output()))
      return false;
    std::vector<ir::Datum> items;
    for (const Var* input : node.inputs) {
      // A container cannot be a key, and the error must wait until the node is reached.
      const bool is_key = node.kind == ir::Node::MakeDict && items.size() % 2 == 0;
      const ir::Datum* known = is_key ? input->constant() : known_value(input);
      if (!known) return false;
      items.push_back(*known);
    }
    built_[node.output()] = ir::evaluate(node, items)[0];
    return true;
  }

  uint32_t define(const std::vector<Var*>& vars) {
    const uint32_t first = target_.register_count;
    for (const Var* var : vars) {
      registers_[var->id] = target_.register_count++;
      homes_[var->id] = {open_.size() - 1, open_.back()->instructions.size()};
    }
    return first;
  }

  uint32_t use(const Var* var) {
    uint32_t& index = registers_[var->id];
    const ir::Datum* known = known_value(var);
    if (!known) {
      Home& home = homes_[var->id];
      home.last_use = open_[home.depth]->instructions.size();
    } else if (index == kNone) {
      index = target_.register_count++;
      target_.constants.emplace_back(index, *known);
    }
    return index;
  }

  static std::optional<Value> converted(const Var* input, const Type& type) {
    try {
      if (input->constant()) return ir::to_value(*input->constant(), type);
    } catch (const Error&) {  // It raises if it is ever reached.
    }
    return std::nullopt;
  }

  bool may_be_shared(const Var* var) const {
    return may_hold_container(var->type) && aliases_.is_outside(var);
  }

  Instruction assemble(const ir::Node& node) {
    Instruction instruction{&node, node.kind};
    if (node.kind == ir::Node::Operator) instruction.schema = &ir::schema_of(*node.op);
    for (const Var* input : node.inputs) {
      const size_t index = instruction.inputs.size();
      const bool is_converted = instruction.schema &&
                                index < instruction.schema->parameters.size() &&
                                instruction.arguments.emplace_back(
                                    converted(input, instruction.schema->parameters[index].type));
      instruction.inputs.push_back(is_converted ? 0 : use(input));
      instruction.needs_lock |= target_.shares_containers && may_be_shared(input);
    }
    target_.writes_containers |= std::ranges::any_of(
        written_inputs(node), [&](const Var* input) { return may_be_shared(input); });
    if (node.calls("str.add")) homes_[node.inputs[0]->id].is_extended = true;
    if (node.kind == ir::Node::Builtin && !instruction.needs_lock && !ir::may_make_cycle(node))
      instruction.builtin = node.builtin->run;
    if (node.kind == ir::Node::Fork)
      instruction.forked = std::make_shared<const Executable>(*node.function, true);
    for (const ir::Block* block : node.blocks) instruction.blocks.push_back(assemble(*block));
    instruction.first_output = define(node.outputs);
    instruction.output_count = node.outputs.size();
    return instruction;
  }

  Executable& target_;
  const ir::Aliases aliases_;
  std::unordered_map<const Var*, ir::Datum> built_;
  Registers registers_;
  std::vector<Home> homes_;
  std::vector<const Code*> open_;
};

bool shares_containers(const ir::Graph& graph) {
  bool shares = false;
  ir::for_each_node(graph.top(), [&](const ir::Node& node) {
    shares |= node.slot ? may_hold_container(node.slot->type()) : node.kind == ir::Node::Fork;
  });
  return shares;
}

}  // namespace

Executable::Executable(const ir::Function& function, bool is_forked)
    : graph(function.graph().clone()) {
  ir::simplify(graph);
  if (function.for_inference()) inference::form_groups(graph);
  fuse_pointwise(graph);
  shares_containers = is_forked || rushlight::shares_containers(graph);
  code = Assembler(*this).assemble(graph.top());
}

const Executable& executable_of(const ir::Function& function) {
  return *static_cast<const Executable*>(
      function.executable([&] { return std::make_shared<const Executable>(function); }));
}

}  // namespace rushlight
