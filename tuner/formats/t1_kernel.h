#pragma once

#include "tuner/formats/t1_arguments.h"

namespace warptune {

// The KernelSpecification's entry as one word: `ns::f<float, 4>` is `ns_f_float_4`.
std::string T1KernelName(const Field& kernel);

// Adds the [[kernel]] of a KernelSpecification, in either dialect, which takes the arguments in
// `passed`. Paths in it start with `folder`, the way from the manifest to the T1 file. Throws
// InvalidInput.
void AddT1Kernel(const Field& kernel, const T1Space& space, const std::vector<std::string>& passed,
                 const fs::path& folder, Translation& translation);

}  // namespace warptune
