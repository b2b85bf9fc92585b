#include "runtime/entry.h"

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/digest.h"
#include "base/text.h"

namespace warptune {
namespace {

// Empty if it is no mangled name.
std::string Demangled(const std::string& symbol) {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : "";
}

// A mangled name without the numbers in its references to its own earlier parts, as in `S2_`.
std::string WithoutReferences(std::string_view symbol) {
  std::string kept;
  for (size_t at = 0; at < symbol.size(); ++at) {
    kept += symbol[at];
    const size_t end = symbol.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", at + 1);
    if (symbol[at] == 'S' && end != std::string_view::npos && symbol[end] == '_') at = end - 1;
  }
  return kept;
}

}  // namespace

std::string EntryLabel(const std::string& entry) {
  return IsIdentifier(entry) ? entry : "wt_entry_" + Digest(entry).substr(0, 16);
}

EntrySymbols::EntrySymbols(std::string_view code) {
  for (size_t at = 0; (at = code.find("_Z", at)) != std::string_view::npos;) {
    const std::string_view rest = code.substr(at);
    const auto end = std::ranges::find_if_not(rest, IsWordCharacter);
    at += mangled_.emplace(rest.begin(), end).first->size();
  }
}

std::string EntrySymbols::Of(const std::string& entry) const {
  const std::string label = EntryLabel(entry);
  // The symbol goes on with the parameters' types, and the build has proved that there is no
  // overload. Clang marks a static function with an L.
  std::string symbol = StartingWith(fmt::format("_Z{}{}", label.size(), label));
  if (symbol.empty()) symbol = StartingWith(fmt::format("_ZL{}{}", label.size(), label));
  if (symbol.empty()) return entry;
  if (label == entry) return symbol;

  // Those numbers are the only way in which a name differs inside another. They seldom tell two
  // kernels apart, and the demangler, which may be older than the compiler, is needed only then.
  const std::string marker = WithoutReferences(symbol);
  std::vector<std::string> matches;
  for (const std::string& name : mangled_) {
    if (marker.ends_with("IL" + WithoutReferences(name) + "EEvv")) matches.push_back(name);
  }
  if (matches.size() == 1) return matches.front();
  const std::string text = Demangled(symbol);
  const size_t open = text.find('<'), close = text.rfind('>');
  if (open == std::string::npos || close == std::string::npos) return entry;
  const std::string wanted(Trim(std::string_view(text).substr(open + 1, close - open - 1)));
  const auto found = std::ranges::find(matches, wanted, Demangled);
  return found == matches.end() ? wanted : *found;
}

std::string EntrySymbols::StartingWith(const std::string& prefix) const {
  const auto first = mangled_.lower_bound(prefix);
  return first != mangled_.end() && first->starts_with(prefix) ? *first : "";
}

}  // namespace warptune
