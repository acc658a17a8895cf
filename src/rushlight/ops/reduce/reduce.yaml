includes: [rushlight/ops/reduce/reduce.h]

operators:
  - schema: sum(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The sum over some dimensions, or all. Floats are added in float64, and integers in int64.
    variants: [function, method, out]
    autocast: cuda_float32
    kernel: sum_kernel
    cuda: same
    derivatives:
      self: expand(unreduce(grad, self.dim(), dim, keepdim), self.sizes())

  - schema: sum_to_size(Tensor self, int[] size) -> Tensor
    doc: Undoes a broadcast by summing.
    variants: [method]
    composite: sum_to_size_composite

  - schema: mean(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The mean over some dimensions, or all.
    variants: [function, method, out]
    kernel: mean_kernel
    cuda: same
    derivatives:
      self: expand(unreduce(grad / reduced_count(self.sizes(), dim), self.dim(), dim, keepdim), self.sizes())

  - schema: nansum(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: As `sum`, leaving out NaN.
    variants: [function, method, out]
    kernel: nansum_kernel
    cuda: same
    derivatives:
      self: where(isnan(self), 0, unreduce(grad, self.dim(), dim, keepdim))

  - schema: _sum_of_squares(Tensor self, int[1]? dim, bool keepdim) -> Tensor
    kernel: sum_of_squares_kernel
    cuda: same
    derivatives:
      self: self * unreduce(2 * grad, self.dim(), dim, keepdim)

  - schema: nanmean(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: As `mean`, leaving out NaN.
    variants: [function, method, out]
    check: check_floating(self, "input")
    composite: nansum(self, dim, keepdim, dtype) / sum(eq(self, self), dim, keepdim)

  - schema: prod(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
    doc: The product over some dimensions, or all.
    variants: [function, method, out]
    autocast: float32
    kernel: prod_kernel
    cuda: same
    derivatives:
      self: prod_gradient(grad, self, dim, keepdim)

  - schema: amax(Tensor self, int[1]? dim=None, bool keepdim=False) -> Tensor
    doc: The maximum over some dimensions, or all. Ties share the gradient.
    variants: [function, method, out]
    kernel: amax_kernel
    cuda: same
    derivatives:
      self: extremum_gradient(grad, self, result, dim, keepdim)

  - schema: amin(Tensor self, int[1]? dim=None, bool keepdim=False) -> Tensor
    doc: The minimum over some dimensions, or all. Ties share the gradient.
    variants: [function, method, out]
    kernel: amin_kernel
    cuda: same
    derivatives:
      self: extremum_gradient(grad, self, result, dim, keepdim)

  - schema: aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)
    doc: "`amin` and `amax`, along a dimension or over all."
    variants: [function, method, exact_out]
    composite: aminmax_composite

  - schema: argmax(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
    doc: The index of the first maximum along a dimension, or in the flattened tensor.
    variants: [function, method, out]
    kernel: argmax_kernel
    cuda: same
    derivatives: none

  - schema: argmin(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
    doc: The index of the first minimum along a dimension, or in the flattened tensor.
    variants: [function, method, out]
    kernel: argmin_kernel
    cuda: same
    derivatives: none

  - schema: max(Tensor self) -> Tensor
    doc: The largest element; the larger of each pair; or the maxima along a dimension, with their indices.
    variants: [function, method, out]
    composite: amax(self)

  - schema: max.other(Tensor self, Tensor other) -> Tensor
    variants: [function, method, out]
    composite: maximum(self, other)

  - schema: max.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
    variants: [function, method, out]
    composite: values_and_indices(self, dim, argmax(self, dim, true), keepdim)

  - schema: min(Tensor self) -> Tensor
    doc: The smallest element; the smaller of each pair; or the minima along a dimension, with their indices.
    variants: [function, method, out]
    composite: amin(self)

  - schema: min.other(Tensor self, Tensor other) -> Tensor
    variants: [function, method, out]
    composite: minimum(self, other)

  - schema: min.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)
    variants: [function, method, out]
    composite: values_and_indices(self, dim, argmin(self, dim, true), keepdim)

  - schema: all(Tensor self, int[1]? dim=None, bool keepdim=False) -> Tensor
    doc: Whether every element is nonzero.
    variants: [function, method, out]
    kernel: all_kernel
    cuda: same
    derivatives: none

  - schema: any(Tensor self, int[1]? dim=None, bool keepdim=False) -> Tensor
    doc: Whether some element is nonzero.
    variants: [function, method, out]
    kernel: any_kernel
    cuda: same
    derivatives: none

  - schema: count_nonzero(Tensor self, int[1]? dim=None) -> Tensor
    doc: How many elements are nonzero.
    composite: sum(cast(self, DType::Bool), dim)

  - schema: equal(Tensor self, Tensor other) -> bool
    doc: Whether the two have the same shape and values.
    composite: equal_composite

  - schema: allclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False) -> bool
    doc: Whether `isclose` holds everywhere.
    composite: all(isclose(self, other, rtol, atol, equal_nan)).item().to<bool>()
