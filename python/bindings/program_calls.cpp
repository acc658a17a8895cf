#include "program_calls.h"

#include <nanobind/stl/string.h>

#include <chrono>

#include "rushlight/ir/builtin.h"
#include "rushlight/runtime/interpreter.h"

namespace rushlight::python {
namespace {

using ir::Datum;

std::string describe_type(nb::handle object) {
  const std::optional<Datum> value = to_datum(object);
  return value ? to_string(type_of(*value)) : Py_TYPE(object.ptr())->tp_name;
}

/// A call's arguments, one for each parameter.
struct BoundCall {
  BoundCall(const ir::Function& function, const nb::args& positional, const nb::kwargs& named) {
    SmallVector<nb::handle, 8> given;
    SmallVector<std::string_view, 8> keywords(positional.size());
    for (const nb::handle object : positional) given.push_back(object);
    for (const auto [keyword, object] : named) {
      keywords.push_back(nb::borrow<nb::str>(keyword).c_str());
      given.push_back(object);
    }
    arguments.reserve(function.parameters().size());
    for (const int place : function.bind({keywords.data(), keywords.size()})) {
      const ir::Function::Parameter& parameter = function.parameters()[arguments.size()];
      const ir::Type& type = function.parameter_type(arguments.size());
      const std::optional<Datum> value =
          place < 0 ? map_tensors(*parameter.default_value, std::identity())
                    : convert(given[place], type);
      RL_CHECK_AS(Type, value, "{}: '{}' must be {}, not {}", function.name(), parameter.name, type,
                  describe_type(given[place]));
      arguments.push_back(*value);
    }
  }

  /// Before the call.
  void watch_containers(const ir::Function& function) {
    if (!containers_.empty() && !writes_containers(function)) containers_.clear();
    for (Container& container : containers_)
      container.before = map_tensors(container.converted, std::identity());
  }

  /// The caller sees what the program did to its lists and dicts, as in eager mode.
  void write_back() const {
    for (const Container& container : containers_) {
      if (container.before.is_none()) continue;
      const Datum now = snapshot_without_gil(container.converted);
      if (is_unchanged(container.before, now)) continue;
      container.object.attr("clear")();
      container.object.attr(now.is(Datum::Tag::List) ? "extend" : "update")(to_python(now));
    }
  }

  std::vector<Datum> arguments;

 private:
  struct Container {
    nb::handle object;
    Datum converted, before;
  };

  static bool is_unchanged(const Datum& a, const Datum& b) {
    if (a.tag() != b.tag() || (!a.has_items() && !a.is(Datum::Tag::Dict))) return a.is_same(b);
    const auto same_items = [](const auto& x, const auto& y) {
      return std::ranges::equal(x, y, is_unchanged);
    };
    return a.has_items() ? same_items(a.items(), b.items())
                         : std::ranges::equal(a.dict().entries(), b.dict().entries(), same_items);
  }

  std::optional<Datum> convert(nb::handle object, const ir::Type& type) {
    for (const Container& container : containers_) {
      if (container.object.is(object) && is_instance(container.converted, type))
        return container.converted;
    }
    std::optional<Datum> value = to_datum(object, type);
    if (value) note_containers(object, *value);
    return value;
  }

  void note_containers(nb::handle object, const Datum& value) {
    if (PyTuple_Check(object.ptr())) {
      for (size_t i = 0; value.has_items() && i < value.items().size(); ++i)
        note_containers(PyTuple_GET_ITEM(object.ptr(), i), value.items()[i]);
    } else if (value.is(Datum::Tag::List) || value.is(Datum::Tag::Dict)) {
      containers_.push_back({object, value});
    }
  }

  std::vector<Container> containers_;
};

/// The first of the functions that the arguments fit, by its index.
std::pair<size_t, BoundCall> bind_first(
    std::span<const std::shared_ptr<const ir::Function>> overloads, const nb::args& positional,
    const nb::kwargs& named) {
  std::string complaints;
  for (size_t i = 0; i < overloads.size(); ++i) {
    try {
      return {i, BoundCall(*overloads[i], positional, named)};
    } catch (const Error& error) {
      complaints += format("{}{}", complaints.empty() ? "" : "\n", error.what());
    }
  }
  fail(ErrorKind::Type, "{}", complaints);
}

nb::object run_without_gil(const ir::Function& function, BoundCall call) {
  Datum result;
  try {
    const ReleasedGil released;
    call.watch_containers(function);
    result = run(function, std::move(call.arguments));
  } catch (...) {
    call.write_back();
    throw;
  }
  call.write_back();
  return to_python(result);
}

/// Taking the GIL can cost milliseconds while other threads run Python.
void poll_signals() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point last = Clock::now();
  if (Clock::now() - last < std::chrono::milliseconds(100)) return;
  const HeldGil acquired;
  last = Clock::now();
  if (PyErr_CheckSignals() != 0) nb::raise_python_error();
}

}  // namespace

Datum snapshot_without_gil(const Datum& value) {
  if (value.tag() < Datum::Tag::Tuple) return value;
  const ReleasedGil released;
  return snapshot(value);
}

nb::object call_program(std::span<const std::shared_ptr<const ir::Function>> overloads,
                        const nb::args& positional, const nb::kwargs& named) {
  if (is_tracing()) {
    nb::list forms;
    for (const std::shared_ptr<const ir::Function>& function : overloads) forms.append(function);
    return divert("call", {forms, positional, named});
  }
  auto [index, call] = bind_first(overloads, positional, named);
  if (running_traces != 0) {
    for (const Datum& argument : call.arguments)
      map_tensors(argument, [](const Tensor& tensor) { return note_untraced_use(tensor), tensor; });
  }
  return run_without_gil(*overloads[index], std::move(call));
}

PreparedCall prepare_call(std::span<const std::shared_ptr<const ir::Function>> overloads,
                          const nb::args& positional, const nb::kwargs& named) {
  auto [index, call] = bind_first(overloads, positional, named);
  return {overloads[index], std::move(call.arguments)};
}

void install_host() {
  ir::host() = {.print =
                    [](std::string_view text) {
                      const HeldGil acquired;
                      nb::print(nb::str(text.data(), text.size()), nb::str(""));
                    },
                .warn =
                    [](std::string_view message) {
                      const HeldGil acquired;
                      if (PyErr_WarnEx(PyExc_UserWarning, std::string(message).c_str(), 1) != 0)
                        nb::raise_python_error();
                    },
                .describe =
                    [](const Tensor& tensor) {
                      const HeldGil acquired;
                      return nb::cast<std::string>(nb::repr(nb::cast(tensor)));
                    },
                .poll = poll_signals};
}

}  // namespace rushlight::python
