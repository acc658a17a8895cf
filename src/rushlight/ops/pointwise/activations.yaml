# A backward operator is linear in its gradient, so it is its own derivative there.

includes: [rushlight/ops/pointwise/activations.h, rushlight/ops/fusion/deferred.h]

operators:
  - schema: relu(Tensor self) -> Tensor
    doc: "`max(input, 0)`."
    takes: numbers
    expression: relu(self)
    shortcut: defer_activation(self, {ActivationKind::Relu})
    derivatives:
      self: _relu_backward(grad, result)

  - schema: _relu_backward(Tensor grad_output, Tensor output) -> Tensor
    variants: [function]
    takes: floats
    expression: relu_gradient(grad_output, output)
    shortcut: defer_activation_gradient(grad_output, output, {ActivationKind::Relu})
    derivatives:
      grad_output: _relu_backward(grad, output)
      output: zeros_like(grad)

  - schema: hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor
    doc: The input, kept between two numbers.
    variants: [function, in_place, out]
    takes: numbers
    expression: hardtanh(self, min_val, max_val)
    shortcut: defer_activation(self, {ActivationKind::Hardtanh, min_val.to<float>(), max_val.to<float>()})
    derivatives:
      self: _hardtanh_backward(grad, self, min_val, max_val)

  - schema: _hardtanh_backward(Tensor grad_output, Tensor self, Scalar min_val, Scalar max_val) -> Tensor
    variants: [function]
    takes: floats
    expression: hardtanh_gradient(grad_output, self, min_val, max_val)
    shortcut: defer_activation_gradient(grad_output, self, {ActivationKind::Hardtanh, min_val.to<float>(), max_val.to<float>()})
    derivatives:
      grad_output: _hardtanh_backward(grad, self, min_val, max_val)
      self: zeros_like(grad)

  - schema: leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor
    doc: The input, with negative values scaled by `negative_slope`.
    variants: [function, in_place, out]
    takes: floats
    expression: leaky_relu(self, negative_slope)
    shortcut: defer_activation(self, {ActivationKind::LeakyRelu, negative_slope.to<float>()})
    derivatives:
      self: _leaky_relu_backward(grad, self, negative_slope)

  - schema: _leaky_relu_backward(Tensor grad_output, Tensor self, Scalar negative_slope) -> Tensor
    variants: [function]
    takes: floats
    expression: leaky_relu_gradient(grad_output, self, negative_slope)
    shortcut: defer_activation_gradient(grad_output, self, {ActivationKind::LeakyRelu, negative_slope.to<float>()})
    derivatives:
      grad_output: _leaky_relu_backward(grad, self, negative_slope)
      self: zeros_like(grad)

  - schema: _prelu(Tensor self, Tensor weight) -> Tensor
    variants: [function]
    takes: floats
    expression: leaky_relu(self, weight)
    derivatives:
      self: _prelu_backward(grad, self, weight)
      weight: where(gt(self, 0), 0, grad * self)

  - schema: _prelu_backward(Tensor grad_output, Tensor self, Tensor weight) -> Tensor
    variants: [function]
    takes: floats
    expression: leaky_relu_gradient(grad_output, self, weight)
    derivatives:
      grad_output: _prelu_backward(grad, self, weight)
      self: zeros_like(grad)
      weight: where(gt(self, 0), 0, grad * grad_output)

  - schema: prelu(Tensor self, Tensor weight) -> Tensor
    doc: The input, with negative values scaled by one weight, or by one for each channel.
    autocast: lower
    composite: prelu_composite

  - schema: sigmoid(Tensor self) -> Tensor
    doc: "`1 / (1 + exp(-input))`."
    takes: to_float
    expression: sigmoid(self)
    derivatives:
      self: _sigmoid_backward(grad, result)

  - schema: _sigmoid_backward(Tensor grad_output, Tensor output) -> Tensor
    variants: [function]
    takes: floats
    expression: grad_output * (1 - output) * output
    derivatives:
      grad_output: _sigmoid_backward(grad, output)
      output: grad * grad_output * (1 - 2 * output)

  - schema: _gate(Tensor self, Tensor logits) -> Tensor
    variants: [function]
    takes: floats
    expression: self * sigmoid(logits)
    derivatives:
      self: _gate(grad, logits)
      logits: _gate_backward(grad, self, logits)

  - schema: _gate_backward(Tensor grad_output, Tensor self, Tensor logits) -> Tensor
    variants: [function]
    takes: floats
    expression: grad_output * self * sigmoid(logits) * (1 - sigmoid(logits))
    derivatives:
      grad_output: _gate_backward(grad, self, logits)
      self: _gate_backward(grad_output, grad, logits)
      logits: _gate_backward(grad * grad_output, self, logits) * tanh(-0.5 * logits)

  - schema: tanh(Tensor self) -> Tensor
    doc: The hyperbolic tangent.
    takes: to_float
    expression: tanh(self)
    derivatives:
      self: _tanh_backward(grad, result)

  - schema: _tanh_backward(Tensor grad_output, Tensor output) -> Tensor
    variants: [function]
    takes: floats
    expression: grad_output * fma(-output, output, T(1))
    derivatives:
      grad_output: _tanh_backward(grad, output)
      output: -2 * grad * grad_output * output

  - schema: silu(Tensor self) -> Tensor
    doc: "`input * sigmoid(input)`."
    variants: [function, in_place, out]
    takes: floats
    expression: silu(self)
    shortcut: defer_activation(self, {ActivationKind::Silu})
    derivatives:
      self: _silu_backward(grad, self)

  - schema: _silu_backward(Tensor grad_output, Tensor self) -> Tensor
    variants: [function]
    takes: floats
    expression: silu_gradient(grad_output, self)
    shortcut: defer_activation_gradient(grad_output, self, {ActivationKind::Silu})
    derivatives:
      grad_output: _silu_backward(grad, self)
      self: _sigmoid_backward(grad * grad_output, sigmoid(self)) * (2 - self * tanh(self / 2))

  - schema: _gelu(Tensor self) -> Tensor
    variants: [function]
    takes: floats
    expression: gelu(self)
    shortcut: "self.dtype() == DType::BFloat16 ? by_table(self, _gelu) : defer_activation(self, {ActivationKind::Gelu})"
    derivatives:
      self: _gelu_backward(grad, self)

  - schema: _gelu_backward(Tensor grad_output, Tensor self) -> Tensor
    variants: [function]
    takes: floats
    expression: gelu_gradient(grad_output, self)
    shortcut: defer_activation_gradient(grad_output, self, {ActivationKind::Gelu})
    derivatives:
      grad_output: _gelu_backward(grad, self)
      self: grad * grad_output * 0.3989422804014327 * exp(-0.5 * square(self)) * (2 - square(self))

  - schema: _gelu_tanh(Tensor self) -> Tensor
    variants: [function]
    takes: floats
    expression: self * sigmoid(self * fma(self * self, T(0.07135481627260025), T(1.5957691216057308)))
    derivatives:
      self: gelu_tanh_gradient(grad, self)

  - schema: gelu(Tensor self, *, str approximate="none") -> Tensor
    doc: The input times its normal distribution function; `approximate` is "none" or "tanh".
    variants: [function, out]
    composite: gelu_composite

  - schema: hardsigmoid(Tensor self) -> Tensor
    doc: "`clamp(input + 3, 0, 6) / 6`."
    variants: [function, in_place, out]
    takes: floats
    expression: hardsigmoid(self)
    derivatives:
      self: _hardsigmoid_backward(grad, self)

  - schema: _hardsigmoid_backward(Tensor grad_output, Tensor self) -> Tensor
    variants: [function]
    takes: floats
    expression: hardtanh_gradient(grad_output * (1. / 6), self, T(-3), T(3))
    derivatives:
      grad_output: _hardsigmoid_backward(grad, self)
      self: zeros_like(grad)

  - schema: hardswish(Tensor self) -> Tensor
    doc: "`input * hardsigmoid(input)`."
    variants: [function, in_place, out]
    takes: floats
    expression: hardswish(self)
    shortcut: defer_activation(self, {ActivationKind::Hardswish})
    derivatives:
      self: _hardswish_backward(grad, self)

  - schema: _hardswish_backward(Tensor grad_output, Tensor self) -> Tensor
    variants: [function]
    takes: floats
    expression: hardswish_gradient(grad_output, self)
    shortcut: defer_activation_gradient(grad_output, self, {ActivationKind::Hardswish})
    derivatives:
      grad_output: _hardswish_backward(grad, self)
      self: _hardtanh_backward(grad * grad_output / 3, self, -3, 3)

  - schema: elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor
    doc: "`scale * input` where positive, and `scale * alpha * expm1(input_scale * input)` elsewhere."
    variants: [function, in_place, out]
    takes: floats
    expression: scale * select(self > 0, self, alpha * expm1(input_scale * self))
    derivatives:
      self: _elu_backward(grad, self, alpha, scale, input_scale)

  - schema: _elu_backward(Tensor grad_output, Tensor self, Scalar alpha, Scalar scale, Scalar input_scale) -> Tensor
    variants: [function]
    takes: floats
    expression: grad_output * scale * select(self > 0, T(1), alpha * input_scale * exp(input_scale * self))
    derivatives:
      grad_output: _elu_backward(grad, self, alpha, scale, input_scale)
      self: where(gt(self, 0), 0, _elu_backward(scaled(grad * grad_output, input_scale), self, alpha, scale, input_scale))

  - schema: softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor
    doc: "`log1p(exp(beta * input)) / beta`, or the input where `beta * input` exceeds `threshold`."
    variants: [function, out]
    takes: floats
    autocast: cuda_float32
    expression: select(beta * self > threshold, self, log1p(exp(beta * self)) / beta)
    derivatives:
      self: _softplus_backward(grad, self, beta, threshold)

  - schema: _softplus_backward(Tensor grad_output, Tensor self, Scalar beta, Scalar threshold) -> Tensor
    variants: [function]
    takes: floats
    expression: select(beta * self > threshold, grad_output, grad_output * sigmoid(beta * self))
    derivatives:
      grad_output: _softplus_backward(grad, self, beta, threshold)
      self: where(gt(scaled(self, beta), threshold), 0, _sigmoid_backward(scaled(grad * grad_output, beta), sigmoid(scaled(self, beta))))

  - schema: mish(Tensor self) -> Tensor
    doc: "`input * tanh(softplus(input))`."
    variants: [function, in_place, out]
    takes: floats
    expression: self * tanh(log1p(exp(self)))
    derivatives:
      self: mish_gradient(grad, self)
