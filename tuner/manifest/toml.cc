#include "tuner/manifest/toml.h"

#include <toml++/toml.h>

#include <algorithm>
#include <cmath>

namespace warptune {
namespace {

constexpr int kMaxTomlBrackets = 32;
constexpr int kMaxTomlKeyParts = 16;
constexpr int kMaxTomlValues = 500'000;

// The position of the last character of the string that opens at `start`.
size_t EndOfTomlString(std::string_view text, size_t start) {
  const char quote = text[start];
  const std::string_view triple = quote == '"' ? R"(""")" : "'''";
  const bool multiline = text.substr(start).starts_with(triple);
  for (size_t at = start + (multiline ? 3 : 1); at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (!multiline && text[at] == quote) {
      return at;
    } else if (multiline && text.substr(at).starts_with(triple)) {
      // The contents may end in two quotes of their own.
      return at + std::min(text.substr(at, 5).find_first_not_of(quote), size_t{5}) - 1;
    }
  }
  return text.size();
}

// toml++ bounds neither its memory nor how far a dotted key makes it recurse, so this comes first.
void CheckTomlLimits(std::string_view text, const std::string& file) {
  int brackets = 0, key_parts = 1, values = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto demand = [&](int count, int most, const char* things) {
      if (count <= most) return;
      const auto line = static_cast<int>(std::ranges::count(text.substr(0, at), '\n')) + 1;
      Location{file, line}.Limit(count, most, things);
    };
    switch (text[at]) {
      case '#':
        at = std::min(text.find('\n', at), text.size()) - 1;
        break;
      case '"':
      case '\'':
        at = EndOfTomlString(text, at);
        break;
      case '.':
        demand(++key_parts, kMaxTomlKeyParts, "parts in a dotted key");
        if (key_parts > 2) demand(++values, kMaxTomlValues, "values");  // A number has one dot.
        break;
      case ']':
      case '}':
        --brackets;
        break;
      case '[':
      case '{':
        demand(++brackets, kMaxTomlBrackets, "levels of nesting");
        [[fallthrough]];
      case ',':
      case '=':
        demand(++values, kMaxTomlValues, "values");
        [[fallthrough]];
      case '\n':
        key_parts = 1;
        break;
      default:
        break;
    }
  }
}

DocumentNode FromToml(const toml::node& toml, const std::string& file) {
  using Kind = DocumentNode::Kind;
  const int line = std::max(1, static_cast<int>(toml.source().begin.line));
  DocumentNode node(Kind::kDate);
  if (const auto* table = toml.as_table()) {
    Location{file, line}.Limit(table->size(), kMaxNames, "keys");
    std::vector<std::pair<std::string_view, const toml::node*>> members;
    for (const auto& [key, member] : *table) members.emplace_back(key.str(), &member);
    std::ranges::stable_sort(members, [](const auto& a, const auto& b) {
      return a.second->source().begin < b.second->source().begin;
    });
    node.kind = Kind::kTable;
    for (const auto& [key, member] : members) node.Add(std::string(key), FromToml(*member, file));
  } else if (const auto* array = toml.as_array()) {
    node.kind = Kind::kArray;
    for (const toml::node& item : *array) node.Add("", FromToml(item, file));
  } else if (const auto* real = toml.as_floating_point()) {
    node = std::isfinite(real->get()) ? Value(real->get()) : DocumentNode(Kind::kNumber);
  } else if (const auto* integer = toml.as_integer()) {
    node = Value(integer->get());
  } else if (const auto* boolean = toml.as_boolean()) {
    node = Value(boolean->get());
  } else if (const auto* string = toml.as_string()) {
    node = string->get();
  }
  node.line = line;
  return node;
}

}  // namespace

Field ParseToml(const std::string& text, const std::string& file) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw Location{file, 1}.Complain("the file is UTF-16; save it as UTF-8");
  }
  CheckTomlLimits(text, file);
  try {
    return {FromToml(toml::parse(text, std::string_view(file)), file), {file, 1}};
  } catch (const toml::parse_error& error) {
    throw Location{file, static_cast<int>(error.source().begin.line)}.Complain(
        std::string(error.description()));
  }
}

}  // namespace warptune
