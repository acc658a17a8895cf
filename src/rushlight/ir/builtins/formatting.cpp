// Python's three ways to format: specifications as in f-strings, `str.format`, and `%`.

#include <cmath>

#include "rushlight/base/memory_budget.h"
#include "rushlight/ir/builtins/tables.h"
#include "rushlight/ir/characters.h"

namespace rushlight::ir {
namespace {

/// [[fill]align][sign][#][0][width][grouping][.precision][type]
struct Specification {
  explicit Specification(const std::string& text) : rest_(decode(text)) {
    if (rest_.size() > 1 && std::u32string_view(U"<>=^").find(rest_[1]) != std::u32string::npos) {
      fill = rest_[0];
      rest_.erase(0, 1);
    }
    align = take("<>=^");
    sign = take("+- ");
    alternate = take("#") != 0;
    pads_with_zeros = take("0") != 0;
    width = take_number();
    grouping = take(",_");
    if (take(".") != 0) precision = take_number();
    type = take("bdeEfFgGosxX%");
    RL_CHECK_AS(Value, rest_.empty(), "invalid format specifier '{}'", text);
    if (fill == 0) fill = pads_with_zeros ? '0' : ' ';
  }

  char32_t fill = 0;
  char align, sign, grouping, type;
  bool alternate, pads_with_zeros;
  int width, precision = -1;

 private:
  char take(std::string_view choices) {
    if (rest_.empty() || rest_[0] > 127 ||
        choices.find(static_cast<char>(rest_[0])) == std::string::npos)
      return 0;
    const auto taken = static_cast<char>(rest_[0]);
    rest_.erase(0, 1);
    return taken;
  }

  int take_number() {
    int number = 0;
    while (const char digit = take("0123456789")) {
      number = number * 10 + (digit - '0');
      RL_CHECK_AS(Value, number < 1'000'000, "a width or a precision is too large");
    }
    MemoryBudget::spend(number);
    return number;
  }

  std::u32string rest_;
};

std::string pad(const std::string& prefix, const std::string& body, const Specification& spec,
                char usual) {
  const int64_t room = std::max<int64_t>(spec.width - std::ssize(decode(prefix + body)), 0);
  const auto fill = [&](int64_t count) { return encode(std::u32string(count, spec.fill)); };
  const char align = spec.align != 0 ? spec.align : usual;
  if (align == '=') return prefix + fill(room) + body;
  const int64_t left = align == '<' ? 0 : align == '^' ? room / 2 : room;
  return fill(left) + prefix + body + fill(room - left);
}

std::string real_digits(double magnitude, const Specification& spec) {
  if (spec.type == 0 && spec.precision < 0) return to_repr(magnitude);
  const int precision = spec.precision < 0 ? 6 : spec.precision;
  const auto print = [&](double value, char type, int digits) {
    return format(format("{{:{}.{}{}}}", spec.alternate ? "#" : "", digits, type), value);
  };
  if (spec.type == '%') return print(magnitude * 100, 'f', precision) + "%";
  std::string text = print(magnitude, spec.type == 0 ? 'g' : spec.type, precision);
  if (spec.type != 0 || text.find_first_of(".en") != std::string::npos) return text;
  // With no type there is a digit after the point, and an exponent if that is one digit too many.
  if (std::ssize(text) < precision) return text + ".0";
  return format("{}{}{}e+{:02}", text.substr(0, 1), text.find_last_not_of('0') + 1 > 1 ? "." : "",
                text.substr(1, std::max<size_t>(text.find_last_not_of('0') + 1, 1) - 1),
                text.size() - 1);
}

std::string format_number(const Datum& value, const Specification& spec) {
  const bool wants_integer =
      spec.type != 0 && std::string_view("bdoxX").find(spec.type) != std::string::npos;
  RL_CHECK_AS(Value, spec.type != 's' && (value.is_integer() || !wants_integer),
              "unknown format code '{}' for {}", spec.type, type_of(value));
  const bool is_negative = std::signbit(value.to_float()) && !std::isnan(value.to_float());
  const bool has_base = wants_integer && spec.type != 'd';
  std::string prefix = is_negative        ? "-"
                       : spec.sign == '+' ? "+"
                       : spec.sign == ' ' ? " "
                                          : "",
              digits;
  if (wants_integer || (value.is_integer() && spec.type == 0)) {
    RL_CHECK_AS(Value, spec.precision < 0, "precision not allowed in integer format specifier");
    const auto bits = static_cast<uint64_t>(value.to_int());
    digits = format(format("{{:{}}}", has_base ? spec.type : 'd'), is_negative ? -bits : bits);
    if (has_base && spec.alternate) prefix += {'0', spec.type};
  } else {
    digits = real_digits(std::abs(value.to_float()), spec);
  }
  const char usual = spec.pads_with_zeros ? '=' : '>';
  if (spec.grouping != 0 && std::isfinite(value.to_float())) {
    const int64_t group = has_base ? 4 : 3;
    auto whole = static_cast<int64_t>(
        has_base ? digits.size() : std::min(digits.find_first_of(".eE%"), digits.size()));
    if (spec.fill == '0' &&
        (spec.align != 0 ? spec.align : usual) == '=') {  // The zeros are grouped too.
      const int64_t room = spec.width - std::ssize(prefix) - (std::ssize(digits) - whole);
      const int64_t zeros = std::max<int64_t>(room - (room - 1) / (group + 1) - whole, 0);
      digits.insert(0, zeros, '0');
      whole += zeros;
    }
    std::string grouped;
    for (int64_t i = 0; i < whole; ++i) {
      if (i > 0 && (whole - i) % group == 0) grouped += spec.grouping;
      grouped += digits[i];
    }
    digits.replace(0, whole, grouped);
  }
  return pad(prefix, digits, spec, usual);
}

std::string format_value(const Datum& value, const std::string& specification) {
  if (value.is_tensor() && value.tensor().dim() == 0)
    return format_value(value.tensor().item(), specification);
  if (specification.empty()) return to_string(value);
  const Specification spec(specification);
  if (value.is_number()) return format_number(value, spec);
  RL_CHECK_AS(Type, value.is(Datum::Tag::Str), "unsupported format string passed to {}",
              type_of(value));
  RL_CHECK_AS(Value,
              (spec.type == 0 || spec.type == 's') && spec.sign == 0 && spec.grouping == 0 &&
                  spec.align != '=',
              "invalid format specifier '{}' for a str", specification);
  return pad("", encode(decode(value.str()).substr(0, spec.precision)), spec, '<');
}

Datum format_fields(Operands a) {
  const std::string& pattern = a[0].str();
  std::string text;
  for (size_t i = 0, next = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    if ((c != '{' && c != '}') || pattern[i + 1] == c) {
      text += c;
      if (c == '{' || c == '}') ++i;
      continue;
    }
    const size_t end = pattern.find('}', i);
    RL_CHECK_AS(Value, c == '{' && end != std::string::npos,
                "single '{}' encountered in format string", c);
    const std::string field = pattern.substr(i + 1, end - i - 1);
    const size_t colon = std::min(field.find(':'), field.size()),
                 bang = std::min(field.find('!'), colon);
    const std::string name = field.substr(0, bang), conversion = field.substr(bang, colon - bang);
    RL_CHECK_AS(Value,
                name.size() < 9 && name.find_first_not_of("0123456789") == std::string::npos &&
                    (conversion.empty() || conversion == "!r" || conversion == "!s"),
                "a script cannot fill the field {{{}}}: use an f-string", field);
    const size_t index = name.empty() ? next++ : std::stoul(name);
    RL_CHECK_AS(Index, index + 1 < a.size(), "replacement index {} out of range", index);
    const Datum& value = a[index + 1];
    text += format_value(conversion.empty()   ? value
                         : conversion == "!r" ? to_repr(value)
                                              : to_string(value),
                         field.substr(std::min(colon + 1, field.size())));
    i = end;
  }
  return text;
}

Datum format_percent(Operands a) {
  const std::string& pattern = a[0].str();
  const std::span<const Datum> values =
      a[1].is(Datum::Tag::Tuple) ? a[1].items() : std::span(&a[1], 1);
  std::string text;
  size_t next = 0;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '%' || pattern[++i] == '%') {
      text += pattern[i];
      continue;
    }
    const size_t digits = pattern.find_first_not_of("-+ #0", i),
                 end = pattern.find_first_not_of("0123456789.", digits);
    RL_CHECK_AS(Value, end != std::string::npos, "incomplete format");
    RL_CHECK_AS(Type, next < values.size(), "not enough arguments for format string");
    const auto has = [&](char flag) { return pattern.find(flag, i) < digits; };
    const std::string sizes = pattern.substr(digits, end - digits);
    const char type = pattern[end] == 'i' ? 'd' : pattern[end];
    Datum value = values[next++];
    if (type == 's' || type == 'r') {
      text += format_value(type == 's' ? to_string(value) : to_repr(value),
                           (has('-') ? "<" : ">") + sizes);
    } else {
      if (value.is_tensor()) value = value.tensor().item();
      if (type == 'd' && !value.is_integer()) value = truncate(value.to_float());
      text += format_number(
          value, Specification(format("{}{}{}{}{}{}", has('-') ? "<" : "",
                                      has('+')   ? "+"
                                      : has(' ') ? " "
                                                 : "",
                                      has('#') ? "#" : "", has('0') && !has('-') ? "0" : "", sizes,
                                      type)));
    }
    i = end;
  }
  RL_CHECK_AS(Type, next == values.size(), "not all arguments converted during string formatting");
  return text;
}

template <char kType>
Datum in_base(Operands a) {
  return format_value(a[0], {'#', kType});
}

// clang-format off
constexpr Builtin kTable[] = {
    {"str.format", "(str, *Any) -> str", format_fields, Builtin::kMayRaise},
    {"str.mod", "(str, Any) -> str", format_percent, Builtin::kMayRaise},
    // Python's `format(value, specification)`.
    {"value.formatted", "(Any, str) -> str", [](Operands a) { return Datum(format_value(a[0], a[1].str())); }, Builtin::kMayRaise},
    {"number.bin", "(int) -> str", in_base<'b'>},
    {"number.oct", "(int) -> str", in_base<'o'>},
    {"number.hex", "(int) -> str", in_base<'x'>},
};
// clang-format on

}  // namespace

std::span<const Builtin> formatting_builtins() { return kTable; }

}  // namespace rushlight::ir
