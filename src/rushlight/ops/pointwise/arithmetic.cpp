#include "rushlight/ops/pointwise/arithmetic.h"

#include <cfloat>

#include "rushlight/core/grad_mode.h"
#include "rushlight/cpu/channel_norm.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/direct.h"
#include "rushlight/ops/fusion/deferred.h"
#include "rushlight/ops/fusion/images.h"
#include "rushlight/ops/pointwise/compare.ops.h"

namespace rushlight {

Tensor div_composite(const Tensor& self, const Tensor& other,
                     std::optional<std::string_view> rounding_mode) {
  if (!rounding_mode) return true_divide(self, other);
  if (rounding_mode == "trunc") return _trunc_divide(self, other);
  RL_CHECK(rounding_mode == "floor",
           "'rounding_mode' must be None, 'trunc' or 'floor', but is '{}'", *rounding_mode);
  return floor_divide(self, other);
}

Tensor pow_composite(const Tensor& self, const Tensor& exponent) {
  if (!exponent.impl().is_number) return _pow(self, exponent);
  const Scalar power = exponent.item();
  RL_CHECK(self.is_floating() || power.is_floating() || power.to<int64_t>() >= 0,
           "integers to negative integer powers are not allowed");
  if (self.is_floating()) {
    if (power.equals(1)) return clone(self);
    if (power.equals(2)) return square(self);
    if (power.equals(3)) return _cube(self);
    if (power.equals(0.5)) return sqrt(self);
    if (power.equals(-0.5)) return rsqrt(self);
    if (power.equals(-1)) return reciprocal(self);
    if (power.equals(-2)) return reciprocal(square(self));
  }
  return _pow(self, exponent);
}

Tensor factor_gradient(const Tensor& grad, const Tensor& other, IntArray sizes) {
  // The passes over smaller images stay in the cache.
  constexpr int64_t kLeastElements = 1 << 14;
  const auto is_plain = [](const Tensor& t) { return t.dtype() == DType::Float32 && !t.is_cuda(); };
  if (grad.numel() < kLeastElements || grad.dim() < 3 || grad_enabled || !is_plain(grad) ||
      !is_plain(other) || grad.sizes() != other.sizes() || !is_channel_factor(sizes, grad.sizes()))
    return grad * other;
  const ImageShape shape = ImageShape::of(grad.sizes());
  if (std::min(shape.pixels, shape.channels) < 16) return grad * other;  // Less than a vector.

  const Tensor a = unhide(grad), b = unhide(other);
  const bool is_planar = a.is_contiguous() && b.is_contiguous();
  const Images::Accept accept = is_planar ? Images::kEitherLayout : Images::kChannelsLast;
  const Images first(a, accept), second(b, accept);
  const int64_t samples = product(sizes) / shape.channels;
  Tensor sums = Tensor::allocate(sizes, DType::Float32);
  cpu::channel_products(
      {samples, shape.batch / samples * shape.pixels, shape.channels, shape.channels},
      first.input<float>().data, second.input<float>().data, Writer(sums).data<float>(),
      is_planar ? shape.pixels : 1);
  return sums;
}

Tensor pow_base_gradient(const Tensor& grad, const Tensor& base, const Tensor& exponent) {
  if (!exponent.impl().is_number)
    return where(eq(exponent, 0), 0, grad * exponent * pow(base, exponent - 1.0));
  const auto power = exponent.item().to<double>();
  return power == 0 ? zeros_like(grad) : grad * (power * pow(base, power - 1));
}

Tensor clamp_composite(const Tensor& self, const Tensor& min, const Tensor& max) {
  RL_CHECK(min.defined() || max.defined(), "at least one of 'min' and 'max' must be given");
  if (min.defined() && max.defined()) return _clamp(self, min, max);
  return min.defined() ? clamp_min(self, min) : clamp_max(self, max);
}

Tensor isclose_composite(const Tensor& self, const Tensor& other, double rtol, double atol,
                         bool equal_nan) {
  check_same_dtype(self, "input", other, "other");
  RL_CHECK(rtol >= 0 && atol >= 0, "'rtol' ({}) and 'atol' ({}) must not be negative", rtol, atol);
  const DType real = self.is_floating() ? self.dtype() : DType::Float64;
  const Tensor close = _is_close(cast(self, real), cast(other, real), rtol, atol);
  return equal_nan ? logical_or(close, logical_and(isnan(self), isnan(other))) : close;
}

Tensor masked_fill_composite(const Tensor& self, const Tensor& mask, const Tensor& value) {
  check_dtype(mask, "mask", DType::Bool);
  check_rank(value, "value", 0);
  if (!value.is_cuda()) value.item().check_fits(self.dtype());
  return where(mask, cast(value, self.dtype()), self);
}

Tensor nan_to_num_composite(const Tensor& self, std::optional<double> nan,
                            std::optional<double> posinf, std::optional<double> neginf) {
  if (!self.is_floating()) return clone(self);
  const double largest = self.dtype() == DType::Float16    ? 65504
                         : self.dtype() == DType::BFloat16 ? 0x1.fep127
                         : self.dtype() == DType::Float32  ? FLT_MAX
                                                           : DBL_MAX;
  return _replace_nonfinite(self, nan.value_or(0), posinf.value_or(largest),
                            neginf.value_or(-largest));
}

Tensor add_unscaled(const Tensor& a, const Tensor& b) {
  // Vectors of bytes have no multiplication.
  if (a.dtype() == DType::UInt8 && b.dtype() == DType::UInt8 && may_run_directly(a))
    return _direct_add(a, b);
  return add_transformed(a, b);
}

}  // namespace rushlight
