// To keep the library small, each expression has only a loop over whole vectors. One function takes
// them all through rows, uniform inputs and the partial vector at the end of a row.

#include "rushlight/cpu/kernels/pointwise.h"

#include <utility>

#include "rushlight/cpu/kernels/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "rushlight/cpu/kernels/pointwise_float64.cpp"
#include <hwy/foreach_target.h>

#include "rushlight/cpu/kernels/doubles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rushlight::cpu::HWY_NAMESPACE::float64 {
namespace {

#include "rushlight/cpu/pointwise_expressions.inc"

constexpr int64_t kWidth = kLanes<double>;

/// An input. Its step is one vector, or zero if it is uniform.
struct Stream {
  const double* next;
  int64_t step;
};

using VectorLoop = void (*)(const Stream* inputs, uint8_t* result, int64_t vectors);

template <class Expression, size_t... kInput>
void evaluate_vectors(const Stream* given, uint8_t* result, int64_t vectors) {
  Stream inputs[] = {given[kInput]...};
  do {
    const auto value = Expression::template real<Floats>(load(inputs[kInput].next)...);
    ((inputs[kInput].next += inputs[kInput].step), ...);
    if constexpr (Expression::kGivesBool) {
      store_bytes(value, result);
      result += kWidth;
    } else {
      store(value.v, reinterpret_cast<double*>(result));
      result += kWidth * sizeof(double);
    }
  } while (--vectors > 0);
}

HWY_NOINLINE void evaluate_rows(const PointwiseBlock& block, VectorLoop loop, int arity,
                                bool gives_bool) {
  const int64_t rest = block.columns % kWidth, whole = block.columns - rest;
  HWY_ALIGN double buffers[PointwiseBlock::kMaxOperands][kWidth];
  Stream inputs[PointwiseBlock::kMaxOperands];
  for (int64_t row = 0; row < block.rows; ++row) {
    for (int i = 1; i <= arity; ++i) {
      inputs[i] = {reinterpret_cast<const double*>(block.data[i] + row * block.row_stride[i]),
                   kWidth};
      if ((block.uniform >> i & 1) == 0) continue;
      store(splat(*inputs[i].next), buffers[i]);
      inputs[i] = {buffers[i], 0};
    }
    auto* result = reinterpret_cast<uint8_t*>(block.data[0] + row * block.row_stride[0]);
    if (whole > 0) loop(inputs + 1, result, whole / kWidth);
    if (rest == 0) continue;
    for (int i = 1; i <= arity; ++i) {
      if (inputs[i].step != 0) store(load(inputs[i].next + whole, rest), buffers[i]);
      inputs[i].next = buffers[i];
    }
    loop(inputs + 1, reinterpret_cast<uint8_t*>(buffers[0]), 1);
    if (gives_bool) {
      __builtin_memcpy(result + whole, buffers[0], rest);
    } else {
      store(load(buffers[0]), reinterpret_cast<double*>(result) + whole, rest);
    }
  }
}

template <class Expression, size_t... kInput>
constexpr VectorLoop loop_of(std::index_sequence<kInput...> /*inputs*/) {
  return evaluate_vectors<Expression, kInput...>;
}

template <class Expression>
void evaluate(const PointwiseBlock& block) {
  evaluate_rows(block, loop_of<Expression>(std::make_index_sequence<Expression::kArity>()),
                Expression::kArity, Expression::kGivesBool);
}

#include "rushlight/cpu/kernels/pointwise_table.inc"

}  // namespace
}  // namespace rushlight::cpu::HWY_NAMESPACE::float64

namespace rushlight::cpu::HWY_NAMESPACE {
namespace {
RL_KERNEL_TABLE(float64::kTable)
}  // namespace
}  // namespace rushlight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rushlight::cpu {
RL_EXPORT_KERNELS(PointwiseKernels, float64_pointwise_kernels)
}
#endif
