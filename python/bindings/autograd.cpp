#include "autograd.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <list>

#include "constants.h"
#include "rushlight/autograd/engine.h"
#include "rushlight/autograd/function.h"
#include "rushlight/core/inference_mode.h"
#include "rushlight/ops/autocast.h"

namespace rushlight::python {
namespace {

using Tensors = std::vector<Tensor>;

/// All the Python hooks of one tensor, in dicts that their handles remove them from.
struct PythonHooks final : GradientHook {
  Tensor operator()(const Tensor& grad) override {
    const HeldGil gil;
    Tensor latest = grad;
    for (const nb::handle hook : hooks_in(kOnGradient)) {
      const nb::object changed = call_python(hook, latest);
      RL_CHECK_AS(Type, changed.is_none() || is_tensor(changed.ptr()),
                  "a hook must return a Tensor or None, not {}", Py_TYPE(changed.ptr())->tp_name);
      if (!changed.is_none()) latest = unwrap(changed.ptr());
    }
    return latest;
  }

  void accumulated(const Tensor& leaf) override {
    const HeldGil gil;
    for (const nb::handle hook : hooks_in(kOnAccumulation))
      RL_CHECK(call_python(hook, leaf).is_none(), "a post-accumulate-grad hook must return None");
  }

  enum Table { kOnGradient, kOnAccumulation };
  static nb::object new_table() {
    return nb::module_::import_("collections").attr("OrderedDict")();
  }
  nb::list hooks_in(Table table) const {
    return nb::list(tables.get()[static_cast<int>(table)].attr("values")());
  }

  HeldObject tables{nb::make_tuple(new_table(), new_table())};
};

PyObject* tables_in(const Observers& observers) {
  for (const auto& hook : observers.hooks) {
    if (const auto* own = dynamic_cast<const PythonHooks*>(hook.get()))
      return own->tables.get().ptr();
  }
  return nullptr;
}

nb::object tables_of(Observers& observers) {
  if (!tables_in(observers)) observers.hooks.push_back(std::make_shared<PythonHooks>());
  return nb::borrow(tables_in(observers));
}

/// The node of an `autograd.Function`. Its context does the work.
class FunctionNode : public Node {
 public:
  FunctionNode(std::string name, nb::object context)
      : name_(std::move(name)), context_(std::move(context)) {}

  std::string name() const override { return name_; }
  PyObject* context() const { return context_.get().ptr(); }

  void backward(const BackwardCall& call) override {
    const HeldGil gil;
    const auto grads = nb::cast<Tensors>(call_python(
        context_.get().attr("_backward"), Tensors(call.grads.begin(), call.grads.end())));
    RL_CHECK(grads.size() == inputs.size(),
             "{} returned {} gradients, but its forward took {} arguments", name_, grads.size(),
             inputs.size());
    std::ranges::copy(grads, call.input_grads.begin());
  }

  void release() override {
    const HeldGil gil;
    call_python(context_.get().attr("_release"));
  }

 private:
  std::string name_;
  HeldObject context_;
};

/// Stands between a node and its inputs, so that the context sees what the node has computed.
struct WatcherNode final : FunctionNode {
  WatcherNode(const Node& node, nb::object context)
      : FunctionNode("BackwardHooks", std::move(context)), watched(&node) {}

  const Node* watched;
};

const WatcherNode* watcher_of(const Node& node) {
  for (const Edge& edge : node.inputs) {
    const auto* watcher = dynamic_cast<const WatcherNode*>(edge.node.get());
    if (watcher && watcher->watched == &node) return watcher;
  }
  return nullptr;
}

/// The context of the node's watcher, which becomes `context` if there is none yet.
nb::object watch(Node& node, nb::object context) {
  if (const WatcherNode* known = watcher_of(node)) return nb::borrow(known->context());
  const auto watcher = std::make_shared<WatcherNode>(node, context);
  for (Edge& edge : node.inputs) {
    watcher->inputs.push_back(edge);
    watcher->results.push_back(edge.node ? edge.node->results[edge.result] : Node::Result{});
    watcher->results.back().observers = nullptr;
    if (edge.node) edge = {watcher, static_cast<uint32_t>(watcher->results.size() - 1)};
  }
  return context;
}

struct NodeHandle {
  std::shared_ptr<Node> node;
};

void check_signals() {
  const HeldGil gil;
  if (PyErr_CheckSignals() < 0) nb::raise_python_error();
}

std::string describe_python_stack() {
  const HeldGil gil;
  return nb::cast<std::string>(
      nb::module_::import_("rushlight.autograd.anomaly_mode").attr("_describe_stack")());
}

constinit bool anomalies_include_nan = true;

/// Runs a backward pass without the GIL. An error in a node gets a note of where that was recorded.
template <class Run>
auto run_pass(std::optional<bool> retain_graph, bool create_graph, const Run& run) {
  std::string origin;
  const autograd::Options options{retain_graph, create_graph, check_signals,
                                  describe_caller && anomalies_include_nan, &origin};
  try {
    const ReleasedGil released;
    return run(options);
  } catch (...) {
    if (origin.empty()) throw;
    raise_current_exception();
    nb::python_error error;
    error.value().attr("add_note")(origin);
    throw std::move(error);
  }
}

/// The packer that is made of a pair of Python functions.
Packer packer_of(nb::object pack, nb::object unpack) {
  const auto hooks = std::make_shared<HeldObject>(nb::make_tuple(pack, unpack));
  return [hooks](const Tensor& tensor) -> PackedTensor {
    const HeldGil gil;
    return [hooks, packed = std::make_shared<HeldObject>(call_python(hooks->get()[0], tensor))] {
      const HeldGil gil;
      const nb::object restored = call_python(hooks->get()[1], packed->get());
      RL_CHECK_AS(Type, is_tensor(restored.ptr()), "an unpack hook must return a Tensor, not {}",
                  Py_TYPE(restored.ptr())->tp_name);
      return unwrap(restored.ptr());
    };
  };
}

/// A packer that is in force for a `with` block, and the one that it has replaced.
struct PackerScope {
  Packer packer;
  const Packer* outer;
};

/// The open blocks of this thread. They stay where they are as the list grows.
std::list<PackerScope>& packer_scopes() {
  thread_local std::list<PackerScope> scopes;
  return scopes;
}

void bind_modes(nb::module_& module) {
  module.def(
      "is_grad_enabled",
      [] { return is_tracing() ? nb::cast<bool>(divert("is_grad_enabled", {})) : grad_enabled; },
      "Whether this thread records a graph.");
  module.def("_set_grad_enabled",
             [](bool enabled) { return std::exchange(grad_enabled, enabled); });
  module.def("_set_inference_mode",
             [](bool enabled) { first_version = enabled ? kFirstInferenceVersion : 0; });
  module.def("_is_inference", [](const Tensor& tensor) { return is_inference(tensor.storage()); });
  module.def("_anomaly_mode",
             [] { return nb::make_tuple(describe_caller != nullptr, anomalies_include_nan); });
  module.def("_set_anomaly_mode", [](bool enabled, bool check_nan) {
    describe_caller = enabled ? describe_python_stack : nullptr;
    anomalies_include_nan = check_nan;
  });
  module.def("_push_saved_tensor_hooks", [](nb::object pack, nb::object unpack) {
    packer_scopes().push_back({packer_of(std::move(pack), std::move(unpack)), saved_tensor_packer});
    saved_tensor_packer = &packer_scopes().back().packer;
  });
  module.def("_pop_saved_tensor_hooks", [] {
    RL_CHECK(!packer_scopes().empty(), "this thread has no hooks for saved tensors");
    saved_tensor_packer = packer_scopes().back().outer;
    packer_scopes().pop_back();
  });
  module.def(
      "_set_autocast",
      [](const std::string& device_type, nb::handle dtype) {
        autocast_state[Device::parse(device_type).type] = to_dtype(dtype);
      },
      nb::arg(), nb::arg().none());
  module.def("_autocast", [](const std::string& device_type) {
    const std::optional<DType> dtype = autocast_state[Device::parse(device_type).type];
    return dtype ? to_python(*dtype) : nb::none();
  });
}

void bind_graph(nb::module_& module) {
  nb::class_<NodeHandle>(module, "_Node", "A recorded call in the autograd graph.")
      .def("name", [](const NodeHandle& self) { return self.node->name(); })
      .def("__repr__", [](const NodeHandle& self) { return format("<{}>", self.node->name()); })
      .def(
          "__eq__", [](const NodeHandle& a, const NodeHandle& b) { return a.node == b.node; },
          nb::is_operator())
      .def("__hash__",
           [](const NodeHandle& self) { return reinterpret_cast<intptr_t>(self.node.get()) >> 4; })
      .def_prop_ro("next_functions",
                   [](const NodeHandle& self) {
                     nb::list edges;
                     for (const Edge& edge : self.node->inputs)
                       edges.append(nb::make_tuple(to_python(edge.node), edge.result));
                     return nb::tuple(edges);
                   })
      .def(
          "register_hook",
          [](nb::handle self, nb::handle hook) {
            return nb::module_::import_("rushlight.autograd.graph")
                .attr("_add_node_hook")(self, hook);
          },
          nb::arg("hook"),
          "Calls `hook(grad_inputs, grad_outputs)`; it may return new `grad_inputs`.")
      .def("_watch", [](const NodeHandle& self,
                        nb::object context) { return watch(*self.node, std::move(context)); })
      .def("_gradient_hooks",
           [](const NodeHandle& self) {
             nb::list tables;
             for (Node::Result& result : self.node->results) {
               if (!result.observers) result.observers = std::make_shared<Observers>();
               tables.append(tables_of(*result.observers)[0]);
             }
             return tables;
           })
      .def_prop_ro("variable", [](const NodeHandle& self) {
        const auto* leaf = dynamic_cast<const AccumulateGrad*>(self.node.get());
        if (!leaf) throw nb::attribute_error("only AccumulateGrad has a variable");
        return leaf->variable;
      });

  nb::class_<autograd::SavedTensor>(module, "_SavedTensor")
      .def("__init__",
           [](autograd::SavedTensor* self, const Tensor& tensor, const NodeHandle& owner) {
             new (self) autograd::SavedTensor(tensor, owner.node);
           })
      .def("unpack", &autograd::SavedTensor::unpack);

  module.def("_begin_function", [](std::string name, nb::object context, const Tensors& inputs) {
    const auto node = std::make_shared<FunctionNode>(std::move(name), std::move(context));
    for (const Tensor& input : inputs)
      node->inputs.push_back(input.defined() ? gradient_edge(input) : Edge());
    note_origin(*node);
    return NodeHandle{node};
  });
  module.def("_finish_function",
             [](const NodeHandle& owner, const Tensors& inputs, const Tensors& outputs,
                const Tensors& dirty, const Tensors& constant) {
               return autograd::attach_outputs(*owner.node, inputs, outputs, dirty, constant);
             });
}

}  // namespace

nb::object to_python(const std::shared_ptr<Node>& node) {
  return node ? nb::cast(NodeHandle{node}) : nb::none();
}

int traverse_history(const Tensor& tensor, visitproc visit, void* arg) {
  const AutogradMeta* meta = tensor.impl().autograd;
  if (!meta || !tensor.impl().is_unique()) return 0;
  if (meta->leaf_observers.use_count() == 1) Py_VISIT(tables_in(*meta->leaf_observers));
  const std::shared_ptr<Node>& node = meta->grad_fn.node;
  if (node.use_count() != 1) return 0;
  for (const Node::Result& result : node->results) {
    if (result.observers.use_count() == 1) Py_VISIT(tables_in(*result.observers));
  }
  if (const auto* function = dynamic_cast<const FunctionNode*>(node.get()))
    Py_VISIT(function->context());
  if (const WatcherNode* watcher = watcher_of(*node)) {
    const auto leads_there = [&](const Edge& edge) { return edge.node.get() == watcher; };
    const auto edges = std::count_if(node->inputs.begin(), node->inputs.end(), leads_there);
    if (std::find_if(node->inputs.begin(), node->inputs.end(), leads_there)->node.use_count() ==
        edges)
      Py_VISIT(watcher->context());
  }
  return 0;
}

void bind_autograd(nb::module_& module) {
  bind_modes(module);
  bind_graph(module);
  module.def("_set_requires_grad", set_requires_grad);
  module.def("_after_backward", [](nb::callable callback) {
    autograd::after_backward([held = std::make_shared<HeldObject>(std::move(callback))] {
      const HeldGil gil;
      call_python(held->get());
    });
  });
  module.def("_gradient_hooks",
             [](const Tensor& tensor) { return tables_of(*observers_of(tensor)); });
  module.def(
      "_backward",
      [](const Tensors& outputs, const Tensors& grads, const Tensors& inputs,
         std::optional<bool> retain_graph, bool create_graph) {
        run_pass(retain_graph, create_graph, [&](const autograd::Options& options) {
          autograd::backward(outputs, grads, options, inputs);
        });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def(
      "_grad",
      [](const Tensors& outputs, const Tensors& grads, const Tensors& inputs,
         std::optional<bool> retain_graph, bool create_graph) {
        return run_pass(retain_graph, create_graph, [&](const autograd::Options& options) {
          return autograd::grad(outputs, inputs, grads, options);
        });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace rushlight::python
