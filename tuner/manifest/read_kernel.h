#pragma once

#include <vector>

#include "tuner/manifest/field.h"
#include "tuner/manifest/template.h"

namespace warptune {

enum class KernelRole { kReference, kCandidate };

// Reads [reference] or one [[kernel]], with its sources. `owner` has its shape and arguments.
Kernel ReadKernel(const Field& table, KernelRole role, Vocabulary names, Template& owner);

// Reads the `derived` table, and adds its names.
std::vector<Derived> ReadDerived(const Field& table, Vocabulary& names);

}  // namespace warptune
