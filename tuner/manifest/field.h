#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tuner/manifest/document.h"

namespace warptune {

// A value in a document, and its place. It keeps the document alive. Whatever is asked of it and
// does not hold is thrown as InvalidInput with its file, line and path. A null counts as absent.
class Field {
 public:
  // `a_table` is what messages call one.
  Field(DocumentNode root, Location where, const char* a_table = "a table");

  const DocumentNode& node() const { return *node_; }
  const Location& where() const { return where_; }
  bool is_table() const { return node_->kind == DocumentNode::Kind::kTable; }
  bool is_array() const { return node_->kind == DocumentNode::Kind::kArray; }
  bool is_string() const { return node_->kind == DocumentNode::Kind::kString; }

  // Of a table.
  void AllowOnly(const std::vector<std::string>& keys) const;
  std::optional<Field> Find(std::string_view key) const;
  Field Require(std::string_view key) const;
  std::vector<std::pair<std::string, Field>> Entries() const;  // in the file's order

  // Those of the table under `key`; none if it is missing.
  std::vector<std::pair<std::string, Field>> Entries(std::string_view key) const;

  // The elements of the array under `key`. A lone value counts as one, and a missing key as none.
  std::vector<Field> Items(std::string_view key) const;
  std::vector<Field> Items() const;

  // For warptune's own files, in which each value has to be of the right type.
  std::string String() const;
  std::string Identifier() const;
  bool Boolean() const;
  Value Literal() const;
  size_t Choice(const std::vector<std::string>& choices) const;  // this string's position there

  // For other programs' files, in which numbers, booleans and strings stand for each other.
  std::string Text() const;
  std::string Text(std::string_view key) const;  // empty if it is absent
  double TextAsNumber() const;
  bool TextAsBoolean() const;
  Value TextAsValue() const;  // text that spells a number is one

  // A string is parsed, and any other value stands for itself.
  Formula ToFormula(const Vocabulary& names) const;
  Formula ToConstant(const Value& value) const { return {Constant(value), value.Repr(), where_}; }

  std::optional<Formula> FindFormula(std::string_view key, const Vocabulary& names) const;
  std::vector<Formula> Formulas(std::string_view key, const Vocabulary& names) const;

 private:
  // `step` extends the parent's path.
  Field(const Field& parent, const DocumentNode& child, const std::string& step);

  const std::vector<DocumentNode>& Members() const;
  Field Member(const DocumentNode& child) const;

  std::shared_ptr<const DocumentNode> node_;
  Location where_;
  const char* a_table_;
};

}  // namespace warptune
