#include "rushlight/ops/history.h"

#include "rushlight/core/grad_mode.h"
#include "rushlight/ops/common.h"

namespace rushlight {
namespace {

/// A base after a write through a view. Its inputs are the old base and the written values.
class CopySlices final : public Node {
 public:
  CopySlices(const Tensor& base, const Tensor& view)
      : base_(base.without_data()), view_(view.without_data()) {}

  std::string name() const override { return "CopySlices"; }

  void backward(const BackwardCall& call) override {
    const Tensor grad =
        copy_(Tensor::allocate(base_.sizes(), base_.strides(), base_.dtype(), base_.device()),
              call.grads[0]);
    const Tensor region =
        as_strided(grad, view_.sizes(), view_.strides(), view_.offset() - base_.offset());
    if (call.needed[1]) call.input_grads[1] = clone(region);
    if (call.needed[0]) {
      zero_(region);
      call.input_grads[0] = grad;
    }
  }

 private:
  Tensor base_, view_;
};

template <class T>
std::shared_ptr<T> made_on_demand(AutogradMeta& meta, std::shared_ptr<T> AutogradMeta::*member) {
  const Locked locked(meta.lock);
  if (!(meta.*member)) meta.*member = std::make_shared<T>();
  return meta.*member;
}

std::shared_ptr<GradientSlot> slot_of(const Tensor& tensor) {
  return made_on_demand(tensor.autograd(), &AutogradMeta::slot);
}

Observers& observers_at(const Edge& edge) {
  std::shared_ptr<Observers>& observers = edge.node->results[edge.result].observers;
  if (!observers) observers = std::make_shared<Observers>();
  return *observers;
}

bool is_variable(const Tensor& tensor) {
  const AutogradMeta* meta = tensor.impl().autograd;
  return meta && meta->is_variable;
}

void refresh_view_history(const Tensor& view) {
  const Tensor base(view.impl().base);
  const bool is_current =
      view.autograd().has_grad_fn && view.impl().history_version == view.version();
  if (is_current || !base.requires_grad()) return;
  const GradModeGuard recording(true);
  const ScopedValue above(below_autograd, false);
  set_grad_fn(view, grad_fn(as_strided(base, view.sizes(), view.strides(), view.offset())));
}

/// Whether a leaf can keep this very gradient. A GPU has no other way to avoid a copy.
bool may_adopt(const Tensor& grad, IntArray strides) {
  return !grad_enabled && !strides.empty() && grad.impl().is_unique() &&
         grad.storage().is_unique() && grad.covers_storage() && grad.strides() == strides &&
         !grad.requires_grad();
}

void forget_base(const Tensor& tensor) {
  tensor.impl().base = nullptr;
  tensor.impl().follows_base = false;
}

}  // namespace

Edge grad_fn(const Tensor& tensor) {
  if (!tensor.requires_grad()) return {};
  if (tensor.impl().follows_base) refresh_view_history(tensor);
  const Locked locked(tensor.autograd().lock);
  return tensor.autograd().grad_fn;
}

Edge gradient_edge(const Tensor& tensor) {
  if (!is_variable(tensor)) return grad_fn(tensor);
  AutogradMeta& meta = tensor.autograd();
  std::shared_ptr<Node> stale;  // Freed after the lock.
  const Locked locked(meta.lock);
  stale = meta.accumulator.lock();
  // Assigning to `.data` may have changed the leaf's shape, dtype or device.
  if (stale && stale->results[0].describes(tensor)) return {stale};
  Edge edge = std::make_shared<AccumulateGrad>(tensor)->add_result(tensor);
  edge.node->results[0].observers = meta.leaf_observers;
  meta.accumulator = edge.node;
  return edge;
}

void set_grad_fn(const Tensor& tensor, Edge edge) {
  AutogradMeta& meta = tensor.autograd();
  if (meta.retains_grad) {
    if (meta.grad_fn.node) observers_at(meta.grad_fn).retained.reset();
    if (edge.node) observers_at(edge).retained = slot_of(tensor);
  }
  const Locked locked(meta.lock);
  std::swap(meta.grad_fn, edge);
  meta.has_grad_fn = meta.grad_fn.node != nullptr;
  tensor.impl().history_version = tensor.version();
}

void set_requires_grad(const Tensor& tensor, bool requires_grad) {
  if (grad_fn(tensor).node) {
    RL_CHECK(requires_grad,
             "you can only change requires_grad flags of leaf variables; use detach() to leave the "
             "graph");
    return;
  }
  RL_CHECK(!requires_grad || tensor.is_floating(),
           "only Tensors of floating point dtype can require gradients, but this one is {}",
           tensor.dtype());
  if (requires_grad) forget_base(tensor);
  if (requires_grad || tensor.impl().autograd) tensor.autograd().is_variable = requires_grad;
}

void detach_in_place(const Tensor& tensor) {
  RL_CHECK(!tensor.impl().base, "a view cannot be detached in place; use detach()");
  set_grad_fn(tensor, {});
  tensor.autograd().is_variable = false;
}

Tensor data_of(const Tensor& tensor) {
  Tensor data = tensor.alias();
  data.impl().own_version = Ref<VersionCounter>::make();
  data.impl().is_mkldnn = tensor.impl().is_mkldnn;
  return data;
}

Tensor grad_of(const Tensor& tensor) {
  if (!tensor.impl().autograd) return {};
  const auto slot = slot_of(tensor);
  const Locked locked(slot->lock);
  return slot->grad;
}

void set_grad(const Tensor& tensor, Tensor grad) {
  if (grad.defined()) {
    RL_CHECK(!grad.is_same(tensor), "a tensor cannot be its own gradient");
    RL_CHECK(grad.dtype() == tensor.dtype() && grad.sizes() == tensor.sizes(),
             "the gradient is {} {}, but must match its tensor, which is {} {}", grad.dtype(),
             grad.sizes(), tensor.dtype(), tensor.sizes());
    RL_CHECK(grad.device() == tensor.device(), "the gradient is on {}, but its tensor is on {}",
             grad.device(), tensor.device());
  }
  const auto slot = slot_of(tensor);
  const Locked locked(slot->lock);
  std::swap(slot->grad, grad);
}

void retain_grad(const Tensor& tensor) {
  RL_CHECK(tensor.requires_grad(), "can't retain_grad on a Tensor that has requires_grad=False");
  const Edge edge = grad_fn(tensor);
  if (!edge.node) return;
  tensor.autograd().retains_grad = true;
  observers_at(edge).retained = slot_of(tensor);
}

void accumulate_grad(GradientSlot& slot, const Tensor& grad, IntArray strides) {
  Tensor old;  // Freed after the lock.
  const Locked locked(slot.lock);
  old = slot.grad;
  if (!old.defined() && grad.is_cuda() && may_adopt(grad, strides)) {
    slot.grad = grad;
  } else if (!old.defined()) {
    // A large copy is free: it shares the buffer, whose other owner is about to go.
    slot.grad =
        strides.empty()
            ? clone(grad)
            : copy_(Tensor::allocate(grad.sizes(), strides, grad.dtype(), grad.device()), grad);
  } else if (grad_enabled) {
    slot.grad = old + grad;
  } else {
    add_(old, grad);
  }
}

std::shared_ptr<Observers> observers_of(const Tensor& tensor) {
  RL_CHECK(tensor.requires_grad(),
           "cannot register a hook on a tensor that doesn't require gradient");
  const Edge edge = gradient_edge(tensor);
  std::shared_ptr<Observers>& observers = edge.node->results[edge.result].observers;
  if (is_variable(tensor))
    observers = made_on_demand(tensor.autograd(), &AutogradMeta::leaf_observers);
  observers_at(edge);
  return observers;
}

void track_view(const Tensor& view, const Tensor& source) {
  const TensorImpl& parent = source.impl();
  view.impl().base = parent.base ? parent.base : Ref<TensorImpl>::share(&source.impl());
  view.impl().follows_base = grad_enabled && (!parent.base || parent.follows_base);
}

void forget_unseen_base(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  if (!impl.base || !impl.base->is_unique() || !impl.is_unique()) return;
  if (impl.follows_base) refresh_view_history(tensor);
  forget_base(tensor);
}

void check_may_overwrite(const Tensor& tensor) {
  RL_CHECK(!is_variable(tensor),
           "a leaf Variable that requires grad is being used in an in-place operation");
  const Tensor base(tensor.impl().base);
  if (!base.defined()) return;
  RL_CHECK(tensor.impl().follows_base,
           "a view was created in no_grad mode and is being modified in place with grad mode "
           "enabled; make the view and the change in the same mode");
  RL_CHECK(!is_variable(base),
           "a view of a leaf Variable that requires grad is being used in an in-place operation");
  RL_CHECK(!may_self_overlap(base.sizes(), base.strides()),
           "the base of this view overlaps itself, so an in-place change has no gradient; clone() "
           "it first");
}

void rebase_history(const Tensor& tensor, Edge edge) {
  if (!tensor.impl().follows_base) return set_grad_fn(tensor, std::move(edge));
  const Tensor base(tensor.impl().base);
  const auto node = std::make_shared<CopySlices>(base, tensor);
  node->inputs = {gradient_edge(base), std::move(edge)};
  set_grad_fn(base, node->add_result(base));
  refresh_view_history(tensor);
}

AccumulateGrad::AccumulateGrad(Tensor leaf) : variable(std::move(leaf)) {
  sequence = UINT64_MAX;  // Running at once frees the gradient's memory early.
}

void AccumulateGrad::backward(const BackwardCall& call) {
  if (!is_variable(variable)) return;
  RL_CHECK(results[0].describes(variable),
           "the leaf's shape, dtype or device has changed since the forward pass");
  const Shape strides =
      variable.is_dense() ? to_shape(variable.strides()) : contiguous_strides(variable.sizes());
  accumulate_grad(*slot_of(variable), call.grads[0], strides);
  if (const auto observers = results[0].observers) {
    for (const auto& hook : std::vector(observers->hooks)) hook->accumulated(variable);
  }
}

}  // namespace rushlight
