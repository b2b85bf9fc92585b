#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "warptune/v1/plan.pb.h"

namespace warptune {

// A user's expression of some real variables, for kernels to compute. Its text reaches no compiler:
// code is generated from the checked tree. docs/templates.md says what it may contain.
class RealFunction {
 public:
  static constexpr const char* kHeader = "warptune/math.cuh";

  // Throws InvalidInput for bad syntax, an unknown name, and anything that is not a number.
  RealFunction(std::string_view text, std::vector<std::string> variables);

  // The same for all texts that differ only in spacing, parentheses or the spelling of numbers.
  // It parses to this function.
  const std::string& canonical_text() const { return canonical_text_; }

  bool Uses(const std::string& variable) const;

  // Defines `template <class Real> Real name(Real...)`, which takes the variables in order and has
  // no branches. It needs kHeader.
  std::string ToCpp(const std::string& name) const;

 private:
  std::vector<std::string> variables_;
  v1::Expr tree_;
  std::string canonical_text_;
};

}  // namespace warptune
