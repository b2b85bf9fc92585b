#pragma once

#include <vector>

#include "tuner/manifest/template.h"
#include "tuner/manifest/toml_field.h"

namespace warptune {

enum class KernelRole { kReference, kCandidate };

// Reads [reference] or one [[kernel]], with its sources. `owner` has its shape and arguments.
Kernel ReadKernel(const TomlField& table, KernelRole role, Vocabulary names, Template& owner);

// Reads the `derived` table, and adds its names.
std::vector<Derived> ReadDerived(const TomlField& table, Vocabulary& names);

}  // namespace warptune
