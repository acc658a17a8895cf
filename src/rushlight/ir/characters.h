// Code points: their UTF-8, their classes and their cases, as Python has them.
#pragma once

#include <cstdint>
#include <string>

namespace rushlight::ir {

/// Whether the byte is not the first of its code point.
inline bool is_continuation(char byte) { return (byte & 0xc0) == 0x80; }

/// Cuts the first code point, or the last, off a text that is not empty.
char32_t take_first(std::string_view& text);
char32_t take_last(std::string_view& text);

void append(std::string& text, char32_t code);

std::u32string decode(std::string_view text);
std::string encode(std::u32string_view codes);

/// tools/unicode_tables.py lists them in the same order.
enum Trait : uint16_t {
  kLetter = 1 << 0,
  kDecimal = 1 << 1,
  kDigit = 1 << 2,
  kNumeric = 1 << 3,
  kLower = 1 << 4,
  kUpper = 1 << 5,
  kCased = 1 << 6,  // Lower, upper or title case.
  kCaseIgnorable = 1 << 7,
  kPrintable = 1 << 8,
  kSpace = 1 << 9,
};

/// Whether the code point has any of the traits.
bool has_trait(char32_t code, unsigned traits);

enum class Case : uint8_t { Lower, Upper, Title };

/// Appends what the code point is in that case, which may be up to three.
void append_in_case(std::string& text, char32_t code, Case wanted);

}  // namespace rushlight::ir
