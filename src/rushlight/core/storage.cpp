#include "rushlight/core/storage.h"

#include <cstring>

#include "rushlight/base/error.h"
#include "rushlight/base/thread_pool.h"
#include "rushlight/core/gpu.h"
#include "rushlight/core/inference_mode.h"
#include "rushlight/core/profiler.h"

namespace rushlight {
namespace {

void start_versions(Storage& storage) {
  storage.count.store(first_version, std::memory_order_relaxed);
}

Ref<Buffer> copy_of(const Buffer& source, size_t bytes) {
  auto copy = Ref<Buffer>::make(bytes);
  parallel_for(static_cast<int64_t>(bytes), 8 * kElementsPerTask, [&](int64_t begin, int64_t end) {
    std::memcpy(copy->data() + begin, source.data() + begin, end - begin);
  });
  return copy;
}

}  // namespace

Buffer::Buffer(size_t bytes) : data_(tiny_) {
  if (bytes <= sizeof tiny_) {
    poison_if_enabled(tiny_, bytes);
  } else {
    allocation_ = Allocation(bytes);
    data_ = allocation_.data();
  }
}

Buffer::Buffer(void* data, std::shared_ptr<void> owner, bool writable)
    : data_(static_cast<std::byte*>(data)), foreign_owner_(std::move(owner)), writable_(writable) {}

Storage::Contents::Contents(Ref<Buffer> buffer, Ref<const Form> form)
    : buffer(std::move(buffer)), form(std::move(form)) {
  if (!this->buffer) return;
  // Atomic updates are a fifth of the time of a small operator, and a lone owner needs none.
  if (this->buffer->is_unique()) {
    this->buffer->storages_.store(1, std::memory_order_relaxed);
  } else {
    ++this->buffer->storages_;
  }
}

Storage::Contents::~Contents() {
  if (buffer && !buffer->is_unique()) --buffer->storages_;
}

thread_local constinit uint32_t first_version = 0;

Storage::Storage(size_t bytes) : bytes_(bytes), contents_(Ref<Buffer>::make(bytes)) {
  start_versions(*this);
}

Storage::Storage(size_t bytes, Device gpu)
    : device_(gpu), bytes_(bytes), contents_(cuda::allocate_buffer(bytes, gpu.index)) {
  start_versions(*this);
}

Storage::Storage(size_t bytes, Ref<const Form> form)
    : pending_(true), bytes_(bytes), contents_({}, std::move(form)) {
  start_versions(*this);
}

Storage::Storage(size_t bytes, Ref<Buffer> foreign)
    : pins_(1), bytes_(bytes), contents_(std::move(foreign)) {
  start_versions(*this);
}

Storage::Storage(size_t bytes, const Contents& contents)
    : pending_(bool(contents.form)), bytes_(bytes), contents_(contents) {
  start_versions(*this);
}

void Storage::swap_contents(Contents& other) {
  std::swap(contents_.buffer, other.buffer);
  std::swap(contents_.form, other.form);
  pending_.store(bool(contents_.form), std::memory_order_relaxed);
}

void Storage::replace(const Form* expected, Contents replacement) {
  const Locked locked(lock_);
  if (contents_.form.get() == expected) swap_contents(replacement);
}

void Storage::check_on_cpu() const {
  RL_CHECK_AS(NotImplemented, !device_.is_cuda(),
              "this needs a tensor's memory on the CPU, but the tensor is on {}; use cpu() first",
              device_);
}

std::shared_ptr<void> Storage::foreign_owner() {
  const Locked locked(lock_);
  return contents_.buffer ? contents_.buffer->foreign_owner_ : nullptr;
}

Ref<Buffer> Storage::buffer_to_read() {
  check_on_cpu();
  for (;;) {
    {
      const Locked locked(lock_);
      if (contents_.buffer) return contents_.buffer.copy_under_lock();
    }
    // Settling takes long and may use the pool, so it happens outside the lock.
    if (const Ref<const Form> pending = form()) {
      const ProfiledScope profiled("settle");
      replace(pending.get(), pending->settle());
    }
  }
}

Ref<Buffer> Storage::buffer_to_write(Ref<Storage>* displaced) {
  const bool keep_values = !displaced;
  check_on_cpu();
  set_derived(nullptr);
  for (;;) {
    Ref<Buffer> shared;
    Ref<const Form> pending;
    {
      const Locked locked(lock_);
      if (contents_.buffer && contents_.buffer->storages_ == 1) {
        RL_CHECK(contents_.buffer->writable_,
                 "the tensor's memory is read-only; write to a clone() of it");
        return contents_.buffer.copy_under_lock();
      }
      shared = contents_.buffer;
      pending = contents_.form;
    }
    if (pending && keep_values) {
      buffer_to_read();
    } else {
      Contents own(keep_values ? copy_of(*shared, bytes_) : Ref<Buffer>::make(bytes_));
      const Locked locked(lock_);
      // If the buffer has become private meanwhile, another thread may be writing to it already.
      const bool still_shared = pending || shared->storages_ > 1;
      if (contents_.buffer != shared || contents_.form != pending || !still_shared) continue;
      if (displaced) *displaced = Ref<Storage>::make(bytes_, contents_);
      swap_contents(own);
    }
  }
}

Ref<const Form> Storage::form() {
  if (!is_pending()) return nullptr;
  const Locked locked(lock_);
  return contents_.form;
}

void Storage::replace_form(const Form* expected, Ref<const Form> equivalent) {
  replace(expected, Contents({}, std::move(equivalent)));
}

Ref<Storage> Storage::share() {
  const Locked locked(lock_);
  return can_share() ? Ref<Storage>::make(bytes_, contents_) : nullptr;
}

bool Storage::try_assign(Storage& source) {
  const Ref<Storage> shared = source.share();
  if (!shared) return false;
  {
    const Locked locked(lock_);
    if (!can_share()) return false;
    swap_contents(shared->contents_);
  }
  set_derived(nullptr);
  return true;
}

std::byte* Storage::pin() {
  ++pins_;  // From here on, nobody starts to share the buffer.
  try {
    return (is_writable() ? buffer_to_write() : buffer_to_read())->data();
  } catch (...) {
    unpin();
    throw;
  }
}

void Storage::unpin() { --pins_; }

bool Storage::is_writable() {
  const Locked locked(lock_);
  return !contents_.buffer || contents_.buffer->writable_;
}

Ref<RefCounted> Storage::derived() {
  const Locked locked(lock_);
  return derived_;
}

void Storage::set_derived(Ref<RefCounted> data) {
  if (!data && !has_derived_.load(std::memory_order_relaxed)) return;
  const Locked locked(lock_);
  if (data && is_pinned()) return;
  has_derived_.store(bool(data), std::memory_order_relaxed);
  std::swap(derived_, data);
}

}  // namespace rushlight
