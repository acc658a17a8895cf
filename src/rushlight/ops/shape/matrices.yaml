includes: [rushlight/ops/shape/matrices.h]

operators:
  - schema: tril(Tensor self, int diagonal=0) -> Tensor
    doc: Matrices with zeros above a diagonal.
    variants: [function, method, in_place, out]
    kernel: triangle(self, diagonal, false)
    cuda: same
    derivatives:
      self: tril(grad, diagonal)

  - schema: triu(Tensor self, int diagonal=0) -> Tensor
    doc: Matrices with zeros below a diagonal.
    variants: [function, method, in_place, out]
    kernel: triangle(self, diagonal, true)
    cuda: same
    derivatives:
      self: triu(grad, diagonal)

  - schema: tril_indices(int row, int col, int offset=0, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The rows and the columns of the elements that `tril` keeps.
    composite: triangle_indices(row, col, offset, false, dtype, device)

  - schema: triu_indices(int row, int col, int offset=0, *, ScalarType? dtype=None, Device? device=None) -> Tensor
    doc: The rows and the columns of the elements that `triu` keeps.
    composite: triangle_indices(row, col, offset, true, dtype, device)

  - schema: diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1) -> Tensor
    doc: Square matrices with the input's last dimension on a diagonal, and zeros elsewhere.
    composite: diag_embed_composite

  - schema: diag(Tensor self, int diagonal=0) -> Tensor
    doc: The matrix with a vector on a diagonal, or a copy of a matrix's diagonal.
    variants: [function, method, out]
    composite: diag_composite

  - schema: diagflat(Tensor self, int offset=0) -> Tensor
    doc: The matrix with all the elements on a diagonal.
    composite: diag_embed(flatten(self), offset)

  - schema: trace(Tensor self) -> Tensor
    doc: The sum of a matrix's diagonal.
    check: check_rank(self, "input", 2)
    composite: trace_composite

  - schema: _block_diag(Tensor[] tensors) -> Tensor
    composite: block_diag_composite
