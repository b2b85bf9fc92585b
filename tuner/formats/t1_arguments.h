#pragma once

#include <string>
#include <vector>

#include "tuner/formats/t1_space.h"

namespace warptune {

// Adds an [[argument]] for each of the KernelSpecification's, and an output's type as the dtype.
// Returns the names of those that the entry takes. Throws InvalidInput.
std::vector<std::string> AddT1Arguments(const Field& kernel, const T1Space& space,
                                        Translation& translation);

}  // namespace warptune
