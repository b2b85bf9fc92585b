#pragma once

#include <vector>

#include "tuner/manifest/field.h"
#include "tuner/manifest/template.h"

namespace warptune {

enum class KernelRole { kReference, kCandidate };

// Reads [reference] or one [[kernel]], with its sources. `owner` has its shape and arguments,
// but for `structs`, which are the tables of those that group others.
Kernel ReadKernel(const Field& table, KernelRole role, Vocabulary names,
                  const std::vector<Field>& structs, Template& owner);

// Reads the `derived` table, and adds its names.
std::vector<Derived> ReadDerived(const Field& table, Vocabulary& names);

}  // namespace warptune
