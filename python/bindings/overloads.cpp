#include "overloads.h"

#include <nanobind/stl/string.h>

#include "arguments.h"
#include "constants.h"
#include "rushlight/ops/create/copy.ops.h"
#include "rushlight/ops/history.h"
#include "traced_call.h"

namespace rushlight::python {
namespace {

using Overload = OverloadSet::Overload;

// Getting the GIL back can take milliseconds, so small calls keep it.
constexpr int64_t kElementsToReleaseGil = 1 << 16;

void prepare(const Overload& overload) {
  if (!overload.schema.name.empty()) return;
  Schema schema = parse_schema(overload.op->schema);
  if (overload.in_place) schema.parameters[0].type.alias_set += 'a';
  for (const Parameter& parameter : schema.parameters) {
    overload.names.push_back(
        PyUnicode_InternFromString(parameter.name == "self" ? "input" : parameter.name.c_str()));
    overload.positional += parameter.keyword_only ? 0 : 1;
  }
  overload.may_spread = may_spread(schema);
  overload.schema = std::move(schema);
}

/// One call, matched against one overload.
class Binding {
 public:
  /// `complaint`, if given, learns why the call does not fit.
  Binding(const Overload& overload, std::string* complaint)
      : overload_(overload), parameters_(overload.schema.parameters), complaint_(complaint) {}

  bool match(const PythonCall& call) {
    given_.resize(parameters_.size());
    const size_t last = overload_.positional - 1;
    // A lone list of integers may be spread out, as in view(2, 3).
    const bool is_spread = overload_.may_spread && call.positional > last &&
                           !PyTuple_Check(call.arguments[last]) &&
                           !PyList_Check(call.arguments[last]) && call.arguments[last] != Py_None;
    if (!is_spread && call.positional > overload_.positional)
      return refuse("takes {} positional arguments, but {} were given", overload_.positional,
                    call.positional);
    std::copy_n(call.arguments, std::min(call.positional, overload_.positional), given_.begin());
    for (Py_ssize_t i = 0; call.keywords && i < PyTuple_GET_SIZE(call.keywords); ++i) {
      if (!take_keyword(PyTuple_GET_ITEM(call.keywords, i), call.arguments[call.positional + i]))
        return false;
    }
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const Parameter& parameter = parameters_[i];
      if (!given_[i]) {
        if (!parameter.default_value) return refuse("needs the argument '{}'", name_of(i));
        values_.emplace_back(*parameter.default_value);
      } else if (is_spread && i == last) {
        const std::optional<Shape> integers =
            to_integers({call.arguments + last, call.positional - last});
        if (!integers) return refuse("'{}' must be integers", name_of(i));
        values_.emplace_back(*integers);
        spread_ = {call.arguments + last, call.positional - last};
      } else if (!to_value(given_[i], parameter.type, may_be_number(i), values_.emplace_back())) {
        return refuse("'{}' must be {}, not {}", name_of(i), parameter.type,
                      Py_TYPE(given_[i])->tp_name);
      }
    }
    if (out_.get_if<Tensor>()) take_dtype_of_out();
    return true;
  }

  nb::object run() {
    Value result = compute();
    if (pin_memory_) result = pin_memory(result.to<Tensor>());
    if (requires_grad_) set_requires_grad(result.to<Tensor>(), true);
    const std::vector<Parameter>& results = overload_.schema.results;
    if (results.empty()) return nb::none();
    nb::object converted = result_to_python(std::move(result), results[0].type);
    return results.size() > 1 && !results[0].name.empty() ? result_type()(*converted) : converted;
  }

  /// As `run`, while any thread is traced. If this one is, its trace must be paused.
  [[gnu::cold]] nb::object run_during_trace(bool records) {
    if (!records) {
      for (const Value& value : values_) std::ranges::for_each(value.tensors(), note_untraced_use);
      return run();
    }
    nb::list spread;
    for (PyObject* item : spread_) spread.append(nb::handle(item));
    if (!spread_.empty()) given_[overload_.positional - 1] = spread.ptr();
    const bool pins = std::exchange(pin_memory_, false);
    const bool requires_grad = std::exchange(requires_grad_, false);
    const TracedCall call{*overload_.op, overload_.schema, overload_.in_place,
                          given_,        values_,          out_};
    nb::object result = record_call(call, [&] { return run(); });
    if (pins) result = divert("pin_memory", {result});
    return requires_grad ? divert("set_requires_grad", {result, Py_True}) : result;
  }

 private:
  bool may_be_number(size_t index) const {
    const int flags = overload_.op->flags;
    if ((flags & Operator::kFirstIsTensor) != 0 && index == 0) return false;
    if ((flags & Operator::kNeedsTensor) != 0 && index == 1) return is_tensor(given_[0]);
    return (flags & Operator::kTakesNumbers) != 0;
  }

  /// A factory or a reduction that is given no dtype computes in that of `out`.
  void take_dtype_of_out() {
    for (size_t i = 0; i < parameters_.size(); ++i) {
      if (parameters_[i].name == "dtype" && values_[i].is_none())
        values_[i] = out_.to<Tensor>().dtype();
    }
  }

  const char* name_of(size_t index) const { return PyUnicode_AsUTF8(overload_.names[index]); }

  template <class... Args>
  bool refuse(const char* pattern, const Args&... args) {
    if (complaint_) *complaint_ = format(pattern, args...);
    return false;
  }

  bool take_keyword(PyObject* name, PyObject* value) {
    size_t index = std::ranges::find(overload_.names, name) - overload_.names.begin();
    if (index == parameters_.size()) {
      const std::string_view keyword = canonical_keyword(nb::borrow<nb::str>(name).c_str());
      for (index = 0; index < parameters_.size() && keyword != name_of(index);) ++index;
      if (index == parameters_.size()) return take_option(keyword, value);
    }
    if (given_[index]) return refuse("got two values for '{}'", name_of(index));
    given_[index] = value;
    return true;
  }

  /// The keywords that no schema lists: `out`, and those that all factories share.
  bool take_option(std::string_view keyword, PyObject* value) {
    if (keyword == "out" && (overload_.op->flags & Operator::kOut) != 0 && !overload_.in_place) {
      out_ = Value();
      return to_value(value, {.is_list = overload_.schema.results.size() > 1, .is_optional = true},
                      false, out_) ||
             refuse("'out' cannot be {}", Py_TYPE(value)->tp_name);
    }
    const bool is_factory = rushlight::is_factory(overload_.schema);
    if (is_factory && keyword == "requires_grad") {
      requires_grad_ = value == Py_True;
      return PyBool_Check(value) ||
             refuse("'requires_grad' must be bool, not {}", Py_TYPE(value)->tp_name);
    }
    if (is_factory && keyword == "layout")
      return value == Py_None || to_constant<Layout>(value) == Layout::Strided ||
             refuse("'layout' must be strided");
    if (is_factory && keyword == "pin_memory") {
      pin_memory_ = value == Py_True;
      return value == Py_None || PyBool_Check(value) ||
             refuse("'pin_memory' must be bool, not {}", Py_TYPE(value)->tp_name);
    }
    return refuse("got an unexpected keyword argument '{}'", keyword);
  }

  bool is_large() const {
    if (overload_.op->kind == Operator::Kind::View) return false;
    int64_t elements = 0;
    for (const Value& value : values_) {
      for (const Tensor& tensor : value.tensors())
        elements += tensor.defined() ? tensor.numel() : 0;
    }
    return elements >= kElementsToReleaseGil;
  }

  Value compute() {
    std::optional<ReleasedGil> released;
    if (is_large()) released.emplace();
    if (overload_.in_place) return call_in_place(*overload_.op, values_);
    if (out_.is_none()) return call(*overload_.op, values_);
    for (size_t i = 0; i < parameters_.size(); ++i) {  // A factory works where its output is.
      if (parameters_[i].type.kind == TypeKind::Device && values_[i].is_none() &&
          out_.get_if<Tensor>())
        values_[i] = out_.to<Tensor>().device();
    }
    call_out(*overload_.op, values_, out_.tensors());
    return out_;
  }

  nb::handle result_type() const {
    if (!overload_.result_type) {
      nb::list fields;
      for (const Parameter& result : overload_.schema.results) fields.append(result.name);
      overload_.result_type = nb::module_::import_("rushlight.return_types")
                                  .attr("_declare")(overload_.op->name, fields)
                                  .release()
                                  .ptr();
    }
    return overload_.result_type;
  }

  const Overload& overload_;
  const std::vector<Parameter>& parameters_;
  std::string* complaint_;
  SmallVector<PyObject*, 16> given_;
  std::span<PyObject* const> spread_;
  SmallVector<Value, 16> values_;
  Value out_;
  bool requires_grad_ = false, pin_memory_ = false;
};

}  // namespace

PyObject* OverloadSet::try_call(const PythonCall& call) const {
  std::optional<TracePause> pause;
  if (running_traces != 0) [[unlikely]]
    pause.emplace();
  for (const Overload& overload : overloads_) {
    prepare(overload);
    if (Binding binding(overload, nullptr); binding.match(call))
      return (pause ? binding.run_during_trace(pause->was_tracing()) : binding.run())
          .release()
          .ptr();
  }
  return nullptr;
}

void OverloadSet::reject(const PythonCall& call) const {
  std::string message = overloads_.size() > 1 ? "the arguments fit none of its forms:" : "";
  for (const Overload& overload : overloads_) {
    std::string complaint;
    Binding(overload, &complaint).match(call);
    message += overloads_.size() > 1 ? format("\n  {}\n    {}", overload.op->schema, complaint)
                                     : complaint;
  }
  fail(ErrorKind::Type, "{}: {}", name_, message);
}

std::string OverloadSet::doc() const {
  std::string text;
  for (const Overload& overload : overloads_) text += format("{}\n", overload.op->schema);
  return format("{}\n{}{}", text, overloads_[0].in_place ? "In place: " : "",
                overloads_[0].op->doc);
}

}  // namespace rushlight::python
