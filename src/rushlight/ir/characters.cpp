#include "rushlight/ir/characters.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

namespace rushlight::ir {
namespace {

struct CaseRun {
  uint32_t first : 21, count : 10, skips_one : 1;
  int32_t shift;
};

struct Expansion {
  char16_t code, first, second, third = 0;
};

#include "rushlight/ir/unicode_tables.inc"

constexpr int kSetBits = 5;
constexpr uint32_t kSetMask = (1 << kSetBits) - 1;

/// Each run's first code point, above the number of its set of traits. The packed form has the
/// run's length in that place, and takes seven bits to a byte.
std::vector<uint32_t> unpack_runs() {
  std::vector<uint32_t> runs;
  for (uint32_t first = 0, number = 0, shift = 0; const uint32_t byte : kPackedRuns) {
    number |= (byte & 0x7f) << std::exchange(shift, shift + 7);
    if (byte > 0x7f) continue;
    runs.push_back(first << kSetBits | (number & kSetMask));
    first += number >> kSetBits;
    number = shift = 0;
  }
  return runs;
}

unsigned search_traits(char32_t code) {
  static const auto* const kRuns = new auto(unpack_runs());  // Threads may outlive the statics.
  return kTraitSets[std::ranges::upper_bound(*kRuns, code << kSetBits | kSetMask)[-1] & kSetMask];
}

/// False if the tables do not have the code point.
bool append_changed(std::string& text, char32_t code, std::span<const CaseRun> runs,
                    std::span<const Expansion> expansions) {
  const auto long_form = std::ranges::lower_bound(expansions, code, {}, &Expansion::code);
  if (long_form != expansions.end() && long_form->code == code) {
    for (const char16_t part : {long_form->first, long_form->second, long_form->third}) {
      if (part != 0) append(text, part);
    }
    return true;
  }
  const auto next =
      std::ranges::partition_point(runs, [&](const CaseRun& run) { return run.first <= code; });
  if (next == runs.begin()) return false;
  const CaseRun& run = next[-1];
  const uint32_t distance = code - run.first;
  if ((distance & run.skips_one) != 0 || distance >> run.skips_one >= run.count) return false;
  return append(text, code + run.shift), true;
}

}  // namespace

char32_t take_first(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  char32_t code = lead & (lead < 0x80 ? 0x7f : lead < 0xe0 ? 0x1f : lead < 0xf0 ? 0x0f : 0x07);
  size_t size = 1;
  for (; size < text.size() && is_continuation(text[size]); ++size)
    code = code << 6 | (text[size] & 0x3f);
  text.remove_prefix(size);
  return code & 0x1fffff;
}

char32_t take_last(std::string_view& text) {
  size_t start = text.size() - 1;
  while (start > 0 && is_continuation(text[start])) --start;
  std::string_view last = text.substr(start);
  text.remove_suffix(last.size());
  return take_first(last);
}

void append(std::string& text, char32_t code) {
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>((tail == 0 ? 0 : 0xff80 >> tail) | code >> 6 * tail);
  for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

std::u32string decode(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) codes += take_first(text);
  return codes;
}

std::string encode(std::u32string_view codes) {
  std::string text;
  for (const char32_t code : codes) append(text, code);
  return text;
}

bool has_trait(char32_t code, unsigned traits) {
  return ((code < std::size(kAsciiTraits) ? kAsciiTraits[code] : search_traits(code)) & traits) !=
         0;
}

void append_in_case(std::string& text, char32_t code, Case wanted) {
  if (code < std::size(kAsciiTraits)) {
    const bool changes = has_trait(code, wanted == Case::Lower ? kUpper : kLower);
    text += static_cast<char>(changes ? code ^ 'a' ^ 'A' : code);
    return;
  }
  // The tables of title case have only what differs from upper case.
  if (wanted == Case::Title && append_changed(text, code, kTitleRuns, kTitleExpansions)) return;
  if (!(wanted == Case::Lower ? append_changed(text, code, kLowerRuns, kLowerExpansions)
                              : append_changed(text, code, kUpperRuns, kUpperExpansions)))
    append(text, code);
}

}  // namespace rushlight::ir
