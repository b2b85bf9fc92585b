#include "tuner/manifest/read_option.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/real_function.h"

namespace warptune {
namespace {

// Kernels get a variable's axes as the bits of an int.
constexpr size_t kMaxOptionAxes = 16;

std::vector<std::string> ReadDistinctWords(const std::vector<Field>& items) {
  std::vector<std::string> words;
  for (const Field& item : items) {
    if (std::ranges::count(words, item.Identifier()) > 0) {
      throw item.where().Complain("is listed twice");
    }
    words.push_back(item.Identifier());
  }
  return words;
}

std::string ReadCanonicalText(const Field& field, const OptionSpec& option) {
  return field.where().Blame(
      [&, text = field.String()] { return RealFunction(text, option).canonical_text(); });
}

void ReadExpressionOption(const Field& table, const std::vector<std::string>& shape,
                          OptionSpec& option) {
  option.variables = ReadDistinctWords(table.Require("variables").Items());
  if (option.variables.empty()) throw table.Require("variables").where().Complain("is empty");
  for (const Field& item : table.Items("axes")) item.Choice(shape);
  option.axes = ReadDistinctWords(table.Items("axes"));
  if (option.axes.size() > kMaxOptionAxes) {
    throw table.Require("axes").where().Complain(fmt::format("has over {}", kMaxOptionAxes));
  }
  if (const auto field = table.Find("any_names")) option.any_names = field->Boolean();

  if (!table.Find("presets") && table.Find("default")) {
    option.default_value = Value(ReadCanonicalText(table.Require("default"), option));
    return;
  }
  for (const auto& [name, field] : table.Require("presets").Entries()) {
    if (!IsIdentifier(name) || std::ranges::count(option.variables, Lower(name), Lower) > 0) {
      throw field.where().Complain("a preset's name must be a word, and not a variable's");
    }
    option.presets[name] = ReadCanonicalText(field, option);
    option.values.emplace_back(name);
  }
  if (option.values.empty()) throw table.Require("presets").where().Complain("is empty");
}

void ReadChoiceOption(const Field& table, OptionSpec& option) {
  for (const Field& item : table.Items("values")) {
    const Value& value = option.values.emplace_back(item.Literal());
    if (!value.is_integer()) item.Identifier();
  }
  if (option.values.empty()) option.values = {Value(false), Value(true)};
  if (const auto field = table.Find("implicit")) option.implicit = field->Boolean();
}

Value ReadListedDefault(const Field& table, const Value::List& values) {
  const auto field = table.Find("default");
  if (!field) return values.front();
  const auto found = std::ranges::find(values, field->Literal());
  if (found == values.end()) throw field->where().Complain("is not among the values");
  return *found;
}

}  // namespace

OptionSpec ReadOption(const Field& table, const std::vector<std::string>& shape,
                      Vocabulary& names) {
  const auto type = table.Find("type");
  const bool is_expression = type && type->Choice({"choice", "expression"}) == 1;
  is_expression
      ? table.AllowOnly({"name", "type", "variables", "presets", "default", "axes", "any_names"})
      : table.AllowOnly({"name", "type", "values", "default", "implicit"});
  OptionSpec option{.name = table.Require("name").Identifier()};
  is_expression ? ReadExpressionOption(table, shape, option) : ReadChoiceOption(table, option);
  if (!option.values.empty()) option.default_value = ReadListedDefault(table, option.values);

  table.where().Blame([&] { names.Declare(option.name); });
  if (!option.axes.empty()) {
    names.DeclareBuiltin(option.name + ".variables");
    for (const std::string& variable : option.variables) {
      names.DeclareBuiltin(option.name + "." + variable);
    }
  }
  return option;
}

}  // namespace warptune
