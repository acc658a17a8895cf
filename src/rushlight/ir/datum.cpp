#include "rushlight/ir/datum.h"

#include "rushlight/base/scoped_value.h"
#include "rushlight/ir/str.h"

namespace rushlight::ir {
namespace {

using Tag = Datum::Tag;

struct Items final : RefCounted {
  Items(std::vector<Datum> items, std::shared_ptr<const Fields> fields)
      : items(std::move(items)), fields(std::move(fields)) {}
  std::vector<Datum> items;
  std::shared_ptr<const Fields> fields;
};

constexpr const char* kTagNames[] = {
    "None",     "a bool", "an int",  "a float", "a dtype", "a device", "a memory format",
    "a Tensor", "a str",  "a tuple", "a list",  "a dict",  "a Future"};

/// Frees a container. Past some depth its items wait, so that a long chain cannot fill the stack.
void free_container(Ref<RefCounted> container) {
  thread_local constinit int depth = 0;
  thread_local constinit std::vector<Ref<RefCounted>>* waiting = nullptr;
  if (depth > kMaxNesting) return waiting->push_back(std::move(container));
  std::vector<Ref<RefCounted>> later;
  const ScopedValue outermost(waiting, depth == 0 ? &later : waiting);
  const ScopedValue deeper(depth, depth + 1);
  container = nullptr;
  while (!later.empty()) {
    const Ref<RefCounted> next = std::move(later.back());
    later.pop_back();
  }
}

thread_local constinit int nesting = 0;

}  // namespace

NestingGuard::NestingGuard() {
  RL_CHECK_AS(Value, nesting < kMaxNesting, "a value is nested more than {} deep, or holds itself",
              kMaxNesting);
  ++nesting;
}
NestingGuard::~NestingGuard() { --nesting; }

Datum::Datum(const Scalar& number)
    : Datum(number.is_floating()            ? Datum(number.to<double>())
            : number.dtype() == DType::Bool ? Datum(number.to<bool>())
                                            : Datum(number.to<int64_t>())) {}
Datum::Datum(Device device)
    : tag_(Tag::Device), integer_((device.index + 1) * 256 + static_cast<int>(device.type)) {}
Datum::Datum(Tensor tensor)
    : tag_(tensor.defined() ? Tag::Tensor : Tag::None), tensor_(std::move(tensor)) {}
Datum::Datum(std::string text) : Datum(Tag::Str, Ref<Str>::make(std::move(text))) {}
Datum::Datum(Ref<Dict> dict) : Datum(Tag::Dict, std::move(dict)) {}
Datum::Datum(Ref<Future> future) : Datum(Tag::Future, std::move(future)) {}

Datum Datum::tuple(std::vector<Datum> items, std::shared_ptr<const Fields> fields) {
  return {Tag::Tuple, Ref<Items>::make(std::move(items), std::move(fields))};
}
Datum Datum::integers(IntArray values) { return tuple({values.begin(), values.end()}); }
Datum Datum::list(std::vector<Datum> items) {
  return {Tag::List, Ref<Items>::make(std::move(items), nullptr)};
}

void Datum::share(const Datum& other) {
  if (is_tensor()) {
    std::construct_at(&tensor_, other.tensor_);
  } else {
    std::construct_at(&object_, other.object_);
  }
}

void Datum::release() {
  if (is_tensor()) return std::destroy_at(&tensor_);
  if (!is(Tag::Str) && object_->is_unique()) free_container(std::move(object_));
  std::destroy_at(&object_);
}

void Datum::refuse(const char* wanted) const {
  fail(ErrorKind::Type, "expected {}, but got {}", wanted, kTagNames[static_cast<int>(tag_)]);
}

Scalar Datum::to_scalar() const {
  expect(is_number(), "a number");
  return is(Tag::Float) ? Scalar(real_) : is(Tag::Int) ? Scalar(integer_) : Scalar(integer_ != 0);
}
DType Datum::to_dtype() const { return expect(is(Tag::DType), "a dtype"), DType(integer_); }
MemoryFormat Datum::to_memory_format() const {
  return expect(is(Tag::MemoryFormat), "a memory format"), MemoryFormat(integer_);
}
Device Datum::to_device() const {
  expect(is(Tag::Device), "a device");
  return {DeviceType(integer_ % 256), static_cast<int16_t>(integer_ / 256 - 1)};
}
const Str& Datum::text() const {
  return expect(is(Tag::Str), "a str"), static_cast<Str&>(*object_);
}
const std::string& Datum::str() const { return text().bytes(); }
std::span<const Datum> Datum::items() const {
  return expect(has_items(), "a tuple or a list"), static_cast<Items&>(*object_).items;
}
const std::shared_ptr<const Fields>& Datum::fields() const {
  return expect(has_items(), "a tuple"), static_cast<Items&>(*object_).fields;
}
std::vector<Datum>& Datum::list() const {
  return expect(is(Tag::List), "a list"), static_cast<Items&>(*object_).items;
}
Dict& Datum::dict() const { return expect(is(Tag::Dict), "a dict"), static_cast<Dict&>(*object_); }
Future& Datum::future() const {
  return expect(is(Tag::Future), "a Future"), static_cast<Future&>(*object_);
}

Shape Datum::to_integers() const {
  Shape values;
  for (const Datum& item : items()) values.push_back(item.to_int());
  return values;
}

bool Datum::try_append(const Datum& more) {
  if (!text().is_unique() || is_same(more)) return false;
  static_cast<Str&>(*object_).append(more.str());
  return true;
}

void append_items(std::vector<Datum>& items, std::span<const Datum> more) {
  if (items.size() + more.size() > items.capacity())
    items.reserve(items.size() + std::max(items.size(), more.size()));
  for (const Datum& item : more) items.emplace_back(item);
}

}  // namespace rushlight::ir
