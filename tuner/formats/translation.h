#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tuner/manifest/field.h"

namespace warptune {

// A native manifest that is made from another kind of file. Its nodes know where they came from, so
// errors in it name the place that the user wrote.
struct Translation {
  DocumentNode manifest{DocumentNode::Kind::kTable};
  Location where;
  std::vector<std::string> notes;  // what is done otherwise than the file says, to no harm
  std::vector<Error> refusals;     // what cannot be honoured; the manifest leaves it out

  void Note(const Field& field, const std::string& message);

  // Both throw the first refusal once there are too many to be worth listing.
  void Refuse(const Field& field, const std::string& message);
  void Attempt(const std::function<void()>& translate_part);  // what it throws is a refusal

  // For a table that says what to compute. A key that is not among the space-separated `known` ones
  // is refused, unless it is empty or named like a remark.
  void RefuseUnknownKeys(const Field& table, std::string_view known);

  // For any other table.
  void NoteUnknownKeys(const Field& table, std::string_view known);

  // Throws the first refusal, if there is one.
  void RequireWhole() const;

  // The manifest as TOML. Unlike toml++'s printer, it keeps the order of the parameters.
  std::string ToToml() const;
};

}  // namespace warptune
