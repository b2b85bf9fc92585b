#pragma once

#include <optional>
#include <vector>

#include "tuner/formats/manifest_text.h"
#include "tuner/manifest/template.h"

namespace warptune {

// A T1 file's ConfigurationSpace.
struct T1Space {
  struct Parameter {
    std::string name;
    Value::List values;
    std::optional<JsonField> default_value;
    Location where;
  };

  // Throws InvalidInput.
  explicit T1Space(const JsonField& root);

  const Parameter* Find(const std::string& name) const;

  // With parameters and constraints, and nothing else.
  Kernel ToKernel() const;

  // The keys and tables of a [[kernel]] that define its space. They have to be its last.
  void Write(ManifestText& manifest) const;

  std::vector<Parameter> parameters;
  std::vector<Formula> conditions;
  Location where;
};

}  // namespace warptune
