// Linked into each test program of a sanitizer build. ASAN_OPTIONS and its like override these.

#include <cstdlib>
#include <new>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
// Tests ask for more memory than there is, and expect an exception.
const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=1024:abort_on_error=1";
}
const char* __ubsan_default_options() { return "halt_on_error=1:print_stacktrace=1"; }
// The thread pool starts afresh in a forked child.
const char* __tsan_default_options() {
  return "allocator_may_return_null=1:halt_on_error=1:die_after_fork=0";
}
// These are not instrumented, so the order among their threads cannot be seen.
const char* __tsan_default_suppressions() { return "race:onnxruntime_pybind11\nrace:openblas"; }
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

#ifdef RUSHLIGHT_ADDRESS_SANITIZER
// AddressSanitizer's own `new` ends the process where it should throw.
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return std::malloc(bytes); }
void* operator new(size_t bytes) {
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
#endif
