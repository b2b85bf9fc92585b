#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <iterator>
#include <memory>

namespace warptune {
namespace {

// Whether the keys touch on a QWERTY keyboard, each row of which lies half a key to the right.
bool AreNeighbours(char a, char b) {
  constexpr std::string_view kKeys = "1234567890- qwertyuiop  asdfghjkl   zxcvbnm";
  constexpr size_t kRow = 12;
  const size_t first = kKeys.find(a), second = kKeys.find(b);
  if (first == std::string_view::npos || second == std::string_view::npos) return false;
  const size_t apart = std::max(first, second) - std::min(first, second);
  return apart == 1 || apart == kRow - 1 || apart == kRow;
}

// An edit distance in which the slips of a typist cost 1: two letters swapped, the next key, or a
// letter that is doubled, or is lost or added inside the word. Other edits tend to give another
// word, as from "min" to "sin" or from "tanh" to "tan", and cost 2.
size_t SlipDistance(std::string_view a, std::string_view b) {
  const auto to_drop = [](std::string_view word, size_t i) -> size_t {
    return i > 0 && (i + 1 < word.size() || word[i] == word[i - 1]) ? 1 : 2;
  };
  const auto to_replace = [](char x, char y) -> size_t {
    if (x == y) return 0;
    return AreNeighbours(x, y) ? 1 : 2;
  };
  std::vector<size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
  for (size_t j = 0; j < b.size(); ++j) row[j + 1] = row[j] + to_drop(b, j);
  for (size_t i = 0; i < a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = old[0] + to_drop(a, i);
    for (size_t j = 0; j < b.size(); ++j) {
      row[j + 1] = std::min(
          {old[j] + to_replace(a[i], b[j]), old[j + 1] + to_drop(a, i), row[j] + to_drop(b, j)});
      const bool swapped = i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j];
      if (swapped) row[j + 1] = std::min(row[j + 1], older[j - 1] + 1);
    }
  }
  return row.back();
}

// The length of the well-formed UTF-8 sequence that starts `text`, or 0.
size_t SequenceLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t point = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    point = point << 6 | (text[i] & 0x3f);
  }
  constexpr uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = point >= 0xd800 && point < 0xe000;
  return point >= kSmallest[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace

std::string Lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string Upper(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return upper;
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  const size_t first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlank) + 1 - first);
}

std::vector<std::string> Split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    if (const auto piece = Trim(text.substr(0, end)); !piece.empty()) pieces.emplace_back(piece);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

bool IsWordCharacter(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

bool IsIdentifier(std::string_view text) {
  return !text.empty() && !std::isdigit(static_cast<unsigned char>(text[0])) &&
         std::ranges::all_of(text, IsWordCharacter);
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  int64_t value = 0;
  const char *first = std::to_address(text.begin()), *last = first + text.size();
  const auto [end, error] = std::from_chars(first, last, value);
  if (error != std::errc() || end != last) return std::nullopt;
  return value;
}

std::string Suggest(std::string_view word, const std::vector<std::string>& known) {
  constexpr size_t kLongestWord = 64;  // The distance takes quadratic time.
  const std::string* best = nullptr;
  // One more than it may be. A lone letter is near too many others.
  size_t best_distance = std::min(word.size(), 2 + word.size() / 5);
  for (const std::string& candidate : known) {
    if (std::max(word.size(), candidate.size()) > kLongestWord) continue;
    const size_t distance = SlipDistance(Lower(word), Lower(candidate));
    if (distance < best_distance) {
      best = &candidate;
      best_distance = distance;
    }
  }
  if (best != nullptr) return fmt::format("did you mean '{}'?", *best);
  return known.empty() ? "there are none" : "expected one of: " + Join(known);
}

std::string Printable(std::string_view text, size_t limit) {
  std::string result;
  while (!text.empty() && result.size() < limit) {
    const size_t length = SequenceLength(text);
    const bool control = std::iscntrl(static_cast<unsigned char>(text[0]));
    if (length == 0 || (control && text[0] != '\n' && text[0] != '\t')) {
      result += '?';
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return text.empty() ? result : result + "...";
}

std::string FormatBytes(double bytes) {
  constexpr const char* kUnits[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, kUnits[unit]);
}

std::string FormatTime(double time_us) {
  if (time_us >= 1e6) return fmt::format("{:.3f} s", time_us / 1e6);
  if (time_us >= 1e3) return fmt::format("{:.3f} ms", time_us / 1e3);
  return fmt::format("{:.2f} us", time_us);
}

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace warptune
