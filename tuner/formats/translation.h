#pragma once

#include <string>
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
  void Refuse(const Field& field, const std::string& message);

  // The manifest as TOML. Unlike toml++'s printer, it keeps the order of the parameters.
  std::string ToToml() const;
};

}  // namespace warptune
