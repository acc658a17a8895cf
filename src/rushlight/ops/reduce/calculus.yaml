# Differences and integrals of sampled functions.

includes: [rushlight/ops/reduce/calculus.h]

operators:
  - schema: diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) -> Tensor
    doc: The differences of neighbours along a dimension, taken `n` times.
    variants: [function, method, out]
    composite: diff_composite

  - schema: gradient(Tensor self, *, Scalar? spacing=None, int[1]? dim=None, int edge_order=1) -> Tensor[]
    doc: The slopes along some dimensions, or all, from one step, a step for each, or coordinates for each.
    variants: [function]
    composite: "slopes(self, std::vector<Tensor>(dim ? dim->size() : self.dim(), Tensor::number(spacing.value_or(1))), dim, edge_order)"

  - schema: gradient.coordinates(Tensor self, *, Tensor[] spacing, int[1]? dim=None, int edge_order=1) -> Tensor[]
    variants: [function]
    composite: slopes

  - schema: gradient.steps(Tensor self, *, float[] spacing, int[1]? dim=None, int edge_order=1) -> Tensor[]
    variants: [function]
    composite: slopes_by_steps

  - schema: trapezoid(Tensor y, Tensor x, *, int dim=-1) -> Tensor
    doc: The integral along a dimension by the trapezoid rule, over points `x` or at a step `dx`.
    aliases: [trapz]
    composite: sum(doubled_areas(y, x, dim), IntArray{wrap_dim(dim, y.dim())}) / 2

  - schema: trapezoid.dx(Tensor y, *, Scalar dx=1, int dim=-1) -> Tensor
    aliases: [trapz]
    composite: even_trapezoid

  - schema: cumulative_trapezoid(Tensor y, Tensor x, *, int dim=-1) -> Tensor
    doc: As `trapezoid`, up to each point after the first.
    composite: cumsum(doubled_areas(y, x, dim), wrap_dim(dim, y.dim())) / 2

  - schema: cumulative_trapezoid.dx(Tensor y, *, Scalar dx=1, int dim=-1) -> Tensor
    composite: cumsum(doubled_areas(y, {}, dim), dim) * (dx.to<double>() / 2)
