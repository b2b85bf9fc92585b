#pragma once

#include <string>
#include <vector>

#include "tuner/formats/json.h"

namespace warptune {

// A native manifest that is being written from another file. It remembers where each line came
// from, so that errors in it can name the place that the user wrote.
struct ManifestText {
  std::string text;
  std::vector<Location> origins;   // for each line
  std::vector<std::string> notes;  // what is done otherwise than the file says, to no harm
  std::vector<Error> refusals;     // what cannot be honoured; the text leaves it out

  void Table(const std::string& header, const Location& origin);
  void Set(const std::string& key, const std::string& toml, const Location& origin);
  void Line(const std::string& line, const Location& origin);

  void Note(const JsonField& field, const std::string& message);
  void Refuse(const JsonField& field, const std::string& message);
};

std::string ToToml(const Value& value);
std::string TomlStrings(const std::vector<std::string>& strings);

}  // namespace warptune
