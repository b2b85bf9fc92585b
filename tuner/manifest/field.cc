#include "tuner/manifest/field.h"

#include <algorithm>

#include "base/text.h"

namespace warptune {

Field::Field(DocumentNode root, Location where, const char* a_table)
    : node_(std::make_shared<const DocumentNode>(std::move(root))),
      where_(std::move(where)),
      a_table_(a_table) {}

Field::Field(const Field& parent, const DocumentNode& child, const std::string& step)
    : node_(parent.node_, &child),
      where_(child.origin ? *child.origin : parent.where_),
      a_table_(parent.a_table_) {
  if (child.line == 0) return;
  where_.line = child.line;
  where_.field += step;
}

const std::vector<DocumentNode>& Field::Members() const {
  if (!is_table()) throw where_.Complain(fmt::format("expected {}", a_table_));
  return node_->children;
}

Field Field::Member(const DocumentNode& child) const {
  constexpr size_t kMaxKeyInPath = 200;  // Every field below carries a copy of it.
  return {*this, child, (where_.field.empty() ? "" : ".") + child.key.substr(0, kMaxKeyInPath)};
}

void Field::AllowOnly(const std::vector<std::string>& keys) const {
  for (const auto& [key, field] : Entries()) {
    if (std::ranges::count(keys, key) == 0) {
      throw field.where().Complain(fmt::format("unknown key '{}'; {}", key, Suggest(key, keys)));
    }
  }
}

std::optional<Field> Field::Find(std::string_view key) const {
  std::optional<Field> found;
  for (const DocumentNode& child : Members()) {
    if (child.key != key || child.kind == DocumentNode::Kind::kNull) continue;
    if (found) throw Member(child).where().Complain("is given twice");
    found = Member(child);
  }
  return found;
}

Field Field::Require(std::string_view key) const {
  if (auto field = Find(key)) return *std::move(field);
  for (const auto& [other, field] : Entries()) {
    if (Lower(Trim(other)) != Lower(key)) continue;
    throw field.where().Complain(fmt::format("should be spelt '{}'", key));
  }
  throw where_.Complain(fmt::format("'{}' is missing", key));
}

std::vector<std::pair<std::string, Field>> Field::Entries() const {
  std::vector<std::pair<std::string, Field>> entries;
  for (const DocumentNode& child : Members()) {
    if (child.kind != DocumentNode::Kind::kNull) entries.emplace_back(child.key, Member(child));
  }
  return entries;
}

std::vector<std::pair<std::string, Field>> Field::Entries(std::string_view key) const {
  if (const auto field = Find(key)) return field->Entries();
  return {};
}

std::vector<Field> Field::Items(std::string_view key) const {
  if (const auto field = Find(key)) return field->Items();
  return {};
}

std::vector<Field> Field::Items() const {
  if (!is_array()) return {*this};
  std::vector<Field> items;
  items.reserve(node_->children.size());
  for (const DocumentNode& child : node_->children) {
    items.push_back({*this, child, fmt::format("[{}]", items.size())});
  }
  return items;
}

std::string Field::String() const {
  if (!is_string()) throw where_.Complain("expected a string");
  return node_->text;
}

std::string Field::Identifier() const {
  std::string name = String();
  if (!IsIdentifier(name)) {
    throw where_.Complain(fmt::format("'{}' is not a name of letters, digits and _", name));
  }
  return name;
}

bool Field::Boolean() const {
  if (node_->kind != DocumentNode::Kind::kBoolean) throw where_.Complain("expected true or false");
  return node_->text == "true";
}

Value Field::Literal() const {
  if (is_string()) return Value(String());
  if (node_->kind == DocumentNode::Kind::kBoolean) return Value(Boolean());
  if (node_->kind == DocumentNode::Kind::kNumber) {
    if (const auto number = ParseNumber(node_->text)) return *number;
    throw where_.Complain("expected a finite number");
  }
  if (!is_array()) throw where_.Complain("expected a number, a boolean, a string or a list");
  Value::List values;
  for (const Field& item : Items()) values.push_back(item.Literal());
  return Value(std::move(values));
}

size_t Field::Choice(const std::vector<std::string>& choices) const {
  const std::string word = String();
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end()) {
    throw where_.Complain(fmt::format("unknown value '{}'; {}", word, Suggest(word, choices)));
  }
  return found - choices.begin();
}

std::string Field::Text() const {
  if (is_array() || is_table() || node_->kind == DocumentNode::Kind::kNull) {
    throw where_.Complain("expected a string or a number");
  }
  const std::string_view text = Trim(node_->text);
  return Printable(text, text.size() + 1);
}

std::string Field::Text(std::string_view key) const {
  const auto field = Find(key);
  return field ? field->Text() : "";
}

double Field::TextAsNumber() const {
  if (const auto number = ParseNumber(Text())) return number->AsFloat();
  const bool comma = Text().find(',') != std::string::npos;
  throw where_.Complain(fmt::format("expected a number, got '{}'{}", Text(),
                                    comma ? "; write it with a decimal point and no commas" : ""));
}

bool Field::TextAsBoolean() const {
  const std::string word = Lower(Text());
  if (word == "true" || word == "false") return word == "true";
  if (const auto number = ParseNumber(word)) return number->IsTrue();
  throw where_.Complain(fmt::format("expected true or false, got '{}'", Text()));
}

Value Field::TextAsValue() const {
  if (node_->kind == DocumentNode::Kind::kBoolean) return Value(Boolean());
  return ParseNumber(Text()).value_or(Value(Text()));
}

Formula Field::ToFormula(const Vocabulary& names) const {
  return is_string() ? names.Parse(String(), where_) : ToConstant(Literal());
}

std::optional<Formula> Field::FindFormula(std::string_view key, const Vocabulary& names) const {
  const auto field = Find(key);
  return field ? std::optional(field->ToFormula(names)) : std::nullopt;
}

std::vector<Formula> Field::Formulas(std::string_view key, const Vocabulary& names) const {
  std::vector<Formula> formulas;
  for (const Field& item : Items(key)) formulas.push_back(item.ToFormula(names));
  return formulas;
}

}  // namespace warptune
