#include "rushlight/autograd/engine.h"

#include <chrono>
#include <ctime>
#include <memory_resource>
#include <unordered_map>

#include "rushlight/autograd/streams.h"
#include "rushlight/core/profiler.h"
#include "rushlight/ops/autocast.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/fusion/deferred.h"
#include "rushlight/ops/pointwise/compare.ops.h"
#include "rushlight/ops/reduce/reduce.ops.h"

namespace rushlight::autograd {
namespace {

constexpr auto kPollInterval = std::chrono::milliseconds(50);

/// Good to a few milliseconds, and much cheaper than the steady clock.
std::chrono::nanoseconds coarse_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

class Pass;

/// A pass may start another, from a hook or a custom function.
thread_local constinit Pass* outermost_pass = nullptr;

/// One backward pass.
class Pass {
 public:
  Pass(TensorList outputs, TensorList output_grads, const Options& options)
      : options_(options), mode_(options.create_graph) {
    RL_CHECK(output_grads.empty() || output_grads.size() == outputs.size(),
             "got {} tensors and {} gradients", outputs.size(), output_grads.size());
    for (size_t i = 0; i < outputs.size(); ++i)
      add_root(outputs[i], output_grads.empty() ? Tensor() : output_grads[i], i);
  }

  /// Restricts the pass to what leads to `edge`, whose gradient goes to `target`. Without a target,
  /// the edge's node is run.
  void want(const Edge& edge, Tensor* target) {
    State& state = states_[edge.node.get()];
    wanted_.push_back(edge.node);
    state.is_reached = true;
    if (target) {
      state.captures.push_back({edge.result, target});
    } else {
      state.runs = true;
    }
  }

  void run() {
    run_nodes();
    for (const auto& callback : callbacks_) callback();
  }

  void after(std::function<void()> callback) { callbacks_.push_back(std::move(callback)); }

  bool runs(Node& node) const {
    const auto found = states_.find(&node);
    return found != states_.end() && found->second.is_seen && found->second.runs;
  }

 private:
  void run_nodes() {
    const ScopedValue<Pass*> entered(outermost_pass, outermost_pass ? outermost_pass : this);
    plan();
    for (Root& root : roots_) deliver(root.edge, std::move(root.grad));
    auto last_poll = coarse_time();
    while (!ready_.empty()) {
      std::ranges::pop_heap(ready_, {}, &Node::sequence);
      Node& node = *ready_.back();
      ready_.pop_back();
      const bool has_origin = node.origin && options_.failed_origin;
      if (has_origin) *options_.failed_origin = *node.origin;
      visit(node);
      if (has_origin) options_.failed_origin->clear();
      if (options_.poll && !ready_.empty() && coarse_time() - last_poll > kPollInterval) {
        options_.poll();
        last_poll = coarse_time();
      }
    }
    streams_.join();
  }

  struct Root {
    Edge edge;
    Tensor grad;
  };
  struct Capture {
    uint32_t result;
    Tensor* target;
  };
  struct State {
    bool is_seen = false;
    bool is_reached = false;  // Gradients must flow this far.
    bool runs = false;
    int64_t awaited = 0;  // Edges that have yet to deliver.
    SmallVector<Tensor, 1> grads;
    SmallVector<Capture, 1> captures;
  };

  void add_root(const Tensor& output, Tensor grad, size_t index) {
    Edge edge = gradient_edge(output);
    RL_CHECK(edge.node, "element {} of tensors does not require grad and does not have a grad_fn",
             index);
    if (!grad.defined()) {
      RL_CHECK(
          output.numel() == 1,
          "grad can be implicitly created only for scalar outputs, but output {} has the shape {}",
          index, output.sizes());
      grad = output.is_cuda() ? new_ones(output, output.sizes())
                              : Tensor::scalar(1, output.dtype())
                                    .alias(output.sizes(), contiguous_strides(output.sizes()), 0);
    }
    RL_CHECK(
        grad.sizes() == output.sizes(),
        "Mismatch in shape: grad_output[{}] has a shape of {} and output[{}] has a shape of {}",
        index, grad.sizes(), index, output.sizes());
    roots_.push_back({std::move(edge), std::move(grad)});
  }

  /// Decides which nodes run and counts the edges into each, depth first with no recursion.
  void plan() {
    SmallVector<std::pair<Node*, size_t>, 32> path;
    const auto enter = [&](Node* node) {
      State& state = states_[node];
      ++state.awaited;
      if (!std::exchange(state.is_seen, true)) path.emplace_back(node, 0);
    };
    for (const Root& root : roots_) {
      enter(root.edge.node.get());
      while (!path.empty()) {
        auto& [node, next] = path.back();
        if (next < node->inputs.size()) {
          if (Node* input = node->inputs[next++].node.get()) enter(input);
          continue;
        }
        State& state = states_[node];
        state.runs |= wanted_.empty() || std::ranges::any_of(node->inputs, [&](const Edge& edge) {
                        return is_needed(edge);
                      });
        state.is_reached |= state.runs;
        path.pop_back();
      }
    }
  }

  bool is_needed(const Edge& edge) {
    return edge.node && (wanted_.empty() || states_[edge.node.get()].is_reached);
  }

  void deliver(const Edge& edge, Tensor grad) {
    Node& node = *edge.node;
    State& state = states_[&node];
    if (!state.is_reached) return;
    state.grads.resize(node.results.size());
    if (grad.defined()) {
      const Node::Result& expected = node.results[edge.result];
      if (grad.sizes() != expected.sizes) {
        RL_CHECK(broadcasts_to(expected.sizes, grad.sizes()),
                 "a gradient for {} has the shape {}, which does not fit {}", node.name(),
                 grad.sizes(), IntArray(expected.sizes));
        grad = sum_to_size(grad, expected.sizes);
      }
      grad = cast(grad, expected.dtype);
      if (grad.device() != expected.device) grad = to(grad, expected.device);
      std::optional<cuda::StreamGuard> stream;
      if (grad.is_cuda()) stream.emplace(streams_.hand_over(grad, expected));
      add_to(state.grads[edge.result], grad);
    }
    if (--state.awaited > 0) return;
    ready_.push_back(&node);
    std::ranges::push_heap(ready_, {}, &Node::sequence);
  }

  static void add_to(Tensor& total, const Tensor& grad) {
    if (!total.defined()) {
      total = grad;
    } else if (Tensor sum = grad_enabled ? Tensor() : defer_gradient_sum(total, grad);
               sum.defined()) {
      total = std::move(sum);
    } else if (!grad_enabled && total.impl().is_unique() && total.storage().is_unique() &&
               !total.storage().is_pinned() && total.is_dense()) {
      add_(total, grad);
    } else {
      total = total + grad;
    }
  }

  static void notify(const Observers& observers, Tensor& grad) {
    // A copy, as a hook may remove itself.
    for (const auto& hook : std::vector(observers.hooks)) {
      const Tensor changed = (*hook)(grad);
      if (!changed.defined()) continue;
      RL_CHECK(changed.sizes() == grad.sizes() && changed.dtype() == grad.dtype(),
               "a hook has changed a gradient from {} {} to {} {}", grad.dtype(), grad.sizes(),
               changed.dtype(), changed.sizes());
      RL_CHECK(changed.device() == grad.device(), "a hook has moved a gradient from {} to {}",
               grad.device(), changed.device());
      grad = changed;
    }
    if (const auto slot = observers.retained.lock()) accumulate_grad(*slot, grad);
  }

  static void check_no_nan(const Node& node, TensorList grads) {
    for (size_t i = 0; i < grads.size(); ++i) {
      RL_CHECK(!grads[i].defined() || !any(isnan(grads[i])).item().to<bool>(),
               "Function '{}' returned nan values in its output {}", node.name(), i);
    }
  }

  void visit(Node& node) {
    State& state = states_[&node];
    SmallVector<Tensor, 1> grads = std::move(state.grads);
    std::optional<cuda::StreamGuard> stream;
    if (const auto own = BackwardStreams::stream_of(node)) stream.emplace(*own);
    for (size_t i = 0; i < grads.size(); ++i) {
      if (const auto observers = node.results[i].observers; observers && grads[i].defined())
        notify(*observers, grads[i]);
    }
    // Kernels trust these shapes, and any hook or Function that saw a gradient may have resized it.
    for (size_t i = 0; i < grads.size(); ++i) {
      RL_CHECK(!grads[i].defined() || node.results[i].describes(grads[i]),
               "a gradient for {} was changed in place to {} {} on {}", node.name(),
               grads[i].dtype(), grads[i].sizes(), grads[i].device());
    }
    for (const Capture& capture : state.captures) *capture.target = grads[capture.result];
    if (!state.runs) return;

    SmallVector<bool, 4> needed;
    for (const Edge& edge : node.inputs) needed.push_back(is_needed(edge));
    SmallVector<Tensor, 4> input_grads(node.inputs.size());
    if (std::ranges::any_of(grads, &Tensor::defined)) {
      const ProfiledScope profiled(profiling ? node.name().c_str() : "");
      node.backward({grads, needed, input_grads});
    }
    if (options_.check_nan) check_no_nan(node, input_grads);
    grads.clear();
    if (!options_.retain_graph.value_or(options_.create_graph)) node.release();
    for (size_t i = 0; i < needed.size(); ++i) {
      if (needed[i]) deliver(node.inputs[i], std::move(input_grads[i]));
    }
  }

  const Options& options_;
  GradModeGuard mode_;
  BackwardStreams streams_;
  NoAutocastGuard forward_dtypes_;
  SmallVector<Root, 1> roots_;
  std::vector<std::function<void()>> callbacks_;
  SmallVector<std::shared_ptr<Node>, 2> wanted_;
  SmallVector<Node*, 16> ready_;  // A heap; the node that was recorded last is on top.
  std::array<std::byte, 4096> first_states_;
  std::pmr::monotonic_buffer_resource arena_{first_states_.data(), first_states_.size()};
  std::pmr::unordered_map<Node*, State> states_{&arena_};
};

constexpr const char* kNoGradients = "the inference-only library computes no gradients";

Edge edge_of_input(const Tensor& input) {
  Edge edge = gradient_edge(input);
  RL_CHECK(edge.node, "One of the differentiated Tensors does not require grad");
  return edge;
}

}  // namespace

void backward(TensorList outputs, TensorList output_grads, const Options& options,
              TensorList inputs) {
  RL_CHECK(!kInferenceOnly, kNoGradients);
  Pass pass(outputs, output_grads, options);
  Tensor unused;
  for (const Tensor& input : inputs) {
    const Edge edge = edge_of_input(input);
    retain_grad(input);
    pass.want(edge, grad_fn(input).node ? &unused : nullptr);
  }
  pass.run();
}

std::vector<Tensor> grad(TensorList outputs, TensorList inputs, TensorList output_grads,
                         const Options& options) {
  RL_CHECK(!kInferenceOnly, kNoGradients);
  RL_CHECK(!inputs.empty(), "'inputs' must not be empty");
  Pass pass(outputs, output_grads, options);
  std::vector<Tensor> grads(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) pass.want(edge_of_input(inputs[i]), &grads[i]);
  pass.run();
  return grads;
}

void after_backward(std::function<void()> callback) {
  RL_CHECK(outermost_pass, "no backward pass is running on this thread");
  outermost_pass->after(std::move(callback));
}

bool is_in_backward(Node& node) { return outermost_pass && outermost_pass->runs(node); }

}  // namespace rushlight::autograd
