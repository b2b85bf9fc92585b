#pragma once

#include <cstdint>
#include <istream>
#include <string>

namespace warptune {

// Digests the rest of a stream of a user's data, or its next `bytes`, with a secret of this user's
// home. So the result can go into a fact: those who lack the secret cannot test guesses of the data
// against it.
std::string PrivateDigest(std::istream& stream, int64_t bytes = INT64_MAX);

}  // namespace warptune
