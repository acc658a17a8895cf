// The pointwise kernels for integers and bool, which the compiler vectorises as it can.

#include <utility>

#include "rushlight/cpu/pointwise.h"
#include "rushlight/cpu/scalar_math.h"
#include "rushlight/cpu/wide_loops.h"

namespace rushlight::cpu {
namespace scalar {
namespace {

#include "rushlight/cpu/pointwise_expressions.inc"

/// A bool is computed as a byte, and any non-zero result is true. Every integer is computed as an
/// int64, which the compiler narrows wherever that gives the same result.
template <class Expression, class Element, size_t... kInput>
void evaluate_rows(const PointwiseBlock& block, std::index_sequence<kInput...>) {
  constexpr bool kIsBool = std::is_same_v<Element, bool>;
  using Stored = std::conditional_t<kIsBool, uint8_t, Element>;
  using T = std::conditional_t<kIsBool || (Expression::kGivesBool && sizeof(Element) < 8), Stored,
                               int64_t>;
  using Result = std::conditional_t<Expression::kGivesBool, bool, Element>;
  const int64_t columns = block.columns;
  for (int64_t row = 0; row < block.rows; ++row) {
    auto* result = reinterpret_cast<Result*>(block.data[0] + row * block.row_stride[0]);
    const Stored* const inputs[] = {reinterpret_cast<const Stored*>(
        block.data[kInput + 1] + row * block.row_stride[kInput + 1])...};
#pragma GCC ivdep
    for (int64_t i = 0; i < columns; ++i)
      result[i] = static_cast<Result>(Expression::template integer<T>(inputs[kInput][i]...));
  }
}

template <class Expression, class Element, bool kTaken>
constexpr PointwiseKernel kernel_of() {
  if constexpr (kTaken) {
    return [](const PointwiseBlock& block) {
      run_widely([&] {
        evaluate_rows<Expression, Element>(block, std::make_index_sequence<Expression::kArity>());
      });
    };
  }
  return nullptr;
}

struct Kernels {
  PointwiseKernel int64, boolean, int32, uint8;
};

template <class... Expression>
constexpr Kernels kKernels[sizeof...(Expression)] = {
    {kernel_of<Expression, int64_t, Expression::kTakesIntegers>(),
     kernel_of<Expression, bool, Expression::kTakesBools>(),
     kernel_of<Expression, int32_t, Expression::kTakesIntegers && !kInferenceOnly>(),
     kernel_of<Expression, uint8_t, Expression::kTakesIntegers && !kInferenceOnly>()}...};

constexpr const Kernels* kByExpression = kKernels<RL_POINTWISE_EXPRESSIONS>;

}  // namespace
}  // namespace scalar

PointwiseKernel pointwise_kernel(int expression, DType compute) {
  const scalar::Kernels& kernels = scalar::kByExpression[expression];
  switch (compute) {
    case DType::Float32:
      return pointwise_kernels().by_expression[expression];
    case DType::Float64:
      return float64_pointwise_kernels().by_expression[expression];
    case DType::Int64:
      return kernels.int64;
    case DType::Bool:
      return kernels.boolean;
    case DType::Int32:
      return kernels.int32;
    case DType::UInt8:
      return kernels.uint8;
    default:
      return nullptr;
  }
}

}  // namespace rushlight::cpu
