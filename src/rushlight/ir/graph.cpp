#include "rushlight/ir/graph.h"

#include "rushlight/ir/builtin.h"
#include "rushlight/ir/operators.h"

namespace rushlight::ir {
namespace {

using Renaming = std::unordered_map<const Var*, Var*>;

constexpr const char* kKindNames[] = {
    "Constant",   "Undefined", "Operator",   "Builtin",  "MakeTuple", "MakeList", "MakeDict",
    "Unpack",     "Cast",      "IsInstance", "GetSlot",  "SetSlot",   "Call",     "Fork",
    "CallNative", "If",        "Loop",       "GradMode", "Autocast",  "Raise",    "Group",
    "Load",       "Store",     "Break",      "Continue", "Return"};

std::string_view callee_of(const Node& node) {
  if (node.kind == Node::Builtin) return node.builtin->name;
  if (node.kind != Node::Operator) return {};
  // The verifier names nodes whose operator lacks their variant.
  const bool is_in_place = node.variant == Node::Variant::InPlace && node.op->in_place_name;
  return is_in_place ? node.op->in_place_name : node.op->name;
}

std::vector<Var*> rename(std::vector<Var*> vars, const Renaming& renamed) {
  for (Var*& var : vars) {
    if (const auto found = renamed.find(var); found != renamed.end()) var = found->second;
  }
  return vars;
}

void copy_block(const Block& source, Block& target, Graph& graph, Renaming& renamed) {
  for (const Var* parameter : source.parameters)
    renamed[parameter] = graph.add_parameter(target, parameter->type, parameter->name);
  for (const Node* node : source.nodes) target.nodes.push_back(graph.copy_node(*node, renamed));
  target.results = rename(source.results, renamed);
}

}  // namespace

const Datum* Var::constant() const {
  return node && node->kind == Node::Constant ? &node->value : nullptr;
}

bool Node::calls(std::string_view name) const {
  return variant != Variant::Out && callee_of(*this) == name;
}

Var* Node::input(std::string_view parameter) const {
  if (kind != Operator) return nullptr;
  const auto& parameters = schema_of(*op).parameters;
  const auto found = std::ranges::find(parameters, parameter, &Parameter::name);
  return found == parameters.end() ? nullptr : inputs[found - parameters.begin()];
}

Graph::Graph() : blocks_(1) {}
Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

Graph Graph::clone() const {
  Graph copy;
  Renaming renamed(var_count());
  copy_block(top(), copy.top(), copy, renamed);
  return copy;
}

Node* Graph::make_node(Node::Kind kind, std::vector<Var*> inputs, Location location) {
  Node& node = nodes_.emplace_back();
  node.kind = kind;
  node.inputs = std::move(inputs);
  node.location = std::move(location);
  return &node;
}

Var* Graph::add_output(Node& node, Type type) {
  vars_.push_back({static_cast<uint32_t>(vars_.size()), std::move(type), &node});
  return node.outputs.emplace_back(&vars_.back());
}

Block* Graph::add_block(Node& node) { return node.blocks.emplace_back(&blocks_.emplace_back()); }

Var* Graph::add_parameter(Block& block, Type type, std::string name) {
  vars_.push_back({static_cast<uint32_t>(vars_.size()), std::move(type), nullptr, std::move(name)});
  return block.parameters.emplace_back(&vars_.back());
}

Node* Graph::copy_node(const Node& node, Renaming& renamed) {
  Node& copy = nodes_.emplace_back(node);
  copy.inputs = rename(std::move(copy.inputs), renamed);
  copy.blocks.clear();
  copy.outputs.clear();
  for (const Block* block : node.blocks) copy_block(*block, *add_block(copy), *this, renamed);
  for (const Var* output : node.outputs) {
    Var* made = renamed[output] = add_output(copy, output->type);
    made->name = output->name;
  }
  return &copy;
}

void for_each_node(const Block& block, FunctionRef<void(Node&)> visit) {
  for (Node* node : block.nodes) {
    visit(*node);
    for (const Block* inner : node->blocks) for_each_node(*inner, visit);
  }
}

std::vector<uint32_t> count_uses(const Graph& graph) {
  std::vector<uint32_t> uses(graph.var_count());
  const auto count = [&](const std::vector<Var*>& vars) {
    for (const Var* var : vars) ++uses[var->id];
  };
  count(graph.top().results);
  for_each_node(graph.top(), [&](const Node& node) {
    count(node.inputs);
    for (const Block* block : node.blocks) count(block->results);
  });
  return uses;
}

void replace_uses(Block& block, const Renaming& replacements) {
  if (replacements.empty()) return;
  const auto replace = [&](std::vector<Var*>& vars) {
    for (Var*& var : vars) {
      for (auto next = replacements.find(var); next != replacements.end() && next->second != var;
           next = replacements.find(var))
        var = next->second;
    }
  };
  replace(block.results);
  for_each_node(block, [&](Node& node) {
    replace(node.inputs);
    for (Block* inner : node.blocks) replace(inner->results);
  });
}

std::string name_of(const Node& node) {
  const std::string_view callee = callee_of(node);
  return std::string(callee.empty() ? kKindNames[node.kind] : callee);
}

}  // namespace rushlight::ir
