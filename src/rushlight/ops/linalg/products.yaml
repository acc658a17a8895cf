# Products and distances that are built from matmul.yaml.

includes: [rushlight/ops/linalg/distances.h, rushlight/ops/linalg/matmul.h]

operators:
  - schema: addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: "`beta * input + alpha * (mat @ vec)`."
    autocast: lower
    variants: [function, method, in_place, out]
    composite: add_product(self, mv(mat, vec), beta, alpha)

  - schema: addbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: "`beta * input + alpha * (batch1 @ batch2).sum(0)`."
    autocast: lower
    variants: [function, method, in_place, out]
    composite: addbmm_composite

  - schema: addr(Tensor self, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: "`beta * input + alpha * outer(vec1, vec2)`."
    autocast: lower
    variants: [function, method, in_place, out]
    composite: addr_composite

  - schema: vdot(Tensor self, Tensor other) -> Tensor
    doc: As `dot`, since no dtype is complex.
    variants: [function, method, out]
    composite: dot(self, other)

  - schema: inner(Tensor self, Tensor other) -> Tensor
    doc: The sums of products over the last dimensions.
    variants: [function, method, out]
    composite: "self.dim() == 0 || other.dim() == 0 ? self * other : _tensordot(self, other, {-1}, {-1})"

  - schema: kron(Tensor self, Tensor other) -> Tensor
    doc: The Kronecker product.
    variants: [function, method, out]
    composite: kron_composite

  - schema: cross(Tensor self, Tensor other, int? dim=None) -> Tensor
    doc: The cross products along a dimension of size 3, by default the first.
    variants: [function, method, out]
    composite: cross_composite

  - schema: _cross(Tensor self, Tensor other, int dim) -> Tensor
    variants: [function]
    kernel: cross_kernel
    cuda: same
    derivatives:
      self: _cross(other, grad, dim)
      other: _cross(grad, self, dim)

  - schema: cdist(Tensor x1, Tensor x2, float p=2, str compute_mode="use_mm_for_euclid_dist_if_necessary") -> Tensor
    doc: The p-norm distance from each row of `x1` to each row of `x2`.
    autocast: float32
    composite: cdist_composite

  # As `cdist` for equal batches of float32, or with no `x2` as `pdist`.
  - schema: _distances(Tensor x1, Tensor? x2, bool is_euclidean) -> Tensor
    kernel: distances_kernel
    cuda: same
    derivatives:
      x1, x2: distance_gradients(grad, x1, x2, result, is_euclidean, needed)

  # rushlight.functional gives these their public forms.

  - schema: _tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor
    variants: [function, out]
    composite: tensordot_composite

  - schema: _einsum(str equation, Tensor[] tensors) -> Tensor
    composite: einsum_composite
