includes: [rushlight/ops/fusion/deferred.h, rushlight/ops/pointwise/arithmetic.h, rushlight/ops/pointwise/evaluate.h]

operators:
  - schema: add(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
    doc: "`input + alpha * other`."
    expression: fma(alpha, other, self)
    shortcut: "alpha.equals(1) ? add_unscaled(self, other) : Tensor()"
    derivatives:
      self: grad
      other: scaled(grad, alpha)

  - schema: _direct_add(Tensor self, Tensor other) -> Tensor
    takes: integers
    expression: self + other
    derivatives: none

  - schema: sub(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
    doc: "`input - alpha * other`."
    aliases: [subtract]
    takes: numbers
    check: RL_CHECK(self.dtype() != DType::Bool && other.dtype() != DType::Bool, "is not defined for bool tensors; use ~ or ^")
    expression: fma(-alpha, other, self)
    derivatives:
      self: grad
      other: scaled(-grad, alpha)

  - schema: rsub(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
    doc: "`other - alpha * input`."
    variants: [function]
    takes_numbers: after_first
    composite: sub(other, self, alpha)

  - schema: mul(Tensor self, Tensor other) -> Tensor
    doc: The product.
    aliases: [multiply]
    expression: self * other
    shortcut: defer_channel_scale(self, other)
    derivatives:
      self: factor_gradient(grad, other, self.sizes())
      other: factor_gradient(grad, self, other.sizes())

  - schema: true_divide(Tensor self, Tensor other) -> Tensor
    doc: The quotient, as a floating-point number.
    takes: to_float
    expression: self / other
    derivatives:
      self: grad / other
      other: -grad * (self / other / other)

  - schema: floor_divide(Tensor self, Tensor other) -> Tensor
    doc: The quotient, rounded down.
    takes: numbers
    # Going through the remainder is exact where floor(self / other) would be off by one.
    expression: select(other == 0, self / other, rint((self - fmod(self, other)) / other) - select(wraps(fmod(self, other), other), T(1), T(0)))
    integer_expression: trunc_divide(self, other) - wraps(fmod(self, other), other)
    derivatives:
      self: zeros_like(grad)
      other: zeros_like(grad)

  - schema: _trunc_divide(Tensor self, Tensor other) -> Tensor
    variants: [function]
    takes: numbers
    expression: trunc(self / other)
    integer_expression: trunc_divide(self, other)
    derivatives:
      self: zeros_like(grad)
      other: zeros_like(grad)

  - schema: div(Tensor self, Tensor other, *, str? rounding_mode=None) -> Tensor
    doc: The quotient; `rounding_mode` is None, "trunc" or "floor".
    aliases: [divide]
    variants: [function, method, in_place, out]
    takes_numbers: true
    composite: div_composite

  - schema: fmod(Tensor self, Tensor other) -> Tensor
    doc: The remainder, with the sign of the dividend.
    takes_numbers: after_first
    takes: numbers
    expression: fmod(self, other)
    derivatives:
      self: grad
      other: -grad * _trunc_divide(self, other)

  - schema: remainder(Tensor self, Tensor other) -> Tensor
    doc: The remainder, with the sign of the divisor.
    takes_numbers: not_all
    takes: numbers
    expression: select(wraps(fmod(self, other), other), fmod(self, other) + other, fmod(self, other))
    derivatives:
      self: grad
      other: -grad * floor_divide(self, other)

  - schema: _pow(Tensor self, Tensor exponent) -> Tensor
    variants: [function]
    takes: numbers
    expression: pow(self, exponent)
    derivatives:
      self: pow_base_gradient(grad, self, exponent)
      exponent: grad * where(logical_and(eq(self, 0), ge(exponent, 0)), 0, result * log(cast(self, result.dtype())))

  - schema: pow(Tensor self, Tensor exponent) -> Tensor
    doc: The power.
    variants: [function, method, in_place, out]
    autocast: cuda_float32
    takes_numbers: not_all
    composite: pow_composite

  - schema: float_power(Tensor self, Tensor exponent) -> Tensor
    doc: The power, computed in float64.
    variants: [function, method, in_place, exact_out]
    takes_numbers: not_all
    composite: pow(cast(self, DType::Float64), cast(exponent, DType::Float64))

  - schema: _square(Tensor self) -> Tensor
    variants: [function]
    takes: numbers
    expression: self * self
    derivatives:
      self: addcmul(-0.0, grad, self, 2)

  - schema: _cube(Tensor self) -> Tensor
    variants: [function]
    takes: floats
    expression: self * self * self
    derivatives:
      self: addcmul(-0.0, grad, square(self), 3)

  - schema: square(Tensor self) -> Tensor
    doc: The square.
    variants: [function, method, in_place, out]
    composite: "_square(self.dtype() == DType::Bool ? cast(self, DType::Int64) : self)"

  - schema: positive(Tensor(a) self) -> Tensor(a)
    doc: The tensor itself.
    check: RL_CHECK(self.dtype() != DType::Bool, "is not defined for bool tensors")
    composite: Tensor(self)

  - schema: conj(Tensor(a) self) -> Tensor(a)
    doc: The tensor itself, as no dtype is complex.
    aliases: [resolve_conj, resolve_neg]
    composite: Tensor(self)

  - schema: real(Tensor(a) self) -> Tensor(a)
    doc: The tensor itself, as no dtype is complex.
    variants: [function, property]
    composite: Tensor(self)

  - schema: neg(Tensor self) -> Tensor
    doc: The negation.
    aliases: [negative]
    takes: numbers
    expression: -self
    derivatives:
      self: -grad

  - schema: abs(Tensor self) -> Tensor
    doc: The absolute value.
    aliases: [absolute]
    takes: numbers
    expression: abs(self)
    derivatives:
      self: grad * sign(self)

  - schema: sign(Tensor self) -> Tensor
    doc: -1, 0 or 1.
    aliases: [sgn]
    expression: select(self > 0, T(1), select(self < 0, T(-1), T(0)))
    derivatives:
      self: zeros_like(grad)

  - schema: reciprocal(Tensor self) -> Tensor
    doc: "`1 / input`."
    takes: to_float
    autocast: cuda_float32
    expression: 1 / self
    derivatives:
      self: -grad * square(result)

  - schema: sqrt(Tensor self) -> Tensor
    doc: The square root.
    takes: to_float
    expression: sqrt(self)
    derivatives:
      self: grad / (2 * result)

  - schema: rsqrt(Tensor self) -> Tensor
    doc: "`1 / sqrt(input)`."
    takes: to_float
    autocast: cuda_float32
    expression: 1 / sqrt(self)
    derivatives:
      self: -0.5 * grad * pow(result, 3)

  - schema: addcmul(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
    doc: "`input + value * tensor1 * tensor2`."
    takes: numbers
    expression: fma(value * tensor1, tensor2, self)
    derivatives:
      self: grad
      tensor1: grad * scaled(tensor2, value)
      tensor2: grad * scaled(tensor1, value)

  - schema: addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor
    doc: "`input + value * tensor1 / tensor2`."
    takes: floats
    expression: self + value * tensor1 / tensor2
    derivatives:
      self: grad
      tensor1: scaled(grad, value) / tensor2
      tensor2: -scaled(grad, value) * (tensor1 / tensor2 / tensor2)

  - schema: lerp(Tensor self, Tensor end, Tensor weight) -> Tensor
    doc: "`input + weight * (end - input)`, exact at both ends."
    takes: floats
    expression: select(abs(weight) < 0.5, fma(weight, end - self, self), fma(weight - 1, end - self, end))
    derivatives:
      self: grad * (1 - weight)
      end: grad * weight
      weight: grad * (end - self)

  - schema: copysign(Tensor self, Tensor other) -> Tensor
    doc: The input's magnitude with the sign of `other`.
    takes: to_float
    takes_numbers: after_first
    expression: copysign(self, other)
    derivatives:
      self: grad * sign(self) * sign(result)
      other: zeros_like(grad)

  - schema: hypot(Tensor self, Tensor other) -> Tensor
    doc: "`sqrt(input ** 2 + other ** 2)`, with no overflow on the way."
    takes: floats
    takes_numbers: false
    expression: hypot(self, other)
    derivatives:
      self: grad * (self / result)
      other: grad * (other / result)

  - schema: gcd(Tensor self, Tensor other) -> Tensor
    doc: The greatest common divisor.
    takes: integers
    takes_numbers: false
    expression: greatest_common_divisor(self, other)

  - schema: lcm(Tensor self, Tensor other) -> Tensor
    doc: The least common multiple.
    takes: integers
    takes_numbers: false
    expression: "self == 0 ? 0 : abs(trunc_divide(self, greatest_common_divisor(self, other)) * other)"

  - schema: result_type(Tensor tensor, Tensor other) -> ScalarType
    doc: The dtype of an arithmetic operation on the two.
    variants: [function]
    takes_numbers: true
    composite: promoted_type({&tensor, &other})
