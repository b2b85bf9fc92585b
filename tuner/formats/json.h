#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tuner/manifest/formula.h"

namespace warptune {

// JSON as other tuners write it. Unlike a library's reader, this one keeps each value's line for
// messages, takes Python's NaN and Infinity, and gives what there is of an interrupted file.
struct JsonNode {
  enum class Kind : uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

  Kind kind = Kind::kNull;
  bool complete = true;  // false for the arrays and objects that the end of the text cut off
  int line = 0;
  std::string key;   // in its object
  std::string text;  // a string's contents; the spelling of any other scalar
  std::vector<JsonNode> children;

  // Throws InvalidInput, with the line.
  static JsonNode Parse(std::string_view text, const std::string& file);
};

// A node and its place. The document must outlive it. Whatever is asked of it and does not hold is
// thrown as InvalidInput. A null counts as absent, and numbers and strings stand for each other.
class JsonField {
 public:
  JsonField(const JsonNode& node, const std::string& file, std::string path = "")
      : node_(&node), where_{file, node.line, std::move(path)} {}

  const Location& where() const { return where_; }
  const std::string& key() const { return node_->key; }
  bool complete() const { return node_->complete; }
  bool is(JsonNode::Kind kind) const { return node_->kind == kind; }

  // Of an object.
  std::optional<JsonField> Find(std::string_view key) const;
  JsonField Require(std::string_view key) const;
  std::vector<JsonField> Members() const;
  void AllowOnly(std::string_view keys) const;  // separated by spaces

  // An array's elements. A lone value counts as one, and a missing key as none.
  std::vector<JsonField> Items() const;
  std::vector<JsonField> Items(std::string_view key) const;

  std::string Text() const;
  std::string Text(std::string_view key) const;  // empty if it is absent
  double Number() const;
  bool Boolean() const;
  Value Literal() const;  // a scalar; text that spells a number is one

 private:
  JsonField Member(const JsonNode& node) const;
  const std::vector<JsonNode>& Object() const;

  const JsonNode* node_;
  Location where_;
};

// The whole of `text` as an integer or a finite float.
std::optional<Value> ParseNumber(std::string_view text);

}  // namespace warptune
