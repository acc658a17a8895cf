#include "errors.h"

#include "rushlight/base/file.h"

namespace rushlight::python {
namespace {

PyObject* out_of_memory_error = nullptr;

PyObject* exception_type(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::Value:
      return PyExc_ValueError;
    case ErrorKind::Type:
      return PyExc_TypeError;
    case ErrorKind::Index:
      return PyExc_IndexError;
    case ErrorKind::NotImplemented:
      return PyExc_NotImplementedError;
    case ErrorKind::OutOfMemory:
      return out_of_memory_error;
    case ErrorKind::Key:
      return PyExc_KeyError;
    case ErrorKind::ZeroDivision:
      return PyExc_ZeroDivisionError;
    case ErrorKind::Overflow:
      return PyExc_OverflowError;
    case ErrorKind::OS:
      return PyExc_OSError;
    default:
      return PyExc_RuntimeError;
  }
}

}  // namespace

void raise_current_exception() noexcept {
  sleep_if_being_ended();
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const FileError& error) {
    // OSError picks its subclass by the code. The message may hold a path, which is any bytes.
    const nb::object arguments =
        nb::steal(Py_BuildValue("iN", error.code, PyUnicode_DecodeFSDefault(error.what())));
    if (arguments) PyErr_SetObject(PyExc_OSError, arguments.ptr());
  } catch (const Error& error) {
    PyErr_SetString(exception_type(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    PyErr_SetString(out_of_memory_error, "not enough memory");
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void bind_errors(nb::module_& module) {
  out_of_memory_error = PyErr_NewExceptionWithDoc(
      "rushlight.OutOfMemoryError", "An allocation failed.", PyExc_RuntimeError, nullptr);
  module.attr("OutOfMemoryError") = nb::handle(out_of_memory_error);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    sleep_if_being_ended();
    try {
      std::rethrow_exception(thrown);
    } catch (const Error&) {
      raise_current_exception();
    }
  });
}

}  // namespace rushlight::python
