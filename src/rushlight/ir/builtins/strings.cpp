// Python's `str`: its places, searches and pieces. In UTF-8 a search can go by bytes.

#include <cstdlib>

#include "rushlight/base/parse_number.h"
#include "rushlight/ir/builtins/tables.h"
#include "rushlight/ir/characters.h"
#include "rushlight/ir/str.h"

namespace rushlight::ir {
namespace {

using View = std::string_view;
constexpr size_t kNowhere = View::npos;

Datum to_str(View text) { return std::string(text); }

bool is_given(Operands a, size_t index) { return index < a.size() && !a[index].is_none(); }

/// Cuts characters off one end while `is_dropped` holds, and gives them.
template <class Test>
View drop_while(View& text, bool at_end, const Test& is_dropped) {
  const View whole = text;
  for (View rest = text; !rest.empty(); text = rest) {
    if (!is_dropped(at_end ? take_last(rest) : take_first(rest))) break;
  }
  return whole.substr(at_end ? text.size() : 0, whole.size() - text.size());
}

View take_run(View& text, bool at_end, bool of_spaces) {
  return drop_while(text, at_end,
                    [&](char32_t code) { return has_trait(code, kSpace) == of_spaces; });
}

View stripped(Operands a, bool at_start, bool at_end) {
  View text = a[0].str();
  const std::u32string unwanted = is_given(a, 1) ? decode(a[1].str()) : U"";
  for (const bool is_end : {false, true}) {
    if (!(is_end ? at_end : at_start)) continue;
    is_given(a, 1)
        ? drop_while(text, is_end, [&](char32_t code) { return unwanted.find(code) != kNowhere; })
        : take_run(text, is_end, true);
  }
  return text;
}

Datum split(Operands a, bool from_end) {
  const View separator = is_given(a, 1) ? View(a[1].str()) : View();
  RL_CHECK_AS(Value, !is_given(a, 1) || !separator.empty(), "empty separator");
  const int64_t most_cuts = a.size() > 2 ? a[2].to_int() : -1;
  std::vector<Datum> pieces;
  for (View rest = a[0].str();;) {
    const bool is_last = std::ssize(pieces) == most_cuts;
    if (separator.empty()) {
      take_run(rest, from_end, true);
      if (rest.empty()) break;
      pieces.push_back(to_str(is_last ? std::exchange(rest, {}) : take_run(rest, from_end, false)));
      continue;
    }
    const size_t at = is_last ? kNowhere : from_end ? rest.rfind(separator) : rest.find(separator);
    if (at == kNowhere) {
      pieces.push_back(to_str(rest));
      break;
    }
    const View before = rest.substr(0, at), after = rest.substr(at + separator.size());
    pieces.push_back(to_str(from_end ? after : before));
    rest = from_end ? before : after;
  }
  if (from_end) std::ranges::reverse(pieces);
  return Datum::list(std::move(pieces));
}

Datum split_lines(Operands a) {
  constexpr std::u32string_view kBreaks = U"\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029";
  const bool keeps_ends = a.size() > 1 && a[1].to_bool();
  std::vector<Datum> lines;
  for (View rest = a[0].str(); !rest.empty();) {
    const View line =
        drop_while(rest, false, [&](char32_t code) { return kBreaks.find(code) == kNowhere; });
    if (rest.starts_with("\r\n")) rest.remove_prefix(1);
    if (!rest.empty()) take_first(rest);
    lines.push_back(to_str(keeps_ends ? View(line.data(), rest.data()) : line));
  }
  return Datum::list(std::move(lines));
}

Datum join(Operands a) {
  std::string text;
  for (bool is_first = true; const Datum& item : a[1].items()) {
    if (!std::exchange(is_first, false)) text += a[0].str();
    text += item.str();
  }
  return text;
}

/// Visits the places of `part`, without overlap, up to `most` of them if that is not negative.
int64_t visit_places(View text, View part, int64_t most, FunctionRef<void(size_t)> visit) {
  int64_t count = 0;
  for (size_t at = text.find(part); at != kNowhere && count != most;
       at = text.find(part, at + std::max<size_t>(part.size(), 1))) {
    if (at < text.size() && is_continuation(text[at])) continue;  // An empty part is found there.
    visit(at);
    ++count;
  }
  return count;
}

Datum replace(Operands a) {
  const View text = a[0].str(), part = a[1].str();
  std::string result;
  size_t done = 0;
  visit_places(text, part, a.size() > 3 ? a[3].to_int() : -1, [&](size_t at) {
    result.append(text.substr(done, at - done)).append(a[2].str());
    done = at + part.size();
  });
  result += text.substr(done);
  return result;
}

/// What the third and the fourth operand select of the first. Nothing if they cross.
std::optional<View> searched_part(Operands a) {
  const auto length = static_cast<int64_t>(a[0].text().length());
  const auto bound = [&](size_t index, int64_t otherwise) {
    const int64_t given = is_given(a, index) ? a[index].to_int() : otherwise;
    return given < 0 ? std::max<int64_t>(given + length, 0) : given;
  };
  const int64_t start = bound(2, 0), stop = std::min(bound(3, length), length);
  return start <= stop ? std::optional(a[0].text().part(start, stop)) : std::nullopt;
}

Datum count(Operands a) {
  const std::optional<View> text = searched_part(a);
  return text ? visit_places(*text, a[1].str(), -1, [](size_t) {}) : 0;
}

Datum find(Operands a, bool from_end, bool must_find) {
  const std::optional<View> text = searched_part(a);
  const size_t at = !text ? kNowhere : from_end ? text->rfind(a[1].str()) : text->find(a[1].str());
  RL_CHECK_AS(Value, !must_find || at != kNowhere, "substring not found");
  if (at == kNowhere) return -1;
  return static_cast<int64_t>(a[0].text().index_at(text->data() - a[0].str().data() + at));
}

bool has_affix(Operands a, bool at_end) {
  const std::optional<View> text = searched_part(a);
  const auto fits = [&](const Datum& affix) {
    return at_end ? text->ends_with(affix.str()) : text->starts_with(affix.str());
  };
  return text && std::ranges::any_of(a[1].has_items() ? a[1].items() : std::span(&a[1], 1), fits);
}

std::string repeated(const std::string& text, int64_t times) {
  std::string result;
  const size_t size = repeated_size(text.size(), times);
  result.reserve(size);
  while (result.size() < size) result += text;
  return result;
}

/// How many characters the first operand lacks of the width that the second gives.
int64_t room_in(Operands a) {
  const auto length = static_cast<int64_t>(a[0].text().length());
  return std::max(a[1].to_int(), length) - length;
}

/// `halves` halves of the padding go on the left.
Datum justify(Operands a, int halves) {
  const Datum fill = a.size() > 2 ? a[2] : " ";
  RL_CHECK_AS(Type, fill.text().length() == 1,
              "the fill character must be exactly one character long");
  const int64_t room = room_in(a),
                left = halves == 1 ? room / 2 + (room & a[1].to_int() & 1) : halves / 2 * room;
  return repeated(fill.str(), left) + a[0].str() + repeated(fill.str(), room - left);
}

Datum zero_fill(Operands a) {
  std::string text = a[0].str();
  return text.insert(text.starts_with('-') || text.starts_with('+') ? 1 : 0,
                     repeated("0", room_in(a)));
}

Datum character_at(Operands a) {
  const size_t index = checked_index(a[1].to_int(), a[0].text().length(), "string");
  return to_str(a[0].text().part(index, index + 1));
}

Datum slice(Operands a) {
  const Str& text = a[0].text();
  const SlicePlaces places(a, 1, text.length());
  if (places.step == 1) return to_str(text.part(places.start, places.start + places.count));
  std::string part;
  for (int64_t i = 0; i < places.count; ++i) part += text.part(places[i], places[i] + 1);
  return part;
}

Datum characters(Operands a) {
  std::vector<Datum> items(a[0].text().length());
  for (size_t i = 0; i < items.size(); ++i) items[i] = to_str(a[0].text().part(i, i + 1));
  return Datum::list(std::move(items));
}

/// The text with the digits of any script in ASCII, and without the underscores between digits.
std::string plain_digits(View text) {
  const std::u32string codes = decode(text);
  const auto is_digit = [&](size_t i) { return i < codes.size() && has_trait(codes[i], kDecimal); };
  std::string plain;
  for (size_t i = 0; i < codes.size(); ++i) {
    if (codes[i] == '_' && is_digit(i - 1) && is_digit(i + 1)) continue;
    char32_t zero = codes[i];  // Unicode has digits only in whole runs from 0 to 9.
    while (is_digit(i) && has_trait(zero - 1, kDecimal)) --zero;
    append(plain, is_digit(i) ? '0' + (codes[i] - zero) % 10 : codes[i]);
  }
  return plain;
}

template <class Number>
Datum parse(Operands a) {
  std::string text = plain_digits(stripped(a, true, true));
  if (text.starts_with('+') && !text.starts_with("+-")) text.erase(0, 1);
  Number number = 0;
  auto [end, error] = parse_number(text, number);
  if constexpr (std::is_floating_point_v<Number>) {
    if (error == std::errc::result_out_of_range) {  // Python gives an infinity or a zero.
      char* stop = nullptr;
      number = std::strtod(text.c_str(), &stop);
      end = stop, error = {};
    }
  }
  // C++ also takes "nan(...)".
  RL_CHECK_AS(
      Value, error == std::errc() && end == text.data() + text.size() && !text.ends_with(')'),
      "cannot convert {} to {}", to_repr(a[0]), std::is_integral_v<Number> ? "int" : "float");
  return number;
}

Datum code_point(Operands a) {
  RL_CHECK_AS(Type, a[0].text().length() == 1,
              "ord() expected a character, but string of length {} found", a[0].text().length());
  View text = a[0].str();
  return int64_t{take_first(text)};
}

Datum character(Operands a) {
  const int64_t code = a[0].to_int();
  RL_CHECK_AS(Value, code >= 0 && code < 0x110000 && code >> 11 != 0xd800 >> 11,
              "chr() arg not in range");
  std::string text;
  append(text, static_cast<char32_t>(code));
  return text;
}

constexpr uint8_t kMayRaise = Builtin::kMayRaise;
constexpr const char* kStrip = "(str) -> str; (str, str | None) -> str";
constexpr const char* kSplit =
    "(str) -> list[str]; (str, str | None) -> list[str]; (str, str | None, int) -> list[str]";
constexpr const char* kFind =
    "(str, str) -> int; (str, str, int | None) -> int; (str, str, int | None, int | None) -> int";
constexpr const char* kAffix =
    "(str, str | tuple[str, ...]) -> bool; (str, str | tuple[str, ...], int | None) -> bool; "
    "(str, str | tuple[str, ...], int | None, int | None) -> bool";
constexpr const char* kJustify = "(str, int) -> str; (str, int, str) -> str";

// clang-format off
constexpr Builtin kTable[] = {
    {"str.len", "(str) -> int", [](Operands a) { return Datum(static_cast<int64_t>(a[0].text().length())); }},
    {"str.add", "(str, str) -> str", [](Operands a) { return Datum(a[0].str() + a[1].str()); }},
    {"str.mul", "(str, int) -> str; (int, str) -> str", [](Operands a) { const size_t which = a[0].is_integer() ? 1 : 0; return Datum(repeated(a[which].str(), a[1 - which].to_int())); }},
    {"str.getitem", "(str, bool | int) -> str", character_at, kMayRaise},
    {"str.slice", "(str, int | None, int | None, int | None) -> str", slice, kMayRaise},
    {"str.contains", "(str, str) -> bool", [](Operands a) { return Datum(a[0].str().find(a[1].str()) != kNowhere); }},
    {"str.list", "(str) -> list[str]", characters},
    {"str.int", "(str) -> int", parse<int64_t>, kMayRaise},
    {"str.float", "(str) -> float", parse<double>, kMayRaise},
    {"str.ord", "(str) -> int", code_point, kMayRaise},
    {"str.chr", "(int) -> str", character, kMayRaise},
    {"str.join", "(str, seq[str]) -> str", join},
    {"str.split", kSplit, [](Operands a) { return split(a, false); }, kMayRaise},
    {"str.rsplit", kSplit, [](Operands a) { return split(a, true); }, kMayRaise},
    {"str.splitlines", "(str) -> list[str]; (str, bool) -> list[str]", split_lines},
    {"str.strip", kStrip, [](Operands a) { return to_str(stripped(a, true, true)); }},
    {"str.lstrip", kStrip, [](Operands a) { return to_str(stripped(a, true, false)); }},
    {"str.rstrip", kStrip, [](Operands a) { return to_str(stripped(a, false, true)); }},
    {"str.replace", "(str, str, str) -> str; (str, str, str, int) -> str", replace},
    {"str.count", kFind, count},
    {"str.find", kFind, [](Operands a) { return find(a, false, false); }},
    {"str.rfind", kFind, [](Operands a) { return find(a, true, false); }},
    {"str.index", kFind, [](Operands a) { return find(a, false, true); }, kMayRaise},
    {"str.rindex", kFind, [](Operands a) { return find(a, true, true); }, kMayRaise},
    {"str.startswith", kAffix, [](Operands a) { return Datum(has_affix(a, false)); }},
    {"str.endswith", kAffix, [](Operands a) { return Datum(has_affix(a, true)); }},
    {"str.removeprefix", "(str, str) -> str", [](Operands a) { return has_affix(a, false) ? Datum(a[0].str().substr(a[1].str().size())) : a[0]; }},
    {"str.removesuffix", "(str, str) -> str", [](Operands a) { return has_affix(a, true) ? Datum(a[0].str().substr(0, a[0].str().size() - a[1].str().size())) : a[0]; }},
    {"str.ljust", kJustify, [](Operands a) { return justify(a, 0); }, kMayRaise},
    {"str.center", kJustify, [](Operands a) { return justify(a, 1); }, kMayRaise},
    {"str.rjust", kJustify, [](Operands a) { return justify(a, 2); }, kMayRaise},
    {"str.zfill", "(str, int) -> str", zero_fill},
};
// clang-format on

}  // namespace

std::span<const Builtin> string_builtins() { return kTable; }

}  // namespace rushlight::ir
