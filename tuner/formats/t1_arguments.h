#pragma once

#include <string>
#include <vector>

#include "tuner/formats/t1.h"
#include "tuner/formats/t1_space.h"

namespace warptune {

// Adds an [[argument]] for each of the KernelSpecification's, an output's type as the dtype, and
// what outputs are compared with. Paths start with `folder`, the way from the manifest to the T1
// file. Returns the names of the arguments that the entry takes.
std::vector<std::string> AddT1Arguments(const Field& kernel, const T1Space& space,
                                        const fs::path& folder, T1Outputs outputs,
                                        Translation& translation);

}  // namespace warptune
