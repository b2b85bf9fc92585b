#pragma once

#include <istream>
#include <string>

namespace warptune {

// Digests the rest of a stream of a user's data, with a secret of this user's home. So the result
// can go into a fact: those who lack the secret cannot test guesses of the data against it.
std::string PrivateDigest(std::istream& stream);

}  // namespace warptune
