#pragma once

#include <set>
#include <string>

#include "expr/expression.h"

namespace warptune {

// The names in an expression tree, and their replacement by values.

v1::Expr NameExpr(const std::string& name);

// The parser marks a comprehension's variable, so that it is like no name that a user can write.
inline bool IsLoopVariable(const std::string& name) { return name.ends_with('#'); }

std::set<std::string> FreeNames(const v1::Expr& expr);

// Replaces the names that `known` has, and folds all that is then constant. A part that fails to
// evaluate is left as it is, since a condition may keep it from ever being reached.
v1::Expr Substitute(const v1::Expr& expr, const Scope& known);

}  // namespace warptune
