operators:
  - schema: eq(Tensor self, Tensor other) -> Tensor
    doc: Where the input equals `other`.
    takes_numbers: after_first
    condition: self == other

  - schema: ne(Tensor self, Tensor other) -> Tensor
    doc: Where the input differs from `other`.
    takes_numbers: after_first
    aliases: [not_equal]
    condition: self != other

  - schema: lt(Tensor self, Tensor other) -> Tensor
    doc: Where the input is less than `other`.
    takes_numbers: after_first
    aliases: [less]
    condition: self < other

  - schema: le(Tensor self, Tensor other) -> Tensor
    doc: Where the input is at most `other`.
    takes_numbers: after_first
    aliases: [less_equal]
    condition: self <= other

  - schema: gt(Tensor self, Tensor other) -> Tensor
    doc: Where the input is greater than `other`.
    takes_numbers: after_first
    aliases: [greater]
    condition: self > other

  - schema: ge(Tensor self, Tensor other) -> Tensor
    doc: Where the input is at least `other`.
    takes_numbers: after_first
    aliases: [greater_equal]
    condition: self >= other

  - schema: logical_and(Tensor self, Tensor other) -> Tensor
    doc: Where both are nonzero.
    takes_numbers: false
    condition: self != 0 && other != 0

  - schema: logical_or(Tensor self, Tensor other) -> Tensor
    doc: Where either is nonzero.
    takes_numbers: false
    condition: self != 0 || other != 0

  - schema: logical_xor(Tensor self, Tensor other) -> Tensor
    doc: Where exactly one is nonzero.
    takes_numbers: false
    condition: (self != 0) != (other != 0)

  - schema: logical_not(Tensor self) -> Tensor
    doc: Where the input is zero.
    condition: self == 0

  - schema: isnan(Tensor self) -> Tensor
    doc: Where the input is NaN.
    variants: [function, method]
    condition: isnan(self)

  # Where the input is what a maximum or a minimum chose.
  - schema: _is_extremum(Tensor self, Tensor extremum) -> Tensor
    variants: [function]
    condition: self == extremum || isnan(self)

  - schema: isinf(Tensor self) -> Tensor
    doc: Where the input is infinite.
    variants: [function, method]
    condition: abs(self) == kInfinity

  - schema: isfinite(Tensor self) -> Tensor
    doc: Where the input is neither infinite nor NaN.
    variants: [function, method]
    condition: abs(self) < kInfinity

  - schema: isposinf(Tensor self) -> Tensor
    doc: Where the input is positive infinity.
    variants: [function, method, out]
    composite: eq(self, __builtin_inf())

  - schema: isneginf(Tensor self) -> Tensor
    doc: Where the input is negative infinity.
    variants: [function, method, out]
    composite: eq(self, -__builtin_inf())

  - schema: isreal(Tensor self) -> Tensor
    doc: True everywhere, as there are no complex dtypes.
    composite: ones_like(self, DType::Bool)

  - schema: signbit(Tensor self) -> Tensor
    doc: Where the sign bit is set, as it is in -0.0.
    variants: [function, method, out]
    condition: sign_bit(self)

  - schema: _is_close(Tensor self, Tensor other, float rtol, float atol) -> Tensor
    variants: [function]
    takes: floats
    condition: self == other || (abs(self - other) < kInfinity && abs(self - other) <= atol + rtol * abs(other))

  - schema: isclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False) -> Tensor
    doc: Where `|input - other| <= atol + rtol * |other|`.
    composite: isclose_composite

  - schema: bitwise_and(Tensor self, Tensor other) -> Tensor
    doc: The bitwise and.
    takes_numbers: not_all
    takes: integers
    expression: self & other

  - schema: bitwise_or(Tensor self, Tensor other) -> Tensor
    doc: The bitwise or.
    takes_numbers: not_all
    takes: integers
    expression: self | other

  - schema: bitwise_xor(Tensor self, Tensor other) -> Tensor
    doc: The bitwise exclusive or.
    takes_numbers: not_all
    takes: integers
    expression: self ^ other

  - schema: bitwise_not(Tensor self) -> Tensor
    doc: Every bit flipped.
    variants: [function, method, in_place, out]
    composite: "self.dtype() == DType::Bool ? logical_not(self) : bitwise_xor(self, self.dtype() == DType::UInt8 ? 255 : -1)"

  - schema: bitwise_left_shift(Tensor self, Tensor other) -> Tensor
    doc: The bits moved left.
    takes_numbers: not_all
    takes: integers
    expression: "static_cast<uint64_t>(other) < 64 ? int64_t{self} << other : 0"

  - schema: bitwise_right_shift(Tensor self, Tensor other) -> Tensor
    doc: The bits moved right, keeping the sign.
    takes_numbers: not_all
    takes: integers
    expression: "int64_t{self} >> (static_cast<uint64_t>(other) < 64 ? other : 63)"

  - schema: where(Tensor condition, Tensor self, Tensor other) -> Tensor
    doc: The input where `condition` holds, and `other` elsewhere.
    variants: [function, out]
    check: check_dtype(condition, "condition", DType::Bool)
    expression: select(condition != 0, self, other)
    derivatives:
      condition: none
      self: where(condition, grad, 0)
      other: where(condition, 0, grad)

  - schema: where.indices(Tensor condition) -> Tensor[]
    variants: [function]
    composite: "unbind(_nonzero(condition.dim() > 0 ? condition : unsqueeze(condition, 0)), 1)"

  - schema: masked_fill(Tensor self, Tensor mask, Tensor value) -> Tensor
    doc: "`value` where `mask` holds, and the input elsewhere."
    variants: [function, method, in_place]
    takes_numbers: true
    composite: masked_fill_composite

  - schema: maximum(Tensor self, Tensor other) -> Tensor
    doc: The larger of each pair; NaN wins.
    takes_numbers: false
    variants: [function, method, out]
    expression: maximum(self, other)
    derivatives:
      self: where(lt(self, other), 0, where(eq(self, other), grad / 2, grad))
      other: where(gt(self, other), 0, where(eq(self, other), grad / 2, grad))

  - schema: minimum(Tensor self, Tensor other) -> Tensor
    doc: The smaller of each pair; NaN wins.
    takes_numbers: false
    variants: [function, method, out]
    expression: minimum(self, other)
    derivatives:
      self: where(gt(self, other), 0, where(eq(self, other), grad / 2, grad))
      other: where(lt(self, other), 0, where(eq(self, other), grad / 2, grad))

  - schema: fmax(Tensor self, Tensor other) -> Tensor
    doc: The larger of each pair; NaN loses.
    variants: [function, method, out]
    takes_numbers: false
    expression: select(self >= other || isnan(other), self, other)
    derivatives:
      self: where(logical_or(ge(self, other), isnan(other)), grad, 0)
      other: where(logical_or(ge(self, other), isnan(other)), 0, grad)

  - schema: fmin(Tensor self, Tensor other) -> Tensor
    doc: The smaller of each pair; NaN loses.
    variants: [function, method, out]
    takes_numbers: false
    expression: select(self <= other || isnan(other), self, other)
    derivatives:
      self: where(logical_or(le(self, other), isnan(other)), grad, 0)
      other: where(logical_or(le(self, other), isnan(other)), 0, grad)

  - schema: heaviside(Tensor self, Tensor values) -> Tensor
    doc: 1 above zero, `values` at zero, and 0 elsewhere.
    takes_numbers: false
    check: check_same_dtype(values, "values", self, "input")
    expression: select(self == 0, values, select(self > 0, T(1), T(0)))
    derivatives:
      self: unsupported
      values: unsupported

  - schema: clamp_min(Tensor self, Tensor min) -> Tensor
    doc: The input, raised to at least `min`.
    takes_numbers: after_first
    expression: maximum(self, min)
    derivatives:
      self: where(ge(self, min), grad, 0)
      min: where(lt(self, min), grad, 0)

  - schema: clamp_max(Tensor self, Tensor max) -> Tensor
    doc: The input, lowered to at most `max`.
    takes_numbers: after_first
    expression: minimum(self, max)
    derivatives:
      self: where(le(self, max), grad, 0)
      max: where(gt(self, max), grad, 0)

  - schema: _clamp(Tensor self, Tensor min, Tensor max) -> Tensor
    variants: [function]
    expression: minimum(maximum(self, min), max)
    derivatives:
      self: where(logical_and(ge(self, min), le(self, max)), grad, 0)
      min: where(logical_and(lt(self, min), lt(min, max)), grad, 0)
      max: where(logical_or(gt(self, max), lt(max, min)), grad, 0)

  - schema: clamp(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor
    doc: The input, kept between `min` and `max`.
    aliases: [clip]
    variants: [function, method, in_place, out]
    takes_numbers: true
    composite: clamp_composite

  - schema: nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor
    doc: Replaces NaN and the infinities; by default with zero and the dtype's extremes.
    variants: [function, method, in_place, out]
    composite: nan_to_num_composite

  - schema: _replace_nonfinite(Tensor self, float nan, float posinf, float neginf) -> Tensor
    takes: floats
    expression: select(isnan(self), nan, select(self == kInfinity, posinf, select(self == -kInfinity, neginf, self)))
    derivatives:
      self: where(eq(self, result), grad, 0)
