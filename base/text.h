#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warptune {

std::string Lower(std::string_view text);
std::string Upper(std::string_view text);
std::string_view Trim(std::string_view text);

// Splits at any of `separators`, trims the pieces and drops the empty ones.
std::vector<std::string> Split(std::string_view text, std::string_view separators);

template <class Strings>
std::string Join(const Strings& strings, std::string_view separator = ", ") {
  std::string joined;
  bool first = true;
  for (const auto& string : strings) {
    if (!first) joined += separator;
    joined += string;
    first = false;
  }
  return joined;
}

// The `name` member of each item.
template <class Items>
std::vector<std::string> NamesOf(const Items& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.emplace_back(item.name);
  return names;
}

bool IsWordCharacter(char c);  // a letter, a digit or _
bool IsIdentifier(std::string_view text);

// A whole decimal integer, or nothing if `text` is anything else or out of range.
std::optional<int64_t> ParseInteger(std::string_view text);

// Ends a message about the unknown `word`: "did you mean 'x'?" if it is a likely slip for that, and
// otherwise "expected one of: …".
std::string Suggest(std::string_view word, const std::vector<std::string>& known);

// At most about `limit` bytes of `text`, as valid UTF-8 without control characters but for line
// ends and tabs. Compilers' logs pass through here before they are stored or sent.
std::string Printable(std::string_view text, size_t limit = 4000);

std::string FormatBytes(double bytes);
std::string FormatTime(double time_us);

// The variable's value; empty if it is not set.
std::string Environment(const char* name);

}  // namespace warptune
