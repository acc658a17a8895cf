# `reduction` is "mean", "sum" or "none".

includes: [rushlight/ops/loss/loss.h]

operators:
  - schema: _squared_error(Tensor self, Tensor target) -> Tensor
    variants: [function]
    takes: numbers
    expression: (self - target) * (self - target)
    derivatives:
      self: _squared_error_backward(grad, self, target)
      target: _squared_error_backward(grad, target, self)

  - schema: _squared_error_backward(Tensor grad_output, Tensor self, Tensor target) -> Tensor
    variants: [function]
    takes: floats
    expression: 2 * (self - target) * grad_output
    derivatives:
      grad_output: _squared_error_backward(grad, self, target)
      self: 2 * grad * grad_output
      target: -2 * grad * grad_output

  - schema: mse_loss(Tensor self, Tensor target, str reduction="mean") -> Tensor
    doc: The squared error.
    variants: [function]
    autocast: float32
    composite: reduce_loss(_squared_error(self, target), reduction)

  - schema: l1_loss(Tensor self, Tensor target, str reduction="mean") -> Tensor
    doc: The absolute error.
    variants: [function]
    autocast: float32
    composite: reduce_loss(abs(self - target), reduction)

  - schema: _huber(Tensor self, Tensor target, Scalar delta) -> Tensor
    variants: [function]
    takes: floats
    expression: select(abs(self - target) < delta, 0.5 * (self - target) * (self - target), delta * (abs(self - target) - 0.5 * delta))
    derivatives:
      self: _huber_backward(grad, self, target, delta)
      target: _huber_backward(grad, target, self, delta)

  - schema: _huber_backward(Tensor grad_output, Tensor self, Tensor target, Scalar delta) -> Tensor
    variants: [function]
    takes: floats
    expression: grad_output * hardtanh(self - target, -delta, delta)
    derivatives:
      grad_output: _huber_backward(grad, self, target, delta)
      self: _hardtanh_backward(grad * grad_output, self - target, -delta.to<double>(), delta)
      target: -_hardtanh_backward(grad * grad_output, self - target, -delta.to<double>(), delta)

  - schema: huber_loss(Tensor self, Tensor target, str reduction="mean", float delta=1.0) -> Tensor
    doc: Half the squared error up to `delta`, and linear from there.
    variants: [function]
    check: RL_CHECK(delta > 0, "'delta' must be positive, but is {}", delta)
    autocast: float32
    composite: reduce_loss(_huber(self, target, delta), reduction)

  - schema: smooth_l1_loss(Tensor self, Tensor target, str reduction="mean", float beta=1.0) -> Tensor
    doc: The absolute error, rounded off below `beta`.
    variants: [function]
    check: RL_CHECK(beta >= 0, "'beta' must not be negative, but is {}", beta)
    autocast: float32
    composite: "beta == 0 ? l1_loss(self, target, reduction) : huber_loss(self, target, reduction, beta) / beta"

  - schema: _binary_cross_entropy(Tensor self, Tensor target) -> Tensor
    takes: floats
    expression: (target - 1) * at_least(log1p(-self), T(-100)) - target * at_least(log(self), T(-100))
    derivatives:
      self: _binary_cross_entropy_backward(grad, self, target)
      target: grad * _binary_cross_entropy_slope(self)

  - schema: _binary_cross_entropy_backward(Tensor grad_output, Tensor self, Tensor target) -> Tensor
    variants: [function]
    takes: floats
    expression: grad_output * (self - target) / at_least((1 - self) * self, T(1e-12))
    derivatives:
      grad_output: _binary_cross_entropy_backward(grad, self, target)
      self: (grad * grad_output - _threshold_backward(grad * result * (1 - 2 * self), (1 - self) * self, 1e-12)) / clamp_min((1 - self) * self, 1e-12)
      target: -grad * grad_output / clamp_min((1 - self) * self, 1e-12)

  # The derivative in the target.
  - schema: _binary_cross_entropy_slope(Tensor self) -> Tensor
    variants: [function]
    takes: floats
    expression: at_least(log1p(-self), T(-100)) - at_least(log(self), T(-100))
    derivatives:
      self: -grad / clamp_min((1 - self) * self, 1e-12)

  - schema: binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, str reduction="mean") -> Tensor
    doc: The cross entropy of probabilities. Logarithms are held above -100.
    variants: [function]
    autocast: float32
    composite: binary_cross_entropy_composite

  - schema: log_sigmoid(Tensor self) -> Tensor
    doc: "`log(sigmoid(input))`, with no underflow."
    variants: [function, out]
    takes: floats
    expression: at_most(self, T(0)) - log1p(exp(-abs(self)))
    derivatives:
      self: _log_sigmoid_backward(grad, self)

  - schema: _log_sigmoid_backward(Tensor grad_output, Tensor self) -> Tensor
    variants: [function]
    takes: floats
    expression: grad_output * sigmoid(-self)
    derivatives:
      grad_output: _log_sigmoid_backward(grad, self)
      self: -_gate_backward(grad, grad_output, self)

  - schema: _logistic_loss(Tensor self, Tensor target) -> Tensor
    variants: [function]
    takes: floats
    expression: (1 - target) * self - (at_most(self, T(0)) - log1p(exp(-abs(self))))
    derivatives:
      self: _scaled_difference(sigmoid(self), target, grad)
      target: addcmul(-0.0, grad, self, -1)

  - schema: binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, Tensor? pos_weight=None, str reduction="mean") -> Tensor
    doc: The cross entropy of `sigmoid(input)`.
    variants: [function]
    autocast: float32
    composite: binary_cross_entropy_with_logits_composite

  - schema: nll_loss_nd(Tensor self, Tensor target, Tensor? weight=None, str reduction="mean", int ignore_index=-100) -> Tensor
    doc: Minus the log-probability of each target class. Classes run along dimension 1.
    variants: [function]
    autocast: float32
    composite: class_loss(self, target, weight, reduction, ignore_index, 0)

  - schema: cross_entropy_loss(Tensor self, Tensor target, Tensor? weight=None, str reduction="mean", int ignore_index=-100, float label_smoothing=0.0) -> Tensor
    doc: The cross entropy of logits, against class indices or probabilities.
    variants: [function]
    autocast: float32
    composite: cross_entropy_composite

  - schema: kl_div(Tensor self, Tensor target, str reduction="mean", *, bool log_target=False) -> Tensor
    doc: The Kullback-Leibler divergence of log-probabilities from the target's probabilities.
    variants: [function]
    autocast: float32
    composite: "reduce_loss(log_target ? exp(target) * (target - self) : target * (log(where(eq(target, 0), 1, target)) - self), reduction)"

  - schema: poisson_nll_loss(Tensor input, Tensor target, bool log_input, bool full, float eps, str reduction) -> Tensor
    doc: Minus the log-likelihood of counts. `full` adds Stirling's estimate of the constant term.
    autocast: float32
    composite: poisson_nll_composite

  - schema: soft_margin_loss(Tensor self, Tensor target, str reduction="mean") -> Tensor
    doc: The logistic loss for targets of 1 and -1.
    variants: [function]
    autocast: float32
    composite: reduce_loss(-log_sigmoid(self * expand_as(target, self)), reduction)

  - schema: hinge_embedding_loss(Tensor self, Tensor target, float margin=1.0, str reduction="mean") -> Tensor
    doc: The input for a target of 1, and its shortfall from `margin` for a target of -1.
    variants: [function]
    autocast: float32
    composite: reduce_loss(where(eq(target, 1), 0, clamp_min(margin - self, 0)) + where(eq(target, -1), 0, self), reduction)

  - schema: margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin=0.0, str reduction="mean") -> Tensor
    doc: By how much `target * (input1 - input2)` falls short of `margin`.
    autocast: float32
    check: check_rank(input2, "input2", input1.dim()), check_rank(target, "target", input1.dim())
    composite: reduce_loss(clamp_min(-target * (input1 - input2) + margin, 0), reduction)

  - schema: cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target, float margin=0.0, str reduction="mean") -> Tensor
    doc: One less the cosine for a target of 1, and its excess over `margin` for a target of -1.
    autocast: float32
    composite: cosine_embedding_composite

  - schema: multi_margin_loss(Tensor self, Tensor target, int p=1, float margin=1.0, Tensor? weight=None, str reduction="mean") -> Tensor
    doc: The mean hinge loss of the target class against each other class.
    variants: [function]
    autocast: float32
    composite: multi_margin_composite

  - schema: multilabel_margin_loss(Tensor self, Tensor target, str reduction="mean") -> Tensor
    doc: The hinge loss of each target class against each other class. A target of -1 ends the list.
    variants: [function]
    autocast: float32
    composite: multilabel_margin_composite

  - schema: ctc_loss(Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, int blank=0, str reduction="mean", bool zero_infinity=False) -> Tensor
    doc: Minus the log-probability of all alignments of each target with its (T, N, C) input.
    autocast: float32
    composite: ctc_composite

  # `log(exp(a) + exp(b) + exp(c))`. Where that is minus infinity, its gradients are zero.
  - schema: _log_sum(Tensor a, Tensor b, Tensor c) -> Tensor
    takes: floats
    expression: log_sum(a, b, c)
    derivatives:
      a: _log_sum_backward(grad, a, result)
      b: _log_sum_backward(grad, b, result)
      c: _log_sum_backward(grad, c, result)

  - schema: _log_sum_backward(Tensor grad_output, Tensor term, Tensor total) -> Tensor
    takes: floats
    expression: grad_output * exp(term - maximum(total, T(-3e38)))
    derivatives:
      grad_output: _log_sum_backward(grad, term, total)
      term: grad * result
      total: -grad * result

  # For each row of `scores` on the CPU, the hinge losses of its labels against the other classes,
  # over the number of classes. With `are_lists`, -1 ends a row of labels. The losses are piecewise
  # linear, and `slopes` are their derivatives.
  - schema: _direct_hinges(Tensor scores, Tensor labels, float margin, bool are_lists, bool with_slopes) -> (Tensor losses, Tensor slopes)
    kernel: hinges_kernel
    cuda: same
    constant_results: [slopes]
    derivatives:
      scores: unsqueeze(grad, 1) * slopes
      labels: none

  # For the losses that are written in Python.
  - schema: _reduce_loss(Tensor losses, str reduction) -> Tensor
    composite: reduce_loss(losses, reduction)
