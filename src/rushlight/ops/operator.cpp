#include "rushlight/ops/operator.h"

#include "rushlight/core/grad_mode.h"
#include "rushlight/core/profiler.h"
#include "rushlight/ops/autocast.h"
#include "rushlight/ops/checks.h"
#include "rushlight/ops/create/copy.h"
#include "rushlight/ops/create/copy.ops.h"
#include "rushlight/ops/devices.h"
#include "rushlight/ops/history.h"
#include "rushlight/ops/interceptor.h"
#include "rushlight/ops/pointwise/evaluate.h"
#include "rushlight/ops/recording.h"
#include "rushlight/ops/redirection.h"

namespace rushlight {

thread_local constinit Interceptor* interceptor = nullptr;
thread_local constinit Redirection* redirection = nullptr;

namespace {

using Kind = Operator::Kind;

/// Names the operator in errors and in profiles.
class OperatorScope {
 public:
  OperatorScope(const char* name, Arguments arguments)
      : named_(running_operator, running_operator ? running_operator : name),
        profiled_(name, arguments) {}

 private:
  ScopedValue<const char*> named_;
  ProfiledScope profiled_;
};

bool any_requires_grad(Arguments arguments) {
  return std::ranges::any_of(arguments,
                             [](const Value& argument) { return requires_grad(argument); });
}

/// Calls `body` with the operator's kernel for the arguments' device, and that device.
template <class Body>
auto dispatch(const Operator& op, Arguments arguments, const Body& body) {
  if (!mentions_gpu(arguments)) [[likely]]
    return body(op.kernel, Device());
  const GpuCall call(op, arguments);
  return body(call.kernel(), call.device());
}

Value run_kernel(const Operator& op, Arguments arguments) {
  if (op.kind == Kind::Composite || op.kind == Kind::View) {
    try {
      Value result = op.kernel(arguments);
      for (const Tensor& tensor : result.tensors()) {
        if (tensor.defined() && tensor.impl().base) forget_unseen_base(tensor);
      }
      return result;
    } catch (const MixedDevices&) {
      common_device(op, arguments);  // Throws in terms of the arguments that the caller knows.
      throw;
    }
  }
  if (interceptor) [[unlikely]] {
    if (std::optional<Value> result = interceptor->call(op, arguments)) return *std::move(result);
  }
  return dispatch(op, arguments, [&](auto* kernel, Device device) {
    Value result = kernel ? kernel(arguments) : Value();
    if (op.pointwise && result.is_none())
      return Value(evaluate_pointwise(*op.pointwise, arguments, device));
    return result;
  });
}

/// Puts a primitive's single result in `target`.
void run_kernel_into(const Operator& op, Arguments arguments, const Tensor& target, Resize resize) {
  const BelowAutogradGuard below;
  dispatch(op, arguments, [&](auto* kernel, Device device) {
    const Value result = kernel ? kernel(arguments) : Value();
    if (result.is_none())
      return evaluate_pointwise_into(*op.pointwise, arguments, device, target, resize);
    store_result(target, result.to<Tensor>(), resize);
  });
}

/// Runs `write`, which changes the first argument, and gives that its new version and history.
template <class Write>
Tensor mutate(const Operator& op, Arguments arguments, const Write& write) {
  const auto& self = arguments[0].to<Tensor>();
  std::shared_ptr<OperatorNode> node;
  if (is_recording() && any_requires_grad(arguments)) {
    check_may_overwrite(self);
    if (self.is_floating()) node = OperatorNode::record(op, arguments, &self);
  }
  write();
  if (!below_autograd) self.bump_version();
  if (node) node->attach_in_place(self);
  return self;
}

void bump_written(const Operator& op, Arguments arguments) {
  for (size_t i = 0; op.written >> i != 0; ++i) {
    if ((op.written >> i & 1) == 0) continue;
    for (const Tensor& tensor : arguments[i].tensors()) tensor.bump_version();
  }
}

Value call_primitive(const Operator& op, Arguments arguments) {
  const auto run = [&] {
    const BelowAutogradGuard below;
    return run_kernel(op, arguments);
  };
  if (op.kind == Kind::Mutator) return mutate(op, arguments, run);
  const auto node = grad_enabled && op.derivative && any_requires_grad(arguments)
                        ? OperatorNode::record(op, arguments)
                        : nullptr;
  Value result = run();
  bump_written(op, arguments);
  if (op.kind == Kind::View) {
    for (const Tensor& view : result.tensors()) track_view(view, arguments[0].to<Tensor>());
  }
  if (node) node->attach(result.tensors());
  return result;
}

/// `to_mkldnn` only marks a tensor, and operators pass the mark on until `to_dense`.
void inherit_mkldnn(const Operator& op, Value& result) {
  if (running_operator != op.name || op.name == std::string_view("to_dense")) return;
  for (const Tensor& tensor : result.tensors()) {
    if (tensor.defined() && tensor.is_floating() && tensor.impl().is_unique())
      tensor.impl().is_mkldnn = true;
  }
}

/// The in-place form of an operator that cannot record itself.
Tensor compute_then_copy(const Operator& op, Arguments arguments) {
  const auto& self = arguments[0].to<Tensor>();
  SmallVector<Value, 8> inputs(arguments.begin(), arguments.end());
  if (is_recording() && any_requires_grad(arguments)) {
    // Whatever the operator saves for backward must survive the write.
    for (Value& input : inputs) {
      for (Tensor& tensor : input.tensors()) {
        if (tensor.defined() && tensor.shares_storage(self)) tensor = clone(tensor);
      }
    }
  }
  const NoAutocastGuard own_dtype;
  const Value result = call(op, inputs);
  if (result.to<Tensor>().is_same(inputs[0].to<Tensor>())) return self;  // Dropout in evaluation.
  fit_output(self, result.to<Tensor>(), Resize::Never);
  return copy_(self, result.to<Tensor>());
}

}  // namespace

Value call(const Operator& op, Arguments arguments) {
  if (redirection) [[unlikely]]
    return redirection->call(op, arguments, false);
  if (op.autocast != Operator::Autocast::None && autocast_state.is_on() && !below_autograd)
      [[unlikely]]
    return call_with_autocast(op, arguments);
  const OperatorScope scope(op.name, arguments);
  Value result = op.kind == Kind::Composite || below_autograd ? run_kernel(op, arguments)
                                                              : call_primitive(op, arguments);
  const Tensor* first = arguments.empty() ? nullptr : arguments[0].get_if<Tensor>();
  if (first && first->impl().is_mkldnn) [[unlikely]]
    inherit_mkldnn(op, result);
  return result;
}

Tensor call_in_place(const Operator& op, Arguments arguments) {
  if (redirection) [[unlikely]]
    return redirection->call(op, arguments, true).to<Tensor>();
  const OperatorScope scope(op.in_place_name, arguments);
  if (op.kind != Kind::Primitive || !op.derivative) return compute_then_copy(op, arguments);
  return mutate(op, arguments,
                [&] { run_kernel_into(op, arguments, arguments[0].to<Tensor>(), Resize::Never); });
}

void call_out(const Operator& op, Arguments arguments, TensorList outputs) {
  const OperatorScope scope(op.name, arguments);
  RL_CHECK(!is_recording() ||
               !((op.derivative || op.kind == Kind::Composite) && any_requires_grad(arguments)),
           "functions with out=... arguments don't support automatic differentiation, but one of "
           "the arguments requires grad");
  RL_CHECK(!is_recording() || std::ranges::none_of(outputs, &Tensor::requires_grad),
           "functions with out=... arguments don't support automatic differentiation, but 'out' "
           "requires grad");
  if (op.pointwise && outputs.size() == 1) {
    run_kernel_into(op, arguments, outputs[0], Resize::IfNeeded);
  } else {
    const BelowAutogradGuard below;
    const Value result = run_kernel(op, arguments);
    const std::span<const Tensor> results = result.tensors();
    RL_CHECK_AS(Type, results.size() == outputs.size(), "'out' must hold {} tensors, but holds {}",
                results.size(), outputs.size());
    for (size_t i = 0; (op.flags & Operator::kExactOut) != 0 && i < outputs.size(); ++i)
      check_dtype(outputs[i], "out", results[i].dtype());
    for (size_t i = 0; i < outputs.size(); ++i)
      store_result(outputs[i], results[i], Resize::IfNeeded);
  }
  if (below_autograd) return;
  for (const Tensor& output : outputs) output.bump_version();
}

}  // namespace rushlight
