// The walks through nested values: their types, truth, equality and text.

#include <cmath>

#include "rushlight/ir/builtin.h"
#include "rushlight/ir/characters.h"

namespace rushlight::ir {
namespace {

using Tag = Datum::Tag;

// By Tag, up to the containers.
constexpr Type::Kind kKinds[] = {Type::None,         Type::Bool,   Type::Int,
                                 Type::Float,        Type::DType,  Type::Device,
                                 Type::MemoryFormat, Type::Tensor, Type::Str};

std::string float_repr(double value) {
  if (std::isnan(value)) return "nan";
  // fmt gives the shortest digits, and turns to exponents where Python does.
  std::string text = format("{}", value);
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

std::string str_repr(const std::string& text) {
  const char quote =
      text.find('\'') != std::string::npos && text.find('"') == std::string::npos ? '"' : '\'';
  std::string quoted(1, quote);
  for (const char32_t code : decode(text)) {
    if (code == static_cast<char32_t>(quote) || code == '\\') {
      quoted += {'\\', static_cast<char>(code)};
    } else if (code == '\n' || code == '\r' || code == '\t') {
      quoted += {'\\', code == '\n' ? 'n' : code == '\r' ? 'r' : 't'};
    } else if (has_trait(code, kPrintable)) {
      append(quoted, code);
    } else {
      const char* escape = code < 0x100 ? "\\x{:02x}" : code < 0x10000 ? "\\u{:04x}" : "\\U{:08x}";
      quoted += format(escape, int64_t{code});
    }
  }
  return quoted + quote;
}

std::string container_repr(const Datum& value) {
  const NestingGuard nested;
  std::string text;
  const auto add = [&](const std::string& item) { text += text.empty() ? item : ", " + item; };
  if (value.is(Tag::Dict)) {
    for (const auto& [key, item] : value.dict().entries()) add(to_repr(key) + ": " + to_repr(item));
    return "{" + text + "}";
  }
  const Fields* fields = value.fields().get();
  for (size_t i = 0; const Datum& item : value.items())
    add((fields ? fields->names[i++] + "=" : "") + to_repr(item));
  if (value.is(Tag::List)) return "[" + text + "]";
  // A number after "#" tells apart classes of one name.
  if (fields)
    return format("{}({})", fields->type_name.substr(0, fields->type_name.find('#')), text);
  return "(" + text + (value.items().size() == 1 ? ",)" : ")");
}

bool are_instances(std::span<const Datum> items, const Type& type) {
  const auto plain = static_cast<Tag>(std::ranges::find(kKinds, type.kind()) - kKinds);
  for (const Datum& item : items) {
    if (!(plain < Tag::Tuple ? item.is(plain) : is_instance(item, type))) return false;
  }
  return true;
}

/// A named tuple of its text, its name and its value, which holds no others.
bool is_enum_member(const Datum& value) {
  return value.is(Tag::Tuple) && value.fields() && value.fields()->type_name.starts_with("enum.") &&
         value.items().size() == 3 && value.items()[2].tag() < Tag::Tuple;
}

}  // namespace

Type type_of(const Datum& value) {
  if (value.tag() < Tag::Tuple) return kKinds[static_cast<int>(value.tag())];
  if (value.is(Tag::Future)) return Type::future(Type::Any);
  const NestingGuard nested;
  std::vector<Type> keys, items;
  if (value.is(Tag::Dict)) {
    for (const auto& [key, item] : value.dict().entries())
      keys.push_back(type_of(key)), items.push_back(type_of(item));
    return keys.empty() ? Type::dict(Type::Str, Type::Tensor)
                        : Type::dict(Type::either(keys), Type::either(items));
  }
  for (const Datum& item : value.items()) items.push_back(type_of(item));
  if (value.is(Tag::Tuple)) return Type::tuple(std::move(items), value.fields());
  return Type::list(items.empty() ? Type(Type::Tensor) : Type::either(items));
}

bool is_instance(const Datum& value, const Type& type) {
  switch (type.kind()) {
    case Type::Any:
      return true;
    case Type::Union:
      return std::ranges::any_of(type.parts(),
                                 [&](const Type& member) { return is_instance(value, member); });
    case Type::Tuple:
      return value.is(Tag::Tuple) &&
             (!type.fields() || (value.fields() && *value.fields() == *type.fields())) &&
             std::ranges::equal(value.items(), type.parts(), is_instance);
    case Type::Sequence:
    case Type::List:
      return value.is(type.is(Type::List) ? Tag::List : Tag::Tuple) &&
             are_instances(value.items(), type.part());
    case Type::Dict: {
      if (!value.is(Tag::Dict)) return false;
      bool fits = true;
      const std::span<const Type> parts = type.parts();
      value.dict().for_each([&](const Datum& key, const Datum& item) {
        fits = fits && is_instance(key, parts[0]) && is_instance(item, parts[1]);
      });
      return fits;
    }
    case Type::Future:
      return value.is(Tag::Future);
    default:
      return value.tag() < Tag::Tuple && type.is(kKinds[static_cast<int>(value.tag())]);
  }
}

bool is_true(const Datum& value) {
  if (value.is_number()) return value.to_float() != 0;
  if (value.has_items()) return !value.items().empty();
  if (value.is(Tag::Str)) return !value.str().empty();
  if (value.is(Tag::Dict)) return value.dict().size() != 0;
  if (!value.is_tensor()) return !value.is_none();
  const int64_t count = value.tensor().numel();
  RL_CHECK(count == 1, "Boolean value of Tensor with {} is ambiguous",
           count == 0 ? "no values" : "more than one value");
  return value.tensor().item().to<bool>();
}

std::partial_ordering compare_numbers(const Datum& a, const Datum& b) {
  if (a.is_integer() && b.is_integer()) return a.to_int() <=> b.to_int();
  const std::partial_ordering rounded = a.to_float() <=> b.to_float();
  if (std::is_neq(rounded) || (!a.is_integer() && !b.is_integer())) return rounded;
  const auto exact = [](const Datum& number) {
    return number.is_integer() ? __int128{number.to_int()}
                               : static_cast<__int128>(number.to_float());
  };
  return exact(a) <=> exact(b);
}

bool equals(const Datum& a, const Datum& b) {
  if (a.is(Tag::Str)) return b.is(Tag::Str) && a.str() == b.str();
  if (a.is_number() && b.is_number()) return std::is_eq(compare_numbers(a, b));
  if (a.is_tensor() || b.is_tensor()) {
    const auto element = [](const Datum& value) {
      if (value.is_tensor()) is_true(value);  // Throws unless there is one element.
      return value.is_tensor() ? Datum(value.tensor().item()) : value;
    };
    return (a.is_number() || b.is_number() || a.tag() == b.tag()) && equals(element(a), element(b));
  }
  if (a.tag() != b.tag()) return false;
  const NestingGuard nested;
  if (a.has_items()) return std::ranges::equal(a.items(), b.items(), same_or_equal);
  if (!a.is(Tag::Dict)) return a.is_same(b);
  return a.dict().size() == b.dict().size() &&
         std::ranges::all_of(a.dict().entries(), [&](const auto& entry) {
           const Datum* other = b.dict().find(entry[0]);
           return other && same_or_equal(entry[1], *other);
         });
}

std::string to_string(const Datum& value) {
  if (value.is(Tag::Device)) return to_string(value.to_device());
  if (is_enum_member(value)) return value.items()[0].str();
  return value.is(Tag::Str) ? value.str() : to_repr(value);
}

std::string to_repr(const Datum& value) {
  switch (value.tag()) {
    case Tag::None:
      return "None";
    case Tag::Bool:
      return value.to_bool() ? "True" : "False";
    case Tag::Int:
      return std::to_string(value.to_int());
    case Tag::Float:
      return float_repr(value.to_float());
    case Tag::DType:
      return "torch." + to_string(value.to_dtype());
    case Tag::MemoryFormat:
      return "torch." + to_string(value.to_memory_format());
    case Tag::Device: {
      const Device device = value.to_device();
      return format("device(type='{}'{})", device.type,
                    device.index < 0 ? "" : format(", index={}", device.index));
    }
    case Tag::Tensor:
      return host().describe(value.tensor());
    case Tag::Str:
      return str_repr(value.str());
    case Tag::Future:
      return "<Future>";
    default:
      return is_enum_member(value)
                 ? format("<{}: {}>", value.items()[0].str(), to_repr(value.items()[2]))
                 : container_repr(value);
  }
}

Datum map_tensors(const Datum& value, FunctionRef<Tensor(const Tensor&)> change) {
  if (value.is_tensor()) return change(value.tensor());
  if (!value.has_items() && !value.is(Tag::Dict)) return value;
  const NestingGuard nested;
  if (value.is(Tag::Dict)) {
    auto dict = Ref<Dict>::make();
    value.dict().for_each([&](const Datum& key, const Datum& item) {
      dict->set(map_tensors(key, change), map_tensors(item, change));
    });
    return dict;
  }
  std::vector<Datum> items;
  items.reserve(value.items().size());
  for (const Datum& item : value.items()) items.push_back(map_tensors(item, change));
  return value.is(Tag::List) ? Datum::list(std::move(items))
                             : Datum::tuple(std::move(items), value.fields());
}

}  // namespace rushlight::ir
