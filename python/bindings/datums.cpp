#include "datums.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "constants.h"

namespace rushlight::python {
namespace {

using ir::Datum;
using Kind = ir::Type;

nb::object classes() { return nb::module_::import_("rushlight.jit._classes"); }

/// The names of a named tuple, or null.
std::shared_ptr<const ir::Fields> fields_of(nb::handle tuple) {
  if (PyTuple_CheckExact(tuple.ptr()) || !nb::hasattr(tuple, "_fields")) return nullptr;
  auto fields = std::make_shared<ir::Fields>();
  fields->type_name = nb::cast<std::string>(classes().attr("remember")(tuple.type()));
  for (const nb::handle name : tuple.attr("_fields"))
    fields->names.push_back(nb::cast<std::string>(name));
  return fields;
}

std::optional<Datum> to_items(nb::handle object, const ir::Type& type) {
  const bool is_tuple = PyTuple_Check(object.ptr());
  if (!is_tuple && type.fields() && !PyList_Check(object.ptr())) {
    const nb::object items =
        classes().attr("items_of")(object, type.fields()->type_name, type.fields()->names);
    return items.is_none() ? std::nullopt : to_items(items, type);
  }
  if (!is_tuple && !PyList_Check(object.ptr())) return std::nullopt;
  const nb::tuple given(object);  // A conversion could change a list.
  if (type.is(Kind::Tuple) && given.size() != type.parts().size()) return std::nullopt;
  std::vector<Datum> items;
  items.reserve(given.size());
  const std::span<const ir::Type> parts = type.is(Kind::Any) ? std::span(&type, 1) : type.parts();
  for (const nb::handle item : given) {
    const ir::Type& wanted = parts[type.is(Kind::Tuple) ? items.size() : 0];
    if (int64_t small = 0;
        wanted.is(Kind::Int) && PyLong_CheckExact(item.ptr()) && nb::try_cast(item, small)) {
      items.emplace_back(small);
      continue;
    }
    std::optional<Datum> converted = to_datum(item, wanted);
    if (!converted) return std::nullopt;
    items.push_back(std::move(*converted));
  }
  if (type.is(Kind::List) || (type.is(Kind::Any) && !is_tuple))
    return Datum::list(std::move(items));
  return Datum::tuple(std::move(items), type.is(Kind::Any) ? fields_of(object) : type.fields());
}

std::optional<Datum> to_dict(nb::handle object, const ir::Type& type) {
  if (!PyDict_Check(object.ptr())) return std::nullopt;
  auto dict = Ref<ir::Dict>::make();
  const nb::list keys(object), values(object.attr("values")());
  const bool is_any = type.is(Kind::Any);
  for (size_t i = 0; i < std::min(keys.size(), values.size()); ++i) {
    const std::optional<Datum> key = to_datum(PyList_GET_ITEM(keys.ptr(), i),
                                              is_any ? type : type.part(0)),
                               value = to_datum(PyList_GET_ITEM(values.ptr(), i),
                                                is_any ? type : type.part(1));
    if (!key || !value) return std::nullopt;
    dict->set(*key, *value);
  }
  return Datum(dict);
}

Datum to_str(nb::handle text) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!bytes) nb::raise_python_error();
  return std::string(bytes, size);
}

template <class T>
std::optional<Datum> if_any(const std::optional<T>& value) {
  return value ? std::optional<Datum>(*value) : std::nullopt;
}

std::optional<Datum> to_anything(nb::handle object) {
  if (object.is_none()) return Datum();
  if (is_tensor(object.ptr())) return unwrap(object.ptr());
  if (PyUnicode_Check(object.ptr())) return to_str(object);
  if (nb::isinstance<Device>(object)) return nb::cast<Device>(object);
  if (nb::isinstance<FutureHandle>(object)) return nb::cast<FutureHandle&>(object).future;
  const ir::NestingGuard nested;
  if (std::optional<Datum> items = to_items(object, Kind::Any)) return items;
  if (std::optional<Datum> dict = to_dict(object, Kind::Any)) return dict;
  if (const auto dtype = to_constant<DType>(object)) return *dtype;
  if (const auto format = to_constant<MemoryFormat>(object)) return *format;
  return if_any(to_scalar(object.ptr()));
}

/// The member that the object is of as it stands, or else the first that it converts to.
std::optional<Datum> to_member(nb::handle object, const ir::Type& type) {
  if (std::optional<Datum> plain = to_anything(object); plain && is_instance(*plain, type))
    return plain;
  for (const ir::Type& member : type.parts()) {
    if (std::optional<Datum> converted = to_datum(object, member)) return converted;
  }
  return std::nullopt;
}

class PythonCallee final : public ir::Native {
 public:
  PythonCallee(nb::handle callable, ir::Type result, std::vector<std::string> keywords)
      : callable_(nb::borrow(callable)),
        result_(std::move(result)),
        keywords_(std::move(keywords)) {}

  bool run(ir::Operands inputs, std::span<Datum> outputs) const override {
    const HeldGil acquired;
    const size_t count = inputs.size() - keywords_.size();
    nb::list positional;
    nb::dict named;
    for (size_t i = 0; i < count; ++i) positional.append(to_python(inputs[i]));
    for (size_t i = count; i < inputs.size(); ++i)
      named[keywords_[i - count].c_str()] = to_python(inputs[i]);
    const nb::object result = call_python(callable_.get(), *positional, **named);
    const std::optional<Datum> converted = to_datum(result, result_);
    RL_CHECK_AS(Type, converted, "a function left in Python must return {}, as it declares, not {}",
                result_, Py_TYPE(result.ptr())->tp_name);
    outputs[0] = *converted;
    return true;
  }

 private:
  HeldObject callable_;
  ir::Type result_;
  std::vector<std::string> keywords_;
};

}  // namespace

std::optional<Datum> to_datum(nb::handle object, const ir::Type& type) {
  switch (type.kind()) {
    case Kind::Tensor:
      return is_tensor(object.ptr()) ? std::optional<Datum>(unwrap(object.ptr())) : std::nullopt;
    case Kind::Int:
      return PyBool_Check(object.ptr()) ? Datum(object.is(Py_True) ? 1 : 0)
                                        : if_any(to_integer(object.ptr()));
    case Kind::Float: {
      const std::optional<Scalar> number = to_scalar(object.ptr());
      return number ? std::optional<Datum>(number->to<double>()) : std::nullopt;
    }
    case Kind::Str:
      return PyUnicode_Check(object.ptr()) ? std::optional(to_str(object)) : std::nullopt;
    case Kind::Device:
      return if_any(to_device(object));
    case Kind::Tuple:
    case Kind::Sequence:
    case Kind::List:
      return to_items(object, type);
    case Kind::Dict:
      return to_dict(object, type);
    case Kind::Union:
      return to_member(object, type);
    default: {
      std::optional<Datum> plain = to_anything(object);
      return plain && is_instance(*plain, type) ? plain : std::nullopt;
    }
  }
}

nb::object to_python(const Datum& value) {
  if (value.is_tensor()) return checked(wrap(value.tensor()));
  if (value.is_none()) return nb::none();
  if (value.is(Datum::Tag::Int)) return checked(PyLong_FromLongLong(value.to_int()));
  if (value.is_number()) return to_python(value.to_scalar());
  switch (value.tag()) {
    case Datum::Tag::DType:
      return to_python(value.to_dtype());
    case Datum::Tag::Device:
      return nb::cast(value.to_device());
    case Datum::Tag::MemoryFormat:
      return nb::module_::import_("rushlight._C").attr(to_string(value.to_memory_format()).c_str());
    case Datum::Tag::Str:
      return checked(PyUnicode_FromStringAndSize(value.str().data(), std::ssize(value.str())));
    case Datum::Tag::Future:
      return nb::cast(FutureHandle{value});
    default:
      break;
  }
  const ir::NestingGuard nested;
  if (value.is(Datum::Tag::Dict)) {
    nb::dict dict;
    value.dict().for_each(
        [&](const Datum& key, const Datum& item) { dict[to_python(key)] = to_python(item); });
    return dict;
  }
  nb::list items, names;
  for (const Datum& item : value.items()) items.append(to_python(item));
  if (value.is(Datum::Tag::List)) return items;
  if (!value.fields()) return nb::tuple(items);
  for (const std::string& name : value.fields()->names) names.append(name);
  return classes().attr("named_tuple")(value.fields()->type_name, nb::tuple(names), items);
}

std::shared_ptr<const ir::Native> to_native(nb::handle callable, ir::Type result,
                                            std::vector<std::string> keywords) {
  return std::make_shared<PythonCallee>(callable, std::move(result), std::move(keywords));
}

}  // namespace rushlight::python
