includes: [rushlight/ops/linalg/matmul.h]

operators:
  # `a @ b + bias` for matrices, or equal batches of them. The bias has one value for each column.
  - schema: _gemm(Tensor a, Tensor b, Tensor? bias=None) -> Tensor
    kernel: gemm_kernel
    cuda: same
    derivatives:
      a: _gemm(grad, mT(b))
      b: right_factor_gradient(grad, a, b.stride(-1) != 1)
      bias: grad

  - schema: mm(Tensor self, Tensor mat2) -> Tensor
    doc: The product of two matrices.
    variants: [function, method, out]
    check: check_rank(self, "input", 2), check_rank(mat2, "mat2", 2)
    autocast: lower
    composite: _gemm(self, mat2)

  - schema: bmm(Tensor self, Tensor mat2) -> Tensor
    doc: The products of two equal batches of matrices.
    variants: [function, method, out]
    check: check_rank(self, "input", 3), check_rank(mat2, "mat2", 3)
    autocast: lower
    composite: _gemm(self, mat2)

  - schema: mv(Tensor self, Tensor vec) -> Tensor
    doc: The product of a matrix and a vector.
    variants: [function, method, out]
    check: check_rank(self, "input", 2), check_rank(vec, "vec", 1)
    autocast: lower
    composite: matmul(self, vec)

  - schema: dot(Tensor self, Tensor tensor) -> Tensor
    doc: The inner product of two vectors.
    variants: [function, method, out]
    check: check_rank(self, "input", 1), check_rank(tensor, "tensor", 1)
    autocast: widest
    kernel: dot_kernel
    cuda: same
    derivatives:
      self: grad * tensor
      tensor: grad * self

  - schema: outer(Tensor self, Tensor vec2) -> Tensor
    doc: The outer product of two vectors.
    aliases: [ger]
    variants: [function, method, out]
    check: check_rank(self, "input", 1), check_rank(vec2, "vec2", 1)
    composite: unsqueeze(self, 1) * vec2

  - schema: matmul(Tensor self, Tensor other) -> Tensor
    doc: The matrix product, with NumPy's rules for vectors and batches.
    variants: [function, method, out]
    autocast: lower
    composite: matmul_composite

  - schema: addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: "`beta * input + alpha * (mat1 @ mat2)`."
    variants: [function, method, in_place, out]
    autocast: lower
    composite: add_product(self, mm(mat1, mat2), beta, alpha)

  - schema: baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
    doc: "`beta * input + alpha * (batch1 @ batch2)`."
    variants: [function, method, in_place, out]
    autocast: lower
    composite: add_product(self, bmm(batch1, batch2), beta, alpha)

  - schema: linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor
    doc: "`input @ weight.T + bias`."
    variants: [function, out]
    autocast: lower
    composite: linear_composite

  # The usual case of `linear`, as one node: a matrix weight, and a bias for each output.
  - schema: _linear(Tensor input, Tensor weight, Tensor? bias) -> Tensor
    kernel: linear_kernel
    cuda: same
    derivatives:
      input: matmul(grad, weight)
      weight: _gemm(t(as_rows(grad)), as_rows(input))
      bias: grad
