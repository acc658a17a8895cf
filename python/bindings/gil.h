// Guards of the GIL, for use in place of nanobind's.
//
// Once the interpreter shuts down, it ends any daemon thread that wants the GIL by unwinding its
// stack. In C++ frames that aborts the process, so such a thread sleeps until the exit instead.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <exception>
#include <utility>

namespace rushlight::python {

namespace nb = nanobind;

[[noreturn]] inline void sleep_until_exit() {
  for (;;) pause();
}

/// For a `catch (...)` block. What ends a thread is not a C++ exception.
inline void sleep_if_being_ended() {
  if (!std::current_exception()) sleep_until_exit();
}

class [[nodiscard]] ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      sleep_until_exit();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// The option of a binding that runs without the GIL.
using WithoutGil = nb::call_guard<ReleasedGil>;

class [[nodiscard]] HeldGil {
 public:
  HeldGil() {
    if (!Py_IsInitialized() && !PyGILState_GetThisThreadState()) sleep_until_exit();
    try {
      state_ = PyGILState_Ensure();
    } catch (...) {
      sleep_until_exit();
    }
    shuts_down_ = !Py_IsInitialized();
  }
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() {
    if (!shuts_down_ && !Py_IsInitialized()) sleep_until_exit();
    PyGILState_Release(state_);
  }

 private:
  PyGILState_STATE state_;
  bool shuts_down_;  // This is the one thread that runs on during the shutdown.
};

/// Calls the user's code. If the thread is ended in there, no destructor of ours runs without the
/// GIL.
template <class... Arguments>
nb::object call_python(nb::handle callable, Arguments&&... arguments) {
  try {
    return callable(std::forward<Arguments>(arguments)...);
  } catch (...) {
    sleep_if_being_ended();
    throw;
  }
}

/// A reference that may be dropped on a thread that does not hold the GIL.
class HeldObject {
 public:
  explicit HeldObject(nb::object object) : object_(std::move(object)) {}
  HeldObject(const HeldObject&) = delete;
  HeldObject& operator=(const HeldObject&) = delete;
  ~HeldObject() {
    const nb::handle object = object_.release();
    if (!nb::is_alive()) return;
    const HeldGil gil;
    object.dec_ref();
  }
  nb::handle get() const { return object_; }

 private:
  nb::object object_;
};

}  // namespace rushlight::python
