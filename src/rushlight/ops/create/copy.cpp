#include "rushlight/ops/create/copy.h"

#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/core/grad_mode.h"
#include "rushlight/cpu/copy.h"
#include "rushlight/cuda/copy.h"
#include "rushlight/cuda/memory.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/direct.h"
#include "rushlight/ops/fusion/images.h"
#include "rushlight/ops/pointwise/evaluate.h"

namespace rushlight {
namespace {

// Below this, copying is cheaper than a later copy on write.
constexpr size_t kLeastSharedBytes = 4096;

bool can_share(const Tensor& source, IntArray strides, DType dtype) {
  return (source.is_pending() || source.storage().bytes() >= kLeastSharedBytes) &&
         source.dtype() == dtype && source.covers_storage() &&
         same_strides(source.sizes(), source.strides(), strides);
}

}  // namespace

Shape strides_like(const Tensor& model, MemoryFormat format) {
  if (format != MemoryFormat::Preserve) return strides_for(model.sizes(), format);
  return model.is_dense() ? to_shape(model.strides()) : result_strides(model.sizes(), {&model});
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  // Two pinned storages may wrap the same foreign memory.
  const bool both_pinned = a.storage().is_pinned() && b.storage().is_pinned();
  if (!both_pinned && !a.shares_storage(b)) return false;
  const auto extent = [&](const Tensor& tensor) {
    const int64_t first = both_pinned ? reinterpret_cast<int64_t>(Reader(tensor).data())
                                      : tensor.offset() * tensor.element_size();
    return std::pair(
        first, first + checked_span(tensor.sizes(), tensor.strides()) * tensor.element_size());
  };
  return extent(a).first < extent(b).second && extent(b).first < extent(a).second;
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.shares_storage(b) && a.offset() == b.offset() && a.dtype() == b.dtype() &&
         a.sizes() == b.sizes() && a.strides() == b.strides();
}

void check_distinct_elements(const Tensor& target) {
  for (int64_t d = 0; !target.is_contiguous() && d < target.dim(); ++d) {
    RL_CHECK(target.strides()[d] != 0 || target.sizes()[d] == 1,
             "more than one element of the written-to tensor refers to a single memory location "
             "(sizes {}, strides {}); clone() it first",
             target.sizes(), target.strides());
  }
}

void copy_elements(const Tensor& target, const Tensor& source, bool non_blocking) {
  if (target.is_cuda() || source.is_cuda()) return cuda::copy(target, source, non_blocking);
  cpu::copy(target, source);
}

void assign(const Tensor& target, const Tensor& source, bool non_blocking) {
  check_distinct_elements(target);
  if (is_same_view(target, source)) return;
  if (source.sizes() == target.sizes() && can_share(source, target.strides(), target.dtype()) &&
      target.covers_storage() && target.storage().try_assign(source.storage())) {
    return;
  }
  Tensor values = unhide(source);
  if (may_overlap(target, values)) {
    const Tensor apart = allocate_like(values, values.dtype());
    copy_elements(apart, values);
    values = apart;
  }
  copy_elements(target, values, non_blocking);
}

void fit_output(const Tensor& target, const Tensor& result, Resize resize) {
  RL_CHECK(can_cast(result.dtype(), target.dtype()),
           "result type {} can't be cast to the desired output type {}", result.dtype(),
           target.dtype());
  RL_CHECK(
      target.device() == result.device(),
      "Expected all tensors to be on the same device, but the output is on {} and the result on {}",
      target.device(), result.device());
  if (target.sizes() == result.sizes()) return;
  check_distinct_elements(target);
  RL_CHECK(resize == Resize::IfNeeded, "the output's shape {} doesn't match the result's shape {}",
           target.sizes(), result.sizes());
  const Shape strides =
      result.is_dense() ? to_shape(result.strides()) : contiguous_strides(result.sizes());
  const bool has_room = static_cast<size_t>((target.offset() + result.numel()) *
                                            target.element_size()) <= target.storage().bytes();
  target.set_data(has_room
                      ? target.alias(result.sizes(), strides, target.offset())
                      : Tensor::allocate(result.sizes(), strides, target.dtype(), target.device()));
}

Tensor allocate_like(const Tensor& model, DType dtype, MemoryFormat format,
                     std::optional<Device> device) {
  return Tensor::allocate(model.sizes(), strides_like(model, format), dtype,
                          device.value_or(model.device()));
}

Tensor page_locked(const Tensor& tensor) {
  RL_CHECK(!tensor.is_cuda(), "only a CPU tensor can be pinned, but this one is on {}",
           tensor.device());
  if (cuda::device_count() == 0 || cuda::is_page_locked(tensor)) return tensor;
  return copy_(cuda::allocate_page_locked(
                   tensor.sizes(), strides_like(tensor, MemoryFormat::Preserve), tensor.dtype()),
               tensor);
}

bool is_pinned_composite(const Tensor& self) { return cuda::is_page_locked(self); }

Tensor to_device_kernel(const Tensor& self, Device device, DType dtype, MemoryFormat format,
                        bool non_blocking) {
  const Shape strides = strides_like(self, format);
  Tensor copy = non_blocking && self.is_cuda() && !device.is_cuda()
                    ? cuda::allocate_page_locked(self.sizes(), strides, dtype)
                    : Tensor::allocate(self.sizes(), strides, dtype, device);
  assign(copy, self, non_blocking);
  return copy;
}

Tensor to_copy_kernel(const Tensor& self, DType dtype, MemoryFormat format) {
  const Shape strides = strides_like(self, format);
  if (Ref<Storage> shared = can_share(self, strides, dtype) ? self.storage().share() : nullptr) {
    return Tensor(Ref<TensorImpl>::make(std::move(shared), dtype, self.sizes(), strides, 0));
  }
  Tensor copy = Tensor::allocate(self.sizes(), strides, dtype, self.device());
  assign(copy, unhide(self));
  return copy;
}

Tensor copy_kernel(const Tensor& self, const Tensor& src, bool non_blocking) {
  RL_CHECK(broadcasts_to(src.sizes(), self.sizes()),
           "'src' {} does not broadcast to the target's shape {}", src.sizes(), self.sizes());
  assign(self, src, non_blocking);
  return self;
}

Tensor fill_kernel(const Tensor& self, const Tensor& value) {
  check_rank(value, "value", 0);
  if (self.is_cuda() && value.is_cuda()) {  // A look at the value would stall the host.
    copy_elements(self, may_overlap(self, value) ? clone(value) : value);
    return self;
  }
  const Scalar number = value.item();
  number.check_fits(self.dtype());
  if (!self.is_cuda() && self.is_dense() && self.numel() <= kElementsPerTask) {
    alignas(double) std::byte element[sizeof(double)];
    number.store(self.dtype(), element);
    const Writer writer(self, Writer::kOverwrite);
    cpu::copy_plane({writer.data(), 0, self.element_size(), self.dtype()},
                    {element, 0, 0, self.dtype()}, 1, self.numel());
    return self;
  }
  copy_elements(self, Tensor::scalar(number, self.dtype()));
  return self;
}

Tensor fill_composite(const Tensor& self, const Tensor& value) {
  // A copy is needed only to carry the history.
  const bool is_plain = may_run_directly(self) && !(is_recording() && self.requires_grad());
  return fill_(is_plain ? allocate_like(self, self.dtype()) : clone(self), value);
}

Tensor to_composite(const Tensor& self, std::optional<Device> device, std::optional<DType> dtype,
                    bool non_blocking, bool copy, std::optional<MemoryFormat> memory_format) {
  const MemoryFormat format = memory_format.value_or(MemoryFormat::Preserve);
  if (device && resolve(*device) != self.device())
    return _to_device(self, resolve(*device), dtype.value_or(self.dtype()), format, non_blocking);
  const bool format_holds =
      format == MemoryFormat::Preserve || format == self.suggest_memory_format();
  if (!copy && format_holds && dtype.value_or(self.dtype()) == self.dtype()) return self;
  return _to_copy(self, dtype.value_or(self.dtype()), format);
}

Tensor contiguous_composite(const Tensor& self, MemoryFormat format) {
  RL_CHECK(format != MemoryFormat::Preserve || self.is_contiguous(),
           "'memory_format' cannot be preserve_format");
  return self.is_contiguous(format) ? self : _to_copy(self, self.dtype(), format);
}

}  // namespace rushlight
