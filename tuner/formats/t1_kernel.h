#pragma once

#include "tuner/formats/t1_arguments.h"

namespace warptune {

// Writes the [[kernel]] of a KernelSpecification, in either dialect. Paths in it start with
// `folder`, the way from the manifest to the T1 file. Throws InvalidInput.
void WriteT1Kernel(const JsonField& kernel, const T1Space& space, const T1Arguments& arguments,
                   const fs::path& folder, ManifestText& manifest);

}  // namespace warptune
