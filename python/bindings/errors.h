#pragma once

#include <nanobind/nanobind.h>

#include <type_traits>

#include "gil.h"

namespace rushlight::python {

/// Sets the Python exception that matches the C++ one being handled.
void raise_current_exception() noexcept;

/// Runs the body of a C API callback. A pointer result becomes null on an exception, a number -1.
template <class Body>
auto guarded(const Body& body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (...) {
    raise_current_exception();
    if constexpr (std::is_pointer_v<decltype(body())>) {
      return nullptr;
    } else {
      return -1;
    }
  }
}

/// Takes over a new reference from the C API, and throws if that failed.
inline nb::object checked(PyObject* result) {
  if (!result) nb::raise_python_error();
  return nb::steal(result);
}

void bind_errors(nb::module_& module);

}  // namespace rushlight::python
