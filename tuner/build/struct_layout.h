#pragma once

#include <functional>
#include <map>

#include "tuner/manifest/template.h"

namespace warptune {

// Places the members of one plan's structs by C's rules, where the manifest does not say otherwise.
class StructLayouts {
 public:
  using Evaluator = std::function<int64_t(const Formula&)>;

  // Completes the plan's last argument, which `spec` describes. The members of an inner struct
  // become its own. Throws InvalidInput, with the place, if members overlap or do not fit.
  void LayOut(const ArgumentSpec& spec, v1::LaunchPlan& plan, const Evaluator& evaluate);

 private:
  std::map<int, int64_t> alignments_;  // by the struct's index among the arguments
};

}  // namespace warptune
