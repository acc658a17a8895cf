#pragma once

#include <vector>

#include "rushlight/base/error.h"
#include "rushlight/core/geometry.h"
#include "rushlight/core/scalar.h"
#include "rushlight/core/storage.h"

namespace rushlight {

struct AutogradMeta;

/// What all copies of one Tensor handle share.
struct TensorImpl final : RefCounted {
  /// Trusts its arguments. A null storage makes a tensor that only describes a geometry.
  TensorImpl(Ref<Storage> storage, DType dtype, IntArray sizes, IntArray strides, int64_t offset);
  ~TensorImpl() override;

  void set_geometry(IntArray new_sizes, IntArray new_strides, int64_t new_offset);

  Ref<Storage> storage;
  Shape sizes, strides;
  int64_t offset = 0, numel = 0;
  DType dtype;
  Device device;  // The storage's; a tensor that only describes a geometry has one too.
  bool contiguous = true;
  bool is_number = false;  // Stands for a Python number, and promotes like one.
  bool is_mkldnn = false;
  Ref<VersionCounter> own_version;  // Null means the storage's.

  // See Note [Views and history] in ops/history.h.
  Ref<TensorImpl> base;
  bool follows_base = false;     // False for a view that was made with grad mode off.
  uint32_t history_version = 0;  // The version at which a view's grad_fn was right.
  std::atomic<AutogradMeta*> autograd = nullptr;  // Owned; made on first need.

  void* python_object = nullptr;  // Not owned; guarded by the GIL.
};

/// A handle to a strided view of a storage. Copies refer to the same tensor, and `const` protects
/// the handle only. A default-constructed handle is *undefined*, and stands for None.
class Tensor {
 public:
  constexpr Tensor() = default;
  explicit Tensor(Ref<TensorImpl> impl) : impl_(std::move(impl)) {}

  /// Uninitialised tensors. These check their arguments, and are not recorded as operators.
  static Tensor allocate(IntArray sizes, DType dtype,
                         MemoryFormat format = MemoryFormat::Contiguous, Device device = {});
  static Tensor allocate(IntArray sizes, IntArray strides, DType dtype, Device device = {});
  static Tensor allocate(IntArray sizes, DType dtype, Device device) {
    return allocate(sizes, dtype, MemoryFormat::Contiguous, device);
  }

  /// Foreign memory, which `owner` keeps alive.
  static Tensor wrap(void* data, IntArray sizes, IntArray strides, DType dtype,
                     std::shared_ptr<void> owner, bool writable = true);

  /// A 0-d tensor on the CPU, which pointwise operators take beside tensors on any device.
  static Tensor scalar(const Scalar& value, DType dtype);
  /// A 0-d tensor that takes part in type promotion as a Python number does.
  static Tensor number(const Scalar& value);

  bool defined() const { return bool(impl_); }
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }
  TensorImpl& impl() const { return *impl_; }
  /// See Ref::copy_under_lock.
  Tensor copy_under_lock() const { return Tensor(impl_.copy_under_lock()); }

  IntArray sizes() const { return impl_->sizes; }
  IntArray strides() const { return impl_->strides; }
  /// `dim` may count from the end.
  int64_t size(int64_t dim) const { return impl_->sizes[existing_dim(dim)]; }
  int64_t stride(int64_t dim) const { return impl_->strides[existing_dim(dim)]; }
  int64_t dim() const { return std::ssize(impl_->sizes); }
  int64_t numel() const { return impl_->numel; }
  int64_t offset() const { return impl_->offset; }
  DType dtype() const { return impl_->dtype; }
  int64_t element_size() const { return rushlight::element_size(dtype()); }
  bool is_floating() const { return rushlight::is_floating(dtype()); }
  Storage& storage() const { return *impl_->storage; }
  Device device() const { return impl_->device; }
  bool is_cuda() const { return device().is_cuda(); }

  bool is_contiguous() const { return impl_->contiguous; }
  bool is_contiguous(MemoryFormat format) const;
  bool is_dense() const { return is_contiguous() || rushlight::is_dense(sizes(), strides()); }
  MemoryFormat suggest_memory_format() const {
    return rushlight::suggest_memory_format(sizes(), strides());
  }
  /// Whether each byte of the storage belongs to exactly one element.
  bool covers_storage() const;
  bool shares_storage(const Tensor& other) const { return impl_->storage == other.impl_->storage; }
  bool is_pending() const { return storage().is_pending(); }

  /// Another tensor over the same storage and version counter, unknown to autograd. The caller
  /// vouches that the geometry lies inside the storage.
  Tensor alias() const { return alias(sizes(), strides(), offset()); }
  Tensor alias(IntArray sizes, IntArray strides, int64_t offset) const;
  /// The geometry and dtype alone, which keep no memory alive.
  Tensor without_data() const;
  /// Makes this very tensor an alias of `source`, keeping its place in the graph.
  void set_data(const Tensor& source) const;

  /// The only element. It waits for a GPU.
  Scalar item() const;
  template <class T>
  T item() const {
    return item().to<T>();
  }

  /// The first element of a CPU tensor of `T`s. This pins the storage for good, so it is for
  /// programs: the library itself uses the guards in access.h.
  template <class T>
  T* data_ptr() const {
    return static_cast<T*>(pin_as(kDTypeOf<T>));
  }

  uint32_t version() const { return counter().count.load(std::memory_order_relaxed); }
  void bump_version() const { counter().count.fetch_add(1, std::memory_order_relaxed); }

  bool requires_grad() const { return (impl_->autograd || impl_->follows_base) && has_history(); }
  const Tensor& requires_grad_(bool requires_grad = true) const;
  /// Undefined until a backward pass fills it.
  Tensor grad() const;
  /// The short form of `autograd::backward`. Only a single element needs no `gradient`.
  void backward(const Tensor& gradient = {}) const;
  /// Makes the metadata if there is none yet.
  AutogradMeta& autograd() const;

 private:
  VersionCounter& counter() const { return impl_->own_version ? *impl_->own_version : storage(); }
  size_t existing_dim(int64_t dim) const;
  bool has_history() const;
  void* pin_as(DType wanted) const;

  Ref<TensorImpl> impl_;
};

using TensorList = ArrayRef<Tensor>;

/// The parameter type of operators that take a tensor or a number.
struct Operand : Tensor {
  Operand() = default;
  Operand(Tensor tensor) : Tensor(std::move(tensor)) {}
  template <std::convertible_to<Scalar> Number>
  Operand(Number value) : Tensor(number(value)) {}
};

}  // namespace rushlight
