#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tuner/manifest/formula.h"

namespace warptune {

// A value in a document that was parsed from TOML or JSON, or translated from another document.
struct DocumentNode {
  enum class Kind : uint8_t { kNull, kBoolean, kNumber, kString, kDate, kArray, kTable };

  explicit DocumentNode(Kind kind = Kind::kNull) : kind(kind) {}
  DocumentNode(const Value& value);
  DocumentNode(std::string string) : kind(Kind::kString), text(std::move(string)) {}
  DocumentNode(const char* string) : DocumentNode(std::string(string)) {}
  DocumentNode(const std::vector<std::string>& strings);

  // Appends a table's member, or with an empty name an array's element. Errors in it will name
  // `place`, or else the place of this node.
  void Add(std::string name, DocumentNode child, std::optional<Location> place = {});

  Kind kind;
  bool complete = true;  // false for the arrays and tables that the end of the text cut off
  int line = 0;          // if it was parsed
  std::shared_ptr<const Location> origin;  // if it was translated
  std::string key;                         // in its table
  std::string text;                        // a string's contents; the spelling of any other scalar
  std::vector<DocumentNode> children;      // in the file's order
};

// The whole of `text` as an integer or a finite float.
std::optional<Value> ParseNumber(std::string_view text);

}  // namespace warptune
