#pragma once

#include <atomic>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace rushlight {

/// The base of objects that a `Ref` owns.
class RefCounted {
 public:
  RefCounted() = default;
  RefCounted(const RefCounted&) = delete;
  RefCounted& operator=(const RefCounted&) = delete;
  virtual ~RefCounted() = default;

  bool is_unique() const { return references_.load(std::memory_order_acquire) == 1; }

 private:
  template <class T>
  friend class Ref;

  void retain() const { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() const {
    // The only owner races with nobody, and skips the atomic write.
    if (is_unique() || references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

  mutable std::atomic<size_t> references_ = 1;
};

/// A shared pointer whose count lives in the object.
template <class T>
class Ref {
 public:
  constexpr Ref() = default;
  constexpr Ref(std::nullptr_t) {}
  Ref(const Ref& other) : Ref(share(other.object_)) {}
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  template <class Derived>
  requires std::is_convertible_v<Derived*, T*> Ref(Ref<Derived> other)
      : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->release();
  }

  template <class... Args>
  static Ref make(Args&&... args) {
    Ref made;
    made.object_ = new T(std::forward<Args>(args)...);
    return made;
  }

  /// One more reference to an object that some Ref already owns, or to null.
  static Ref share(T* object) {
    Ref shared;
    shared.object_ = object;
    if (object) object->retain();
    return shared;
  }

  /// A copy of a non-null Ref that a lock keeps other threads from copying meanwhile. If it is the
  /// only one, nobody races for the count, and the atomic write is skipped.
  Ref copy_under_lock() const {
    if (!object_->is_unique()) return *this;
    object_->references_.store(2, std::memory_order_relaxed);
    Ref copy;
    copy.object_ = object_;
    return copy;
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }
  bool operator==(const Ref&) const = default;

 private:
  template <class>
  friend class Ref;

  T* object_ = nullptr;
};

}  // namespace rushlight
