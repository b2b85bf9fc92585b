#include "tuner/formats/manifest_text.h"

#include "base/text.h"
#include "tuner/formats/text_file.h"

namespace warptune {

void ManifestText::Table(const std::string& header, const Location& origin) {
  Line("", origin);
  Line(header, origin);
}

void ManifestText::Set(const std::string& key, const std::string& toml, const Location& origin) {
  Line(key + " = " + toml, origin);
}

void ManifestText::Line(const std::string& line, const Location& origin) {
  text += line + "\n";
  origins.push_back(origin);
}

void ManifestText::Note(const JsonField& field, const std::string& message) {
  notes.push_back(field.where().field + ": " + message);
}

void ManifestText::Refuse(const JsonField& field, const std::string& message) {
  refusals.push_back(field.where().Complain(message));
}

std::string ToToml(const Value& value) {
  if (value.is_string()) return Quoted(value.AsString());
  if (value.is_number()) return Lower(value.Repr());
  std::vector<std::string> items;
  for (const Value& item : value.AsList()) items.push_back(ToToml(item));
  return "[" + Join(items) + "]";
}

std::string TomlStrings(const std::vector<std::string>& strings) {
  return ToToml(Value(Value::List(strings.begin(), strings.end())));
}

}  // namespace warptune
