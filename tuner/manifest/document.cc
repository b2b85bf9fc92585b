#include "tuner/manifest/document.h"

#include <charconv>
#include <cmath>

#include "base/text.h"

namespace warptune {

DocumentNode::DocumentNode(const Value& value) : kind(Kind::kArray) {
  if (value.is_list()) {
    children.assign(value.AsList().begin(), value.AsList().end());
    return;
  }
  kind = value.is_string() ? Kind::kString : value.is_bool() ? Kind::kBoolean : Kind::kNumber;
  text = value.is_string() ? value.AsString() : Lower(value.Repr());
}

DocumentNode::DocumentNode(const std::vector<std::string>& strings)
    : kind(Kind::kArray), children(strings.begin(), strings.end()) {}

void DocumentNode::Add(std::string name, DocumentNode child, std::optional<Location> place) {
  child.key = std::move(name);
  if (place) child.origin = std::make_shared<const Location>(*std::move(place));
  children.push_back(std::move(child));
}

std::optional<Value> ParseNumber(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (const auto integer = ParseInteger(text)) return Value(*integer);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool whole = error == std::errc() && end == text.data() + text.size();
  return whole && std::isfinite(number) ? std::optional(Value(number)) : std::nullopt;
}

}  // namespace warptune
