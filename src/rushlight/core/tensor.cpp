#include "rushlight/core/tensor.h"

#include "rushlight/core/access.h"
#include "rushlight/core/gpu.h"
#include "rushlight/core/node.h"

namespace rushlight {
namespace {

Tensor over(Ref<Storage> storage, DType dtype, IntArray sizes, IntArray strides,
            int64_t offset = 0) {
  return Tensor(Ref<TensorImpl>::make(std::move(storage), dtype, sizes, strides, offset));
}

Ref<Storage> allocate_storage(int64_t bytes, Device device) {
  if (device.type != DeviceType::Cpu) device = resolve(device);
  return device.is_cuda() ? Ref<Storage>::make(bytes, device) : Ref<Storage>::make(bytes);
}

}  // namespace

TensorImpl::TensorImpl(Ref<Storage> storage, DType dtype, IntArray sizes, IntArray strides,
                       int64_t offset)
    : storage(std::move(storage)),
      sizes(sizes.begin(), sizes.end()),
      strides(strides.begin(), strides.end()),
      offset(offset),
      numel(product(sizes)),
      dtype(dtype),
      device(this->storage ? this->storage->device() : Device()),
      contiguous(is_contiguous(sizes, strides)) {}

TensorImpl::~TensorImpl() { delete autograd.load(std::memory_order_relaxed); }

void TensorImpl::set_geometry(IntArray new_sizes, IntArray new_strides, int64_t new_offset) {
  sizes = to_shape(new_sizes);
  strides = to_shape(new_strides);
  offset = new_offset;
  numel = product(sizes);
  contiguous = is_contiguous(sizes, strides);
}

Tensor Tensor::allocate(IntArray sizes, DType dtype, MemoryFormat format, Device device) {
  const int64_t bytes = checked_numel(sizes) * rushlight::element_size(dtype);
  const Shape strides = strides_for(sizes, format);
  return over(allocate_storage(bytes, device), dtype, sizes, strides);
}

Tensor Tensor::allocate(IntArray sizes, IntArray strides, DType dtype, Device device) {
  const int64_t bytes = checked_span(sizes, strides) * rushlight::element_size(dtype);
  return over(allocate_storage(bytes, device), dtype, sizes, strides);
}

Tensor Tensor::wrap(void* data, IntArray sizes, IntArray strides, DType dtype,
                    std::shared_ptr<void> owner, bool writable) {
  const int64_t bytes = checked_span(sizes, strides) * rushlight::element_size(dtype);
  return over(Ref<Storage>::make(bytes, Ref<Buffer>::make(data, std::move(owner), writable)), dtype,
              sizes, strides);
}

Tensor Tensor::scalar(const Scalar& value, DType dtype) {
  Tensor result = over(Ref<Storage>::make(rushlight::element_size(dtype)), dtype, {}, {});
  value.store(dtype, Writer(result).data());
  return result;
}

Tensor Tensor::number(const Scalar& value) {
  Tensor result = scalar(value, value.dtype());
  result.impl_->is_number = true;
  return result;
}

bool Tensor::is_contiguous(MemoryFormat format) const {
  if (format == MemoryFormat::Contiguous || format == MemoryFormat::Preserve)
    return is_contiguous();
  return dim() == (format == MemoryFormat::ChannelsLast ? 4 : 5) &&
         same_strides(sizes(), strides(), channels_last_strides(sizes()));
}

bool Tensor::covers_storage() const {
  return static_cast<size_t>(numel() * element_size()) == storage().bytes() && is_dense();
}

Tensor Tensor::alias(IntArray sizes, IntArray strides, int64_t offset) const {
  Tensor result = over(impl_->storage, dtype(), sizes, strides, offset);
  result.impl_->device = device();
  result.impl_->own_version = impl_->own_version;
  result.impl_->is_number = impl_->is_number && sizes.empty();
  return result;
}

Tensor Tensor::without_data() const {
  Tensor result = over(nullptr, dtype(), sizes(), strides(), offset());
  result.impl_->device = device();
  return result;
}

void Tensor::set_data(const Tensor& source) const {
  if (!shares_storage(source)) {
    impl_->own_version = source.impl_->own_version;
    impl_->storage = source.impl_->storage;
    impl_->device = source.device();
    impl_->base = nullptr;
    impl_->follows_base = false;
  }
  impl_->dtype = source.dtype();
  impl_->is_mkldnn = source.impl_->is_mkldnn;
  impl_->set_geometry(source.sizes(), source.strides(), source.offset());
}

void* Tensor::pin_as(DType wanted) const {
  RL_CHECK_AS(Type, dtype() == wanted, "data_ptr: the tensor is {}, not {}", dtype(), wanted);
  RL_CHECK(!is_cuda(), "data_ptr: the tensor must be on the CPU, but is on {}", device());
  return storage().pin() + offset() * element_size();
}

Scalar Tensor::item() const {
  RL_CHECK(numel() == 1, "a Tensor with {} elements cannot be converted to Scalar", numel());
  return is_cuda() ? cuda::read_element(*this) : Scalar::load(dtype(), Reader(*this).data());
}

size_t Tensor::existing_dim(int64_t dim) const {
  RL_CHECK_AS(Index, this->dim() > 0, "dimension specified as {} but tensor has no dimensions",
              dim);
  return wrap_dim(dim, this->dim());
}

bool Tensor::has_history() const {
  const AutogradMeta* meta = impl_->autograd;
  if (meta && (meta->is_variable || meta->has_grad_fn)) return true;
  return impl_->follows_base && Tensor(impl_->base).requires_grad();
}

AutogradMeta& Tensor::autograd() const {
  AutogradMeta* existing = impl_->autograd;
  if (existing) return *existing;
  auto made = std::make_unique<AutogradMeta>();
  return impl_->autograd.compare_exchange_strong(existing, made.get()) ? *made.release()
                                                                       : *existing;
}

}  // namespace rushlight
