#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuner/manifest/formula.h"

namespace warptune {

struct ParameterSpec {
  std::string name;
  Formula values;
  std::optional<Formula> default_value;  // one value, or a list to choose from
};

struct Derived {
  std::string name;
  Formula formula;
};

// The only configurations that may be legal.
struct ConfigList {
  Formula rule;  // stands for the list among constraints: in messages, and by its text in keys
  std::vector<Value::List> configs;  // each has a value for every parameter, in their order

  static ConfigList Of(std::vector<Value::List> configs, const Location& where);
};

// What can be chosen of one kernel. It says nothing of how the kernel is built or launched, so it
// need not come from a manifest.
struct SpaceSpec {
  std::string name;
  std::string key;  // of all that its results depend on; the value lists are no part of it
  std::vector<ParameterSpec> parameters;
  std::vector<Formula> constraints;
  std::optional<ConfigList> listed;
  bool any_text = false;  // whether values may be other text than words, as no macro holds them
  std::optional<Formula> default_when;
  std::vector<Derived> default_cost;  // terms that see those before them; the last is the cost
  Location where;
};

}  // namespace warptune
