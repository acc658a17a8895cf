#include "rushlight/cpu/kernels/pointwise.h"

#include <utility>

#include "rushlight/cpu/kernels/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "rushlight/cpu/kernels/pointwise.cpp"
#include <hwy/foreach_target.h>

#include "rushlight/cpu/kernels/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rushlight::cpu::HWY_NAMESPACE {
namespace {

#include "rushlight/cpu/pointwise_expressions.inc"

HWY_INLINE void store_result(Floats result, char* row, int64_t column, int64_t count) {
  store(result.v, reinterpret_cast<float*>(row) + column, count);
}

HWY_INLINE void store_result(Flags result, char* row, int64_t column, int64_t count) {
  uint8_t* target = reinterpret_cast<uint8_t*>(row) + column;
  if (count == kLanes<float>) return store_bytes(result, target);
  uint8_t lanes[kLanes<float>];
  store_bytes(result, lanes);
  for (int64_t i = 0; i < count; ++i) target[i] = lanes[i];
}

template <class Expression, size_t... kInput>
HWY_INLINE void evaluate_rows(const PointwiseBlock& block, std::index_sequence<kInput...>) {
  const uint32_t uniform = sizeof...(kInput) > 1 ? block.uniform : 0;
  for (int64_t row = 0; row < block.rows; ++row) {
    char* result = block.data[0] + row * block.row_stride[0];
    const float* inputs[] = {reinterpret_cast<const float*>(block.data[kInput + 1] +
                                                            row * block.row_stride[kInput + 1])...};
    const Vec<float> firsts[] = {splat(*inputs[kInput])...};
    for_each_vector<float>(block.columns, [&](int64_t column, int64_t count) {
      store_result(Expression::template real<Floats>(
                       ((uniform & 2U << kInput) != 0 ? firsts[kInput]
                                                      : load(inputs[kInput] + column, count))...),
                   result, column, count);
    });
  }
}

template <class Expression>
void evaluate(const PointwiseBlock& block) {
  evaluate_rows<Expression>(block, std::make_index_sequence<Expression::kArity>());
}

#include "rushlight/cpu/kernels/pointwise_table.inc"
RL_KERNEL_TABLE(kTable)

}  // namespace
}  // namespace rushlight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rushlight::cpu {
RL_EXPORT_KERNELS(PointwiseKernels, pointwise_kernels)
}
#endif
