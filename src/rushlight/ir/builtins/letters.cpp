// The methods of `str` that depend on the classes and the cases of its characters.

#include "rushlight/ir/builtins/tables.h"
#include "rushlight/ir/characters.h"
#include "rushlight/ir/str.h"

namespace rushlight::ir {
namespace {

size_t count_with(const Datum& text, unsigned traits) {
  size_t count = 0;
  for (std::string_view rest = text.str(); !rest.empty();)
    count += has_trait(take_first(rest), traits) ? 1 : 0;
  return count;
}

template <unsigned kTraits>
Datum consists_of(Operands a) {
  return !a[0].str().empty() && count_with(a[0], kTraits) == a[0].text().length();
}

template <unsigned kCase>
Datum has_case(Operands a) {
  const size_t count = count_with(a[0], kCase);
  return count > 0 && count == count_with(a[0], kCased);
}

Datum is_title(Operands a) {
  bool is_in_word = false;
  for (std::string_view rest = a[0].str(); !rest.empty();) {
    const char32_t code = take_first(rest);
    if (has_trait(code, kCased) && has_trait(code, kLower) != is_in_word) return false;
    is_in_word = has_trait(code, kCased);
  }
  return count_with(a[0], kCased) > 0;
}

/// Whether the nearest character that `take` finds, but for accents and the like, is a letter.
bool meets_letter(std::string_view text, char32_t (*take)(std::string_view&)) {
  while (!text.empty()) {
    if (const char32_t code = take(text); !has_trait(code, kCaseIgnorable))
      return has_trait(code, kCased);
  }
  return false;
}

enum class Change : uint8_t { Lower, Upper, Capitalize, Title, Swap };

Datum with_case(const Datum& text, Change change) {
  const std::string_view whole = text.str();
  std::string changed;
  changed.reserve(whole.size());
  bool is_in_word = false;
  for (std::string_view rest = whole; !rest.empty();) {
    const std::string_view before(whole.data(), whole.size() - rest.size());
    const char32_t code = take_first(rest);
    Case wanted = change == Change::Upper ? Case::Upper : Case::Lower;
    if (change == Change::Swap && !has_trait(code, kUpper | kLower)) {
      append(changed, code);
      continue;
    }
    if (change == Change::Swap && has_trait(code, kLower)) wanted = Case::Upper;
    if (change == Change::Title ? !std::exchange(is_in_word, has_trait(code, kCased))
                                : change == Change::Capitalize && before.empty())
      wanted = Case::Title;
    const bool is_last_sigma = code == U'Σ' && wanted == Case::Lower &&
                               meets_letter(before, take_last) && !meets_letter(rest, take_first);
    append_in_case(changed, is_last_sigma ? U'ς' : code, wanted);
  }
  return changed;
}

/// Most text is ASCII, whose cases differ in one bit.
template <Change kChange>
Datum with_one_case(Operands a) {
  if (!a[0].text().is_ascii()) return with_case(a[0], kChange);
  std::string changed = a[0].str();
  for (char& c : changed) {
    const auto place = static_cast<unsigned char>(c - (kChange == Change::Lower ? 'A' : 'a'));
    c = static_cast<char>(c ^ (place < 26 ? 'a' ^ 'A' : 0));
  }
  return changed;
}

constexpr const char* kTest = "(str) -> bool";
constexpr const char* kChange = "(str) -> str";

// clang-format off
constexpr Builtin kTable[] = {
    {"str.lower", kChange, with_one_case<Change::Lower>},
    {"str.upper", kChange, with_one_case<Change::Upper>},
    {"str.capitalize", kChange, [](Operands a) { return with_case(a[0], Change::Capitalize); }},
    {"str.title", kChange, [](Operands a) { return with_case(a[0], Change::Title); }},
    {"str.swapcase", kChange, [](Operands a) { return with_case(a[0], Change::Swap); }},
    {"str.isdigit", kTest, consists_of<kDigit>},
    {"str.isdecimal", kTest, consists_of<kDecimal>},
    {"str.isnumeric", kTest, consists_of<kNumeric>},
    {"str.isalpha", kTest, consists_of<kLetter>},
    {"str.isalnum", kTest, consists_of<kLetter | kNumeric>},
    {"str.isspace", kTest, consists_of<kSpace>},
    {"str.islower", kTest, has_case<kLower>},
    {"str.isupper", kTest, has_case<kUpper>},
    {"str.istitle", kTest, is_title},
    {"str.isprintable", kTest, [](Operands a) { return Datum(count_with(a[0], kPrintable) == a[0].text().length()); }},
    {"str.isascii", kTest, [](Operands a) { return Datum(a[0].text().is_ascii()); }},
};
// clang-format on

}  // namespace

std::span<const Builtin> letter_builtins() { return kTable; }

}  // namespace rushlight::ir
