#include "rushlight/ir/module.h"

#include <unordered_set>

#include "rushlight/ir/verify.h"

namespace rushlight::ir {
namespace {

constexpr std::string_view kRoleNames[] = {"parameter", "buffer", "transient_buffer", "attribute",
                                           "constant"};

Function::Extent measure(const Block& block, int depth) {
  RL_CHECK_AS(Value, depth <= kMaxNesting, "blocks are nested more than {} deep", kMaxNesting);
  Function::Extent total;
  const auto add = [&](Function::Extent inner) {
    total.nodes += inner.nodes;
    total.depth = std::max(total.depth, inner.depth + 1);
  };
  for (const Node* node : block.nodes) {
    total.nodes += 1 + std::ssize(node->inputs) / 16 + std::ssize(node->outputs) / 16;
    if (node->function) add(node->function->extent());
    for (const Block* inner : node->blocks) add(measure(*inner, depth + 1));
  }
  return total;
}

template <class Pointer>
Pointer find_named(const std::vector<Pointer>& members, std::string_view name) {
  const auto found =
      std::ranges::find_if(members, [&](const Pointer& member) { return member->name() == name; });
  return found == members.end() ? nullptr : *found;
}

void visit_once(const std::string& prefix, const Module& module,
                std::unordered_set<const Module*>& seen,
                FunctionRef<void(const std::string&, const Module&)> visit) {
  if (!seen.insert(&module).second) return;
  visit(prefix, module);
  for (const auto& [name, child] : module.children)
    visit_once(prefix + name + ".", *child, seen, visit);
}

}  // namespace

Slot::Slot(std::string name, Role role, Type type, Datum value)
    : name_(std::move(name)), role_(Role::Attribute), type_(std::move(type)) {
  set(std::move(value));
  role_ = role;
}

Datum Slot::get() const {
  const Locked locked(lock_);
  return value_;
}

void Slot::set(Datum value) {
  RL_CHECK(role_ != Role::Constant,
           "'{}' was compiled into the module as a constant, and cannot be set", name_);
  // `self.items += more` stores the list that is there, which would take long to check each time.
  if (value.tag() > Datum::Tag::Tuple && value.is_same(get())) return;
  RL_CHECK_AS(Type, is_instance(value, type_), "'{}' must be {}, not {}", name_, type_,
              type_of(value));
  const Locked locked(lock_);
  std::swap(value_, value);  // The old value is freed once the lock is released.
}

std::string to_string(Slot::Role role) { return std::string(kRoleNames[static_cast<int>(role)]); }

Slot::Role parse_role(std::string_view name) {
  const auto* found = std::ranges::find(kRoleNames, name);
  RL_CHECK_AS(Value, found != std::end(kRoleNames), "'{}' is not the role of a slot", name);
  return Slot::Role(found - kRoleNames);
}

Function::Function(std::string name, Graph graph, std::vector<Parameter> parameters,
                   bool for_inference)
    : name_(std::move(name)),
      graph_(std::move(graph)),
      parameters_(std::move(parameters)),
      for_inference_(for_inference),
      extent_(measure(graph_.top(), 0)) {
  RL_CHECK_AS(Value, extent_.depth <= kMaxNesting,
              "blocks and calls are nested more than {} deep in {}", kMaxNesting, name_);
  RL_CHECK_AS(Value, extent_.nodes <= kMaxNodes, "{} has more than {} nodes", name_, kMaxNodes);
  verify(graph_);
  const std::vector<Var*>& inputs = graph_.top().parameters;
  if (parameters_.empty()) {
    for (const Var* input : inputs)
      parameters_.push_back(
          {input->name.empty() ? format("input{}", parameters_.size()) : input->name});
  }
  RL_CHECK_AS(Value, parameters_.size() == inputs.size(), "{} names {} parameters, but has {}",
              name_, parameters_.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Datum>& value = parameters_[i].default_value;
    RL_CHECK_AS(Type, !value || is_instance(*value, inputs[i]->type),
                "the default of '{}' in {} must be {}, not {}", parameters_[i].name, name_,
                inputs[i]->type, type_of(*value));
  }
}

std::vector<int> Function::bind(std::span<const std::string_view> keywords) const {
  std::vector<int> places(parameters_.size(), -1);
  for (size_t place = 0; place < keywords.size(); ++place) {
    size_t index = place;
    if (keywords[place].empty()) {
      RL_CHECK_AS(Type, index < places.size() && !parameters_[index].keyword_only,
                  "{}: takes {} positional arguments, but {} were given", name_, index,
                  std::ranges::count(keywords, ""));
    } else {
      index =
          std::ranges::find(parameters_, keywords[place], &Parameter::name) - parameters_.begin();
      RL_CHECK_AS(Type, index < places.size(), "{}: got an unexpected keyword argument '{}'", name_,
                  keywords[place]);
    }
    RL_CHECK_AS(Type, places[index] < 0, "{}: got two values for '{}'", name_,
                parameters_[index].name);
    places[index] = static_cast<int>(place);
  }
  for (size_t i = 0; i < places.size(); ++i) {
    RL_CHECK_AS(Type, places[i] >= 0 || parameters_[i].default_value, "{}: needs the argument '{}'",
                name_, parameters_[i].name);
  }
  return places;
}

const void* Function::executable(FunctionRef<std::shared_ptr<const void>()> make) const {
  if (const void* ready = ready_.load(std::memory_order_acquire)) return ready;
  std::shared_ptr<const void> made = make();
  const Locked locked(lock_);
  if (!executable_) executable_.swap(made);
  return ready_ = executable_.get();
}

std::shared_ptr<Slot> Module::slot(std::string_view name) const { return find_named(slots, name); }

std::shared_ptr<const Function> Module::method(std::string_view name) const {
  return find_named(methods, name);
}

std::shared_ptr<Module> Module::child(std::string_view name) const {
  for (const auto& [child_name, child] : children) {
    if (child_name == name) return child;
  }
  return nullptr;
}

bool Module::is_training() const {
  const std::shared_ptr<Slot> training = slot("training");
  return training && is_true(training->get());
}

void Module::set_training(bool training) const {
  for_each_module(*this, [&](const std::string&, const Module& module) {
    if (const std::shared_ptr<Slot> flag = module.slot("training")) flag->set(training);
  });
}

void for_each_module(const Module& root,
                     FunctionRef<void(const std::string&, const Module&)> visit) {
  std::unordered_set<const Module*> seen;
  visit_once("", root, seen, visit);
}

}  // namespace rushlight::ir
