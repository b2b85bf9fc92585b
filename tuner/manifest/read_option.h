#pragma once

#include <string>
#include <vector>

#include "tuner/manifest/field.h"
#include "tuner/manifest/template.h"

namespace warptune {

// Reads an [[option]] of a template with this `shape`, and declares the names that it brings.
OptionSpec ReadOption(const Field& table, const std::vector<std::string>& shape, Vocabulary& names);

}  // namespace warptune
