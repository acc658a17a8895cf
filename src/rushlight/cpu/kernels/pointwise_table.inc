// Defines `kTable`, from the `evaluate<Expression>` of the namespace around it.

template <class Expression>
constexpr PointwiseKernel kernel_of() {
  if constexpr (Expression::kTakesFloats) return evaluate<Expression>;
  return nullptr;
}

template <class... Expression>
constexpr PointwiseKernel kKernels[sizeof...(Expression)] = {kernel_of<Expression>()...};

constexpr PointwiseKernels kTable{kKernels<RL_POINTWISE_EXPRESSIONS>};
