#pragma once

#include <string_view>

#include "warptune/v1/plan.pb.h"

namespace warptune {

// Limits on a tree, which keep every later walk of it short and shallow.
inline constexpr size_t kMaxExpressionLength = 4096;
inline constexpr int kMaxExpressionDepth = 64;
inline constexpr int kMaxExpressionNodes = 10'000;

// Parses the grammar of docs/expressions.md, or throws InvalidInput naming the column. Which names
// and functions exist is not its concern. Comprehension variables are renamed, so that they cannot
// collide with any other name. Chains of operators may make it taller than kMaxExpressionDepth.
v1::Expr ParseExpression(std::string_view text);

// Throws InvalidInput if the tree is over the limits, as none in a message may be.
void CheckExpressionSize(const v1::Expr& expr);

}  // namespace warptune
