#pragma once

#include <string>
#include <vector>

#include "tuner/search/config_space.h"
#include "tuner/search/prior_model.h"

namespace warptune {

// The names and values behind one kernel's digits.
struct Legend {
  std::string kernel;
  std::vector<std::string> parameters;
  std::vector<Value::List> values;
  std::vector<uint32_t> defaults;  // what stands for a parameter that a trial lacks
};

std::vector<Legend> LegendsOf(const ConfigSpace& space);

// The trials whose values the legends list, as points. A trial belongs to the kernel of its name,
// or, if either has no name, to the first kernel whose every varying parameter it sets.
Prior ToPrior(const std::vector<v1::Trial>& trials, const std::vector<Legend>& legends);

// How much two contexts of one template differ, in about doublings of one dimension.
double Remoteness(const v1::Context& a, const v1::Context& b);

}  // namespace warptune
