// The values that programs compute with.
#pragma once

#include <array>
#include <compare>
#include <string>
#include <vector>

#include "rushlight/base/function_ref.h"
#include "rushlight/core/tensor.h"
#include "rushlight/ir/type.h"

namespace rushlight::ir {

class Dict;
class Future;
class Str;

/// One run-time value, with Python's rules: copies of a list, a dict or a tensor refer to the same
/// object. Accessors throw a Type error for a value of another kind.
class Datum {
 public:
  enum class Tag : uint8_t {
    None,
    Bool,
    Int,
    Float,
    DType,
    Device,
    MemoryFormat,
    Tensor,  // From here on, the datum holds a reference.
    Str,
    Tuple,
    List,
    Dict,
    Future,
  };

  Datum() : integer_(0) {}
  template <std::same_as<bool> Bool>
  Datum(Bool value) : tag_(Tag::Bool), integer_(value) {}
  Datum(int64_t value) : tag_(Tag::Int), integer_(value) {}
  Datum(int value) : Datum(int64_t{value}) {}
  Datum(double value) : tag_(Tag::Float), real_(value) {}
  Datum(const Scalar& number);
  Datum(DType dtype) : tag_(Tag::DType), integer_(static_cast<int64_t>(dtype)) {}
  Datum(MemoryFormat format) : tag_(Tag::MemoryFormat), integer_(static_cast<int64_t>(format)) {}
  Datum(Device device);
  /// None if the tensor is undefined.
  Datum(Tensor tensor);
  Datum(std::string text);
  Datum(const char* text) : Datum(std::string(text)) {}
  Datum(Ref<Dict> dict);
  Datum(Ref<Future> future);
  static Datum tuple(std::vector<Datum> items, std::shared_ptr<const Fields> fields = nullptr);
  static Datum integers(IntArray values);  // As a tuple.
  static Datum list(std::vector<Datum> items);

  Datum(const Datum& other) : tag_(other.tag_), integer_(0) {
    other.is_reference() ? share(other) : copy_bits(other);
  }
  Datum(Datum&& other) noexcept : tag_(std::exchange(other.tag_, Tag::None)), integer_(0) {
    copy_bits(other);
  }
  Datum& operator=(Datum other) noexcept {
    if (is_reference()) release();
    tag_ = std::exchange(other.tag_, Tag::None);
    copy_bits(other);
    return *this;
  }
  ~Datum() {
    if (is_reference()) release();
  }

  Tag tag() const { return tag_; }
  bool is(Tag tag) const { return tag_ == tag; }
  bool is_none() const { return is(Tag::None); }
  bool is_tensor() const { return is(Tag::Tensor); }
  bool is_integer() const { return is(Tag::Int) || is(Tag::Bool); }
  bool is_number() const { return is_integer() || is(Tag::Float); }
  bool has_items() const { return is(Tag::Tuple) || is(Tag::List); }

  bool to_bool() const { return expect(is(Tag::Bool), "a bool"), integer_ != 0; }
  /// Also of a bool.
  int64_t to_int() const { return expect(is_integer(), "an int"), integer_; }
  /// Of any number.
  double to_float() const { return is(Tag::Float) ? real_ : static_cast<double>(to_int()); }
  Scalar to_scalar() const;
  DType to_dtype() const;
  MemoryFormat to_memory_format() const;
  Device to_device() const;
  const Tensor& tensor() const { return expect(is_tensor(), "a Tensor"), tensor_; }
  const std::string& str() const;
  /// The same, by its code points.
  const Str& text() const;
  /// Of a tuple or a list.
  std::span<const Datum> items() const;
  /// Of a tuple or a list of ints.
  Shape to_integers() const;
  /// Null unless this is a named tuple.
  const std::shared_ptr<const Fields>& fields() const;
  std::vector<Datum>& list() const;
  Dict& dict() const;
  Future& future() const;

  /// Appends to a str, unless something else refers to it and would see that.
  bool try_append(const Datum& more);

  /// Python's `is`. Values that hold no reference are compared by their bits.
  bool is_same(const Datum& other) const {
    return tag_ == other.tag_ &&
           (is_none() || __builtin_memcmp(&integer_, &other.integer_, sizeof integer_) == 0);
  }

 private:
  Datum(Tag tag, Ref<RefCounted> object) : tag_(tag), object_(std::move(object)) {}

  bool is_reference() const { return tag_ >= Tag::Tensor; }
  void expect(bool holds, const char* wanted) const {
    if (!holds) [[unlikely]]
      refuse(wanted);
  }
  [[noreturn]] void refuse(const char* wanted) const;
  /// A reference is one pointer, which may move as bytes.
  void copy_bits(const Datum& other) {
    __builtin_memcpy(&integer_, &other.integer_, sizeof integer_);
  }
  void share(const Datum& other);
  void release();

  Tag tag_ = Tag::None;
  union {
    int64_t integer_;
    double real_;
    Tensor tensor_;
    Ref<RefCounted> object_;
  };
};

/// Keeps the order of insertion. A tensor as a key stands for its identity.
class Dict final : public RefCounted {
 public:
  size_t size() const { return size_; }
  /// Null if the key is absent.
  const Datum* find(const Datum& key) const;
  void set(const Datum& key, Datum value);
  void erase(const Datum& key);
  void clear();
  /// Of a dict that is not empty.
  const Datum& last_key() const { return entries_.back().key; }
  /// In order. `visit` must not add or remove a key.
  void for_each(FunctionRef<void(const Datum& key, const Datum& value)> visit) const;
  /// A copy of the keys and values, in order.
  std::vector<std::array<Datum, 2>> entries() const;

 private:
  struct Entry {
    Datum key, value;
    size_t hash;
  };

  /// Where the key is among the places, or else where it would go.
  size_t place_of(const Datum& key, size_t hash) const;
  void make_room();

  std::vector<Entry> entries_;  // With gaps where some were erased, but none at the end.
  std::vector<size_t> places_;  // A hash table of indices into those, at most half full.
  size_t size_ = 0;
};

/// The result of a forked call.
class Future : public RefCounted {
 public:
  /// Gives the result or throws the call's error, as often as it is asked.
  virtual Datum wait() = 0;
};

/// One level of a walk through nested values. It throws past kMaxNesting levels on a thread.
struct [[nodiscard]] NestingGuard {
  NestingGuard();
  NestingGuard(const NestingGuard&) = delete;
  NestingGuard& operator=(const NestingGuard&) = delete;
  ~NestingGuard();
};

/// The narrowest type of the value. An empty list is a `list[Tensor]`, and an empty dict a
/// `dict[str, Tensor]`.
Type type_of(const Datum& value);
bool is_instance(const Datum& value, const Type& type);

/// Python's `bool(value)` and `a == b`.
bool is_true(const Datum& value);
bool equals(const Datum& a, const Datum& b);
/// As Python's containers compare their items.
inline bool same_or_equal(const Datum& a, const Datum& b) { return a.is_same(b) || equals(a, b); }

/// Orders two numbers exactly, even an int that no float can hold.
std::partial_ordering compare_numbers(const Datum& a, const Datum& b);

/// Python's `str` and `repr`.
std::string to_string(const Datum& value);
std::string to_repr(const Datum& value);

/// `more` must lie outside `items`.
void append_items(std::vector<Datum>& items, std::span<const Datum> more);

/// A copy with containers of its own, and each tensor replaced by what `change` makes of it.
Datum map_tensors(const Datum& value, FunctionRef<Tensor(const Tensor&)> change);

/// A node's inputs, where they lie among the registers.
class Operands {
 public:
  Operands(const Datum* registers, std::span<const uint32_t> indices)
      : registers_(registers), indices_(indices.data()), size_(indices.size()) {}

  size_t size() const { return size_; }
  [[gnu::always_inline]] const Datum& operator[](size_t index) const {
    return registers_[indices_[index]];
  }

 private:
  const Datum* registers_;
  const uint32_t* indices_;
  size_t size_;
};

}  // namespace rushlight::ir
