#include "rushlight/onnx/export/assembly.h"

#include "rushlight/ops/reduce/reduce.ops.h"

namespace rushlight::onnx::exporter {
namespace {

/// A larger constant is an initialiser, so that it can go to external data.
constexpr int64_t kMostInConstantNode = 1 << 16;

/// The version of the format that came with each opset from 9 on.
constexpr int64_t kIrVersions[] = {4, 5, 6, 7, 7, 7, 8, 8, 8, 8, 9, 9, 10, 10, 11};

bool are_equal(const Tensor& a, const Tensor& b) {
  return a.is_same(b) || (a.defined() && b.defined() && a.dtype() == b.dtype() && equal(a, b));
}

class Assembly {
 public:
  Assembly(const Scope& main, const ExportOptions& options)
      : main_(main),
        options_(options),
        is_needed_(draft().wires.size()),
        names_(draft().wires.size()) {}

  Model run(const Wires& weights) {
    mark(main_);
    for (size_t i = 0; i < main_.inputs.size(); ++i)
      names_[main_.inputs[i]->id] = reserve(main_.inputs[i]->name, i < options_.input_names.size());
    std::vector<std::string> outputs;
    for (size_t i = 0; i < main_.outputs.size(); ++i) {
      const bool is_given = i < options_.output_names.size();
      outputs.push_back(reserve(is_given ? options_.output_names[i]
                                : i == 0 ? "output"
                                         : format("output_{}", i),
                                is_given));
    }
    for (const auto& axes : options_.dynamic_axes) {
      RL_CHECK_AS(Value, taken_.contains(axes.first),
                  "'dynamic_axes' has '{}', which is not the name of an input or an output",
                  axes.first);
    }
    for (const Wire input : main_.inputs)
      graph_.inputs.push_back(describe(input, names_[input->id], true));

    const bool lists_all = opset() < 9 && options_.keep_initializers_as_inputs.value_or(true);
    for (const Wire wire : weights) {
      if (wire && is_needed_[wire->id]) add_initializer(wire, lists_all);
    }
    for (WireData& data : draft().wires) {
      const Wire wire(&data);
      if (!is_needed_[data.id] || !data.value.defined() || !names_[data.id].empty()) continue;
      if (data.is_weight || data.factor.defined() || data.value.numel() > kMostInConstantNode ||
          (opset() < 9 && !wire.is_floating())) {
        add_initializer(wire, lists_all);
      }
    }
    fill(graph_, main_, outputs);
    graph_.name = "main";
    Model model{.ir_version = opset() >= 9 ? kIrVersions[opset() - 9]
                              : lists_all  ? 3
                                           : 4,
                .producer_name = "rushlight",
                .producer_version = options_.producer_version};
    model.opsets[""] = opset();
    model.graph = std::move(graph_);
    return model;
  }

 private:
  void mark(const Scope& scope) {
    for (const Wire output : scope.outputs) is_needed_[output->id] = true;
    for (size_t i = scope.steps.size(); i-- > 0;) {
      const Step& step = *scope.steps[i];
      if (!is_needed(step)) continue;
      for (const Wire input : step.inputs) {
        if (input) is_needed_[input->id] = true;
      }
      for (const Attr& attribute : step.attributes) {
        if (attribute.body) mark(*attribute.body);
      }
    }
  }

  bool is_needed(const Step& step) const {
    return std::ranges::any_of(step.outputs, [&](Wire output) { return is_needed_[output->id]; });
  }

  /// A name that the user gave must be free. Any other gets a number if it is not.
  std::string reserve(const std::string& wanted, bool is_given) {
    RL_CHECK_AS(Value, !is_given || (!wanted.empty() && !taken_.contains(wanted)),
                "the names of inputs and outputs must differ and not be empty, but one is '{}'",
                wanted);
    std::string name = wanted;
    while (!taken_.insert(name).second) name = format("{}_{}", wanted, ++counts_[wanted]);
    return name;
  }

  void add_initializer(Wire wire, bool lists_all) {
    // A layer that is called twice has its weights folded twice.
    const auto [first, last] = stored_.equal_range(wire->name);
    for (auto twin = first; twin != last; ++twin) {
      if (are_equal(twin->second->value, wire->value) &&
          are_equal(twin->second->factor, wire->factor))
        return void(names_[wire->id] = names_[twin->second->id]);
    }
    if (wire->is_weight) stored_.emplace(wire->name, wire);
    const std::string& name = names_[wire->id] =
        reserve(wire->name.empty() ? "constant" : wire->name, false);
    const bool is_stored = options_.export_params || !wire->is_weight;
    if (is_stored) graph_.initializers.push_back({name, wire->value, 0, wire->factor});
    if (lists_all || !is_stored ||
        (wire->is_weight && options_.keep_initializers_as_inputs.value_or(false)))
      graph_.inputs.push_back(describe(wire, name, true));
  }

  /// The sizes in a body are left to the runtime, as they may change from trip to trip.
  ValueInfo describe(Wire wire, const std::string& name, bool is_main) const {
    ValueInfo info{name, to_element_type(wire.dtype()), std::vector<Dimension>(wire.rank()), {}};
    if (wire->is_sequence) info.wrappers = {ValueInfo::Wrapper::Sequence};
    if (!is_main) return info;
    const DynamicAxes axes = dynamic_axes_of(options_, name, wire.rank());
    for (int64_t d = 0; d < wire.rank(); ++d) {
      const Size size = wire.size(d);
      Dimension& dimension = (*info.shape)[d];
      if (axes.contains(d)) {
        dimension.name = axes.at(d);
      } else if (size.is_static() && size.is_natural()) {
        dimension.size = size.value();
      } else {
        dimension.name = size.axis();
      }
    }
    return info;
  }

  /// The names of the Constant nodes in one graph, by the ids of their wires.
  using Constants = std::unordered_map<uint32_t, std::string>;

  /// Each body has its own constants, as shape inference does not read those around it.
  std::string name_of(Wire wire, Graph& graph, Constants& constants) {
    if (!wire || !names_[wire->id].empty()) return wire ? names_[wire->id] : "";
    RL_CHECK(wire->value.defined(), "a value is used outside the body that computes it");
    std::string& name = constants[wire->id];
    if (!name.empty()) return name;
    name = reserve("constant", false);
    graph.nodes.push_back({"Constant", {}, {name}, {Attr("value", wire->value)}, name});
    return name;
  }

  Node node_of(const Step& step, Graph& graph, Constants& constants) {
    if (step.refusal) throw Refusal(*step.refusal);
    Node node{.op_type = step.op, .name = reserve(step.name.empty() ? step.op : step.name, false)};
    for (const Wire input : step.inputs) node.inputs.push_back(name_of(input, graph, constants));
    for (const Wire output : step.outputs) {
      std::string& name = names_[output->id];
      if (name.empty())
        name = node.outputs.empty() && step.name.empty() ? node.name : reserve(step.op, false);
      node.outputs.push_back(name);
    }
    for (const Attr& attribute : step.attributes) {
      node.attributes.push_back(attribute);
      if (!attribute.body) continue;
      Graph& body = *(node.attributes.back().graph = std::make_shared<Graph>());
      body.name = reserve(attribute.name, false);
      for (const Wire input : attribute.body->inputs)
        body.inputs.push_back(
            describe(input, names_[input->id] = reserve("carried", false), false));
      std::vector<std::string> outputs(attribute.body->outputs.size());
      for (std::string& name : outputs) name = reserve("result", false);
      fill(body, *attribute.body, outputs);
    }
    return node;
  }

  void fill(Graph& graph, const Scope& scope, const std::vector<std::string>& outputs) {
    const std::set<const Step*> own_steps(scope.steps.begin(), scope.steps.end());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Wire wire = scope.outputs[i];
      if (names_[wire->id].empty() && own_steps.contains(wire->maker))
        names_[wire->id] = outputs[i];
    }
    Constants constants;
    for (const Step* step : scope.steps) {
      if (is_needed(*step)) graph.nodes.push_back(node_of(*step, graph, constants));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Wire wire = scope.outputs[i];
      const std::string name = name_of(wire, graph, constants);
      if (name != outputs[i]) {
        const bool is_too_new =
            wire->is_sequence ? opset() < 14 : wire.dtype() == DType::BFloat16 && opset() < 13;
        if (is_too_new)
          throw Refusal{
              {}, "a list or a bfloat16 tensor is passed on as it is, which Identity cannot do"};
        graph.nodes.push_back({"Identity", {name}, {outputs[i]}, {}, reserve("Identity", false)});
      }
      graph.outputs.push_back(describe(wire, outputs[i], &scope == &main_));
    }
  }

  const Scope& main_;
  const ExportOptions& options_;
  Graph graph_;
  std::vector<bool> is_needed_;
  std::vector<std::string> names_;
  std::set<std::string> taken_;
  std::multimap<std::string, Wire> stored_;
  std::unordered_map<std::string, int64_t> counts_;
};

}  // namespace

DynamicAxes dynamic_axes_of(const ExportOptions& options, const std::string& name, int64_t rank) {
  DynamicAxes axes;
  if (!options.dynamic_axes.contains(name)) return axes;
  for (const auto& [axis, label] : options.dynamic_axes.at(name)) {
    RL_CHECK_AS(Value, axis >= -rank && axis < rank,
                "'dynamic_axes' has the axis {} for '{}', which has {} dimensions", axis, name,
                rank);
    axes[axis < 0 ? axis + rank : axis] = label;
  }
  return axes;
}

Model assemble(const Scope& main, const Wires& weights, const ExportOptions& options) {
  return Assembly(main, options).run(weights);
}

}  // namespace rushlight::onnx::exporter
