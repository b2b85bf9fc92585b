#pragma once

#include <vector>

#include "tuner/manifest/template.h"
#include "tuner/manifest/toml_field.h"

namespace warptune {

enum class ArgumentOwner { kTemplate, kKernel };

// Reads one [[argument]] or [[kernel.argument]], and appends it.
void ReadArgument(const TomlField& table, ArgumentOwner owner, const Vocabulary& names,
                  std::vector<ArgumentSpec>& arguments);

// The canonical names in a `dtypes` list.
std::vector<std::string> ReadDTypes(const TomlField& table);

}  // namespace warptune
