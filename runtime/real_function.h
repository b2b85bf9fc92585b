#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/outline.h"

namespace warptune {

// A user's expression of some real variables, for kernels to compute. Its text reaches no compiler:
// code is generated from the checked tree. docs/templates.md says what it may contain.
class RealFunction {
 public:
  // Throws InvalidInput for bad syntax, an unknown name, and anything that is not a number.
  RealFunction(std::string_view text, const OptionSpec& option);

  // Of a problem's value for the option, which may be a preset's name.
  static RealFunction Chosen(const OptionSpec& option, const std::string& value);

  // The same for all texts that differ only in spacing, parentheses, the spelling of numbers, or
  // the user's own names. It parses to this function.
  const std::string& canonical_text() const { return canonical_text_; }

  bool Uses(const std::string& variable) const;

  // Those of the option's axes along which the variable varies. None, if it is not used.
  std::vector<std::string> AxesOf(const std::string& variable) const;

  // The option's, in order.
  const std::vector<std::string>& variables() const { return variables_; }

  // Without the subscripts, and with the option's names for the user's own.
  const v1::Expr& tree() const { return tree_; }

 private:
  std::vector<std::string> variables_, axes_;
  std::map<std::string, std::vector<std::string>> subscripts_;  // by variable
  v1::Expr tree_;
  std::string canonical_text_;
};

// What such an expression may call. All but min, max and where take one argument.
const std::vector<std::string>& RealFunctionNames();

}  // namespace warptune
