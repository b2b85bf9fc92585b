#pragma once

#include <optional>
#include <vector>

#include "tuner/formats/translation.h"
#include "tuner/manifest/template.h"

namespace warptune {

// A T1 file's ConfigurationSpace.
struct T1Space {
  struct Parameter {
    std::string name;
    Value::List values;
    std::optional<Field> default_value;
    Location where;
  };

  // Leaves out the parameters and conditions that it refuses. Throws InvalidInput if there is no
  // space at all.
  T1Space(const Field& root, Translation& translation);

  const Parameter* Find(const std::string& name) const;

  SpaceSpec ToKernel() const;

  // Gives a [[kernel]] its parameters, defaults and constraints.
  void AddTo(DocumentNode& kernel, Translation& translation) const;

  std::vector<Parameter> parameters;
  std::vector<Formula> conditions;
  Location where;
};

}  // namespace warptune
