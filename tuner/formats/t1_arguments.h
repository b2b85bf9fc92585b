#pragma once

#include <string>
#include <vector>

#include "tuner/formats/t1_space.h"

namespace warptune {

struct T1Arguments {
  std::vector<std::string> passed;  // the entry's parameters
  std::string dtype = "f32";        // of an output
};

// Writes an [[argument]] for each of the KernelSpecification's. Throws InvalidInput.
T1Arguments WriteT1Arguments(const JsonField& kernel, const T1Space& space, ManifestText& manifest);

}  // namespace warptune
