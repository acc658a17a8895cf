// A tensor's place in the autograd graph.
//
// Note [Views and history]
// A view points at its *base*, the tensor that owns the history of their storage. Writing through a
// view gives the base a new node, which routes the written region's gradient to the write and the
// rest to the old history. Every view then finds its own grad_fn out of date, by their shared
// version counter, and derives a new one from the base as `as_strided` would.
#pragma once

#include "rushlight/core/node.h"

namespace rushlight {

/// The edge to the node that made `tensor`. It has no node for a leaf.
Edge grad_fn(const Tensor& tensor);

/// Where the tensor's gradient goes: its grad_fn, or the node that fills a leaf's `.grad`. It has
/// no node if the tensor does not require grad.
Edge gradient_edge(const Tensor& tensor);

void set_grad_fn(const Tensor& tensor, Edge edge);
void set_requires_grad(const Tensor& tensor, bool requires_grad);
/// Makes the tensor a leaf that does not require grad.
void detach_in_place(const Tensor& tensor);
/// Python's `tensor.data`. Unlike `detach`, it has a version counter of its own.
Tensor data_of(const Tensor& tensor);

/// Undefined until a backward pass or the user fills it.
Tensor grad_of(const Tensor& tensor);
void set_grad(const Tensor& tensor, Tensor grad);
/// Makes backward fill `.grad` although the tensor is no leaf.
void retain_grad(const Tensor& tensor);
/// Adds to a `.grad`. The first gradient is stored with `strides`, if any are given.
void accumulate_grad(GradientSlot& slot, const Tensor& grad, IntArray strides = {});

/// The hooks on the tensor's gradient, to add to or remove from.
std::shared_ptr<Observers> observers_of(const Tensor& tensor);

void track_view(const Tensor& view, const Tensor& source);
/// A view of a tensor that nobody else holds, such as a composite's reshaped result, stops being
/// one.
void forget_unseen_base(const Tensor& tensor);

/// Throws if a recorded in-place write to the tensor would corrupt a gradient.
void check_may_overwrite(const Tensor& tensor);

/// Says that `edge` has just overwritten the tensor.
void rebase_history(const Tensor& tensor, Edge edge);

/// The last node of a path: it adds to a leaf's `.grad`.
class AccumulateGrad final : public Node {
 public:
  explicit AccumulateGrad(Tensor leaf);
  std::string name() const override { return "AccumulateGrad"; }
  void backward(const BackwardCall& call) override;

  const Tensor variable;
};

}  // namespace rushlight
