#pragma once

#include <map>
#include <string>
#include <vector>

#include "warptune/v1/plan.pb.h"

namespace warptune {

// How a user's expression names its tensors. Both functions throw InvalidInput.

using Subscripts = std::map<std::string, std::vector<std::string>>;  // each name's axes

// Replaces `mask[K][N]` with `mask`, and `scale[0]` with `scale`, and returns what it took off.
Subscripts TakeSubscripts(v1::Expr& tree, const std::vector<std::string>& axes);

// The text that TakeSubscripts reads.
std::string Subscripted(const std::string& name, const std::vector<std::string>& axes);

// Gives each name that is none of `variables` the first of them that is still free, from left to
// right.
void AdoptNames(v1::Expr& tree, Subscripts& subscripts, const std::vector<std::string>& variables);

}  // namespace warptune
