#pragma once

#include <toml++/toml.h>

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tuner/manifest/formula.h"

namespace warptune {

// A value in a TOML document, which must outlive it. Whatever is asked of it and does not hold is
// thrown as InvalidInput with its file, line and path.
class TomlField {
 public:
  // `origins`, if given, has for each line the place that stands for it. It must outlive the
  // fields.
  static toml::table Parse(const std::string& text, const std::string& file,
                           std::span<const Location> origins = {});

  TomlField(const toml::node& node, std::string file, std::string path = "",
            std::span<const Location> origins = {});

  const Location& where() const { return where_; }
  bool is_table() const { return node_->is_table(); }
  bool is_array() const { return node_->is_array(); }
  bool is_string() const { return node_->is_string(); }

  // Of a table.
  void AllowOnly(const std::vector<std::string>& keys) const;
  std::optional<TomlField> Find(const std::string& key) const;
  TomlField Require(const std::string& key) const;
  std::vector<std::pair<std::string, TomlField>> Entries() const;  // in the file's order

  // Those of the table under `key`; none if it is missing.
  std::vector<std::pair<std::string, TomlField>> Entries(const std::string& key) const;

  // The elements of the array under `key`. A lone value counts as one, and a missing key as none.
  std::vector<TomlField> Items(const std::string& key) const;
  std::vector<TomlField> Items() const;

  std::string String() const;
  std::string Identifier() const;
  bool Boolean() const;
  Value Literal() const;

  // The position in `choices` of this string.
  size_t Choice(const std::vector<std::string>& choices) const;

  // A string is parsed, and any other value stands for itself.
  Formula ToFormula(const Vocabulary& names) const;
  Formula ToConstant(const Value& value) const { return {Constant(value), value.Repr(), where_}; }

  std::optional<Formula> FindFormula(const std::string& key, const Vocabulary& names) const;
  std::vector<Formula> Formulas(const std::string& key, const Vocabulary& names) const;

 private:
  const toml::table& Table() const;
  TomlField Child(const toml::node& node, std::string_view key) const;

  const toml::node* node_;
  std::span<const Location> origins_;
  Location where_;
};

}  // namespace warptune
