#include "rushlight/ops/pointwise/evaluate.h"

#include <utility>

#include "rushlight/cpu/pointwise.h"
#include "rushlight/cpu/strided_loop.h"
#include "rushlight/cuda/map.h"
#include "rushlight/ops/create/copy.ops.h"
#include "rushlight/ops/fusion/images.h"

namespace rushlight {
namespace {

using Takes = Pointwise::Takes;

/// Zero along a dimension that is broadcast.
int64_t broadcast_stride(const Tensor& input, IntArray sizes, int64_t dim) {
  const int64_t own = dim - (std::ssize(sizes) - input.dim());
  return own >= 0 && input.sizes()[own] == sizes[dim] ? input.strides()[own] : 0;
}

/// Positive if `inner` should lie further out than `outer`, negative if not, and zero if no input
/// says.
int misplacement(IntArray sizes, TensorPointers inputs, int64_t inner, int64_t outer) {
  for (const Tensor* input : inputs) {
    const int64_t a = broadcast_stride(*input, sizes, inner),
                  b = broadcast_stride(*input, sizes, outer);
    if (a == 0 || b == 0) continue;
    if (a != b) return a > b ? 1 : -1;
    if (sizes[inner] > sizes[outer]) return 1;
  }
  return 0;
}

/// One call, checked and ready to run.
class PointwiseCall {
 public:
  PointwiseCall(const Pointwise& op, Arguments arguments, Device device)
      : op_(op), device_(device) {
    for (const Value& argument : arguments) {
      const auto* tensor = argument.get_if<Tensor>();
      inputs_.emplace_back().tensor = tensor;
      if (!tensor) {
        inputs_.back().constant = argument.to<Scalar>();
        continue;
      }
      if (tensors_.empty()) {
        sizes_.append(tensor->sizes().begin(), tensor->sizes().end());
      } else if (sizes_ != tensor->sizes()) {
        sizes_ = broadcast_shapes(sizes_, tensor->sizes());
      }
      tensors_.push_back(tensor);
      any_pending_ |= tensor->is_pending() && !device.is_cuda();
    }
    choose_dtype();
  }

  bool any_pending() const { return any_pending_; }
  DType result_dtype() const { return op_.gives_bool ? DType::Bool : dtype_; }

  bool fits(const Tensor& target) const {
    return target.sizes() == sizes_ && target.dtype() == result_dtype() &&
           target.device() == device_;
  }

  /// Whether every input is read before the target's write can change it.
  bool may_write_to(const Tensor& target) const {
    return std::ranges::all_of(tensors_, [&](const Tensor* input) {
      return is_same_view(*input, target) || !may_overlap(*input, target);
    });
  }

  Tensor evaluate() {
    const Shape visible_strides = strides();
    const bool stays_hidden = any_pending_ && unhide_inputs() && result_dtype() == DType::Float32 &&
                              is_contiguous(sizes_, visible_strides);
    Tensor result = stays_hidden
                        ? allocate_images(sizes_, DType::Float32, ImageLayout::ChannelsLast)
                        : Tensor::allocate(sizes_, visible_strides, result_dtype(), device_);
    run(result, Writer::kFresh);
    if (!stays_hidden) return result;
    result = present(std::move(result), ImageLayout::Planar);
    result.impl().strides = visible_strides;  // They may differ where a size is 1.
    return result;
  }

  void run(const Tensor& result, Writer::Mode mode) {
    DType compute = compute_type(dtype_);
    if (device_.is_cuda()) {
      return cuda::map({op_.parameters, is_floating(compute) ? op_.real_code : op_.integer_code},
                       compute, result, inputs_);
    }
    if (compute == DType::Int64 && dtype_ != compute && needs_no_widening()) compute = dtype_;
    cpu::run_pointwise(cpu::pointwise_kernel(op_.expression, compute), compute,
                       op_.gives_bool ? DType::Bool : compute, result, mode, inputs_);
  }

 private:
  Shape strides() const {
    if (sizes_.size() > 1) checked_numel(sizes_);
    return result_strides(sizes_, tensors_);
  }

  void choose_dtype() {
    dtype_ = promoted_type(tensors_);
    if (op_.takes == Takes::ToFloat && !is_floating(dtype_)) dtype_ = default_dtype();
    RL_CHECK(op_.takes != Takes::Floats || is_floating(dtype_),
             "needs a floating-point dtype, but got {}", dtype_);
    RL_CHECK(op_.takes != Takes::Integers || !is_floating(dtype_),
             "needs an integer or bool dtype, but got {}", dtype_);
    RL_CHECK(op_.takes != Takes::Numbers || dtype_ != DType::Bool,
             "is not defined for bool tensors");
    if (dtype_ == DType::Float32 || dtype_ == DType::Float64) return;
    for (cpu::PointwiseInput& input : inputs_) {
      RL_CHECK(input.tensor || is_floating(dtype_) || !input.constant.is_floating(),
               "the number {} must be an integer, as the tensors are {}", input.constant, dtype_);
      // Kernels compute in a wider type, which must not make 0.1 differ from a float16 0.1.
      if (input.tensor && op_.gives_bool && is_floating(dtype_) && input.tensor->dtype() != dtype_)
        replace(input, _to_copy(*input.tensor, dtype_));
    }
  }

  /// Whether there is a kernel for the result's own narrow integers, and each input fits them.
  bool needs_no_widening() const {
    const auto fits = [&](const cpu::PointwiseInput& input) {
      if (input.tensor && promote_types(input.tensor->dtype(), dtype_) == dtype_) return true;
      // Only a single number can be of a wider type.
      const auto value = (input.tensor ? input.tensor->item() : input.constant).to<int64_t>();
      return dtype_ == DType::UInt8 ? std::in_range<uint8_t>(value) : std::in_range<int32_t>(value);
    };
    return cpu::pointwise_kernel(op_.expression, dtype_) && std::ranges::all_of(inputs_, fits);
  }

  /// True if the result is best kept channels-last.
  bool unhide_inputs() {
    bool channels_last = false;
    for (cpu::PointwiseInput& input : inputs_) {
      if (!input.tensor || !input.tensor->is_pending()) continue;
      replace(input, unhide(*input.tensor));
      channels_last |= favours_channels_last(*input.tensor, sizes_);
    }
    return channels_last;
  }

  void replace(cpu::PointwiseInput& input, Tensor tensor) {
    input.tensor = &(replacements_[&input - inputs_.data()] = std::move(tensor));
  }

  const Pointwise& op_;
  Device device_;
  SmallVector<cpu::PointwiseInput, cpu::kMaxOperands> inputs_;
  SmallVector<const Tensor*, cpu::kMaxOperands> tensors_;  // As the caller gave them.
  std::array<Tensor, cpu::kMaxOperands> replacements_;
  Shape sizes_;
  DType dtype_ = DType::Bool;
  bool any_pending_ = false;
};

}  // namespace

DType promoted_type(TensorPointers tensors) {
  const auto is_like_first = [&](const Tensor* tensor) {
    return tensor->dtype() == tensors[0]->dtype() && !tensor->impl().is_number;
  };
  if (!tensors.empty() && std::ranges::all_of(tensors, is_like_first)) return tensors[0]->dtype();

  std::array<std::optional<DType>, 3> tiers;  // Tensors with dimensions, 0-d tensors, numbers.
  for (const Tensor* tensor : tensors) {
    const bool is_number = tensor->impl().is_number;
    const DType dtype = is_number && tensor->is_floating() ? default_dtype() : tensor->dtype();
    std::optional<DType>& tier = tiers[is_number ? 2 : tensor->dim() == 0 ? 1 : 0];
    tier = tier ? promote_types(*tier, dtype) : dtype;
  }
  std::optional<DType> result;
  for (const std::optional<DType>& tier : tiers) {
    if (tier && (!result || category(*tier) > category(*result))) result = tier;
  }
  return result.value_or(default_dtype());
}

Shape result_strides(IntArray sizes, TensorPointers inputs) {
  const auto all = [&](const auto& holds) { return std::ranges::all_of(inputs, holds); };
  if (sizes.size() < 2) return contiguous_strides(sizes);
  if (all([&](const Tensor* input) { return input->sizes() == sizes; })) {
    if (all([](const Tensor* input) { return input->is_contiguous(); }))
      return contiguous_strides(sizes);
    if (all([](const Tensor* input) { return input->is_contiguous(MemoryFormat::ChannelsLast); }))
      return channels_last_strides(sizes);
    if (all([&](const Tensor* input) { return input->strides() == inputs[0]->strides(); }) &&
        inputs[0]->is_dense())
      return to_shape(inputs[0]->strides());
  }
  // An insertion sort that steps over dimensions whose order no input decides.
  Shape order;
  for (auto d = std::ssize(sizes) - 1; d >= 0; --d) order.push_back(d);
  for (size_t next = 1; next < order.size(); ++next) {
    for (size_t moving = next, other = next; other-- > 0;) {
      const int verdict = misplacement(sizes, inputs, order[other], order[moving]);
      if (verdict < 0) break;
      if (verdict > 0) std::swap(order[other], order[std::exchange(moving, other)]);
    }
  }
  return strides_in_order(sizes, order);
}

Tensor evaluate_pointwise(const Pointwise& op, Arguments arguments, Device device) {
  return PointwiseCall(op, arguments, device).evaluate();
}

void evaluate_pointwise_into(const Pointwise& op, Arguments arguments, Device device,
                             const Tensor& target, Resize resize) {
  PointwiseCall call(op, arguments, device);
  if (!call.fits(target) || call.any_pending() || !call.may_write_to(target))
    return store_result(target, call.evaluate(), resize);
  check_distinct_elements(target);
  call.run(target, Writer::kOverwrite);
}

}  // namespace rushlight
