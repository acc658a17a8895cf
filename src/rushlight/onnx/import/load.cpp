#include "rushlight/onnx/import/load.h"

#include <set>

#include "rushlight/base/file.h"
#include "rushlight/ir/passes/passes.h"
#include "rushlight/onnx/import/control.h"
#include "rushlight/onnx/import/names.h"
#include "rushlight/onnx/import/reader.h"
#include "rushlight/onnx/import/scope.h"
#include "rushlight/ops/create/copy.ops.h"

namespace rushlight::onnx::importing {
namespace {

using Role = ir::Slot::Role;

/// The rules have relied on the rank.
void check_rank(Symbol input, const std::string& name) {
  raise_if(builtin("number.ne", {builtin("tensor.dim", {input}), input.rank()}),
           format("the input '{}' must have {} dimensions", printable(name), input.rank()));
}

Symbols add_inputs(const Graph& graph) {
  ir::Graph& program = emitter().builder.graph;
  std::set<std::string> taken{"self"};
  Symbols inputs;
  for (const ValueInfo* info : free_inputs(graph)) {
    ir::Var* var =
        program.add_parameter(program.top(), type_of(*info), identifier(info->name, taken));
    RL_CHECK(info->element_type != 0, "the input '{}' has no type", info->name);
    const Symbol input = inputs.emplace_back(variable(var, form_of(*info)));
    if (!info->wrappers.empty()) continue;
    if (input->sizes) check_rank(input, info->name);
    if (!emitter().device) emitter().device = builtin("tensor.device", {input});
  }
  return inputs;
}

void add_outputs(Symbols outputs) {
  RL_CHECK(!outputs.empty(), "the graph has no outputs");
  // The caller may write to what it gets.
  for (Symbol& output : outputs)
    if (output->data.defined()) output = call("clone", {output});
  ir::Var* result = outputs.size() == 1 ? var_of(outputs[0]) : var_of(outputs);
  emitter().builder.block->results.push_back(result);
}

Role role_of(const Facts& facts) {
  if (facts.is_weight && !facts.is_statistic) return Role::Parameter;
  return facts.name.empty() ? Role::TransientBuffer : Role::Buffer;
}

/// Replaces the nameless slots that the program still reads by those of a module.
std::shared_ptr<ir::Module> collect_state(const ir::Graph& program) {
  std::unordered_map<const ir::Slot*, std::shared_ptr<ir::Slot>> placed;
  ir::for_each_node(program.top(), [&](ir::Node& node) { placed[node.slot.get()]; });
  ModuleTree tree;
  for (const Facts& facts : emitter().facts) {
    if (!facts.slot || !placed.contains(facts.slot.get())) continue;
    const Role role = role_of(facts);
    // Weights may be stored once under several names. A large clone shares until it is written.
    placed[facts.slot.get()] = tree.add(facts.name.empty() ? "_constant" : facts.name, role,
                                        clone(facts.data).requires_grad_(role == Role::Parameter));
  }
  ir::for_each_node(program.top(), [&](ir::Node& node) { node.slot = placed[node.slot.get()]; });
  return tree.root();
}

std::shared_ptr<ir::Module> import_model(const Model& model, const std::string& name) {
  Catalogue catalogue(model, name);
  catalogue.check_support();
  ir::Graph program;
  const Emitter emitter(program);
  add_outputs(Scope(catalogue).import_graph(model.graph, add_inputs(model.graph)));
  ir::simplify(program);
  std::shared_ptr<ir::Module> module = collect_state(program);
  module->methods.push_back(std::make_shared<ir::Function>("forward", program.clone()));
  return module;
}

std::shared_ptr<ir::Module> load_named(const std::string& name, std::vector<ValueInfo>* inputs,
                                       FunctionRef<Model()> read) {
  return naming_file(name, [&] {
    try {
      const Model model = read();
      if (inputs != nullptr)
        for (const ValueInfo* input : free_inputs(model.graph)) inputs->push_back(*input);
      return import_model(model, name);
    } catch (const Error& error) {
      // Whichever check finds that a model is malformed, the caller sees one kind of error.
      const ErrorKind kind = error.kind();
      const bool is_telling = kind == ErrorKind::NotImplemented || kind == ErrorKind::OutOfMemory ||
                              kind == ErrorKind::FileNotFound || kind == ErrorKind::OS;
      if (is_telling) fail_again(error, printable(error.what()));
      throw Error(ErrorKind::Runtime, printable(error.what()));
    }
  });
}

}  // namespace
}  // namespace rushlight::onnx::importing

namespace rushlight::onnx {

std::shared_ptr<ir::Module> load(const std::string& path, std::vector<ValueInfo>* inputs) {
  return importing::load_named(path, inputs, [&] { return read_model_file(path); });
}

std::shared_ptr<ir::Module> load_from_memory(std::string_view bytes, const std::string& name,
                                             std::vector<ValueInfo>* inputs) {
  return importing::load_named(name, inputs, [&] { return read_model(bytes); });
}

}  // namespace rushlight::onnx
