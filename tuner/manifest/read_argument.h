#pragma once

#include <vector>

#include "tuner/manifest/field.h"
#include "tuner/manifest/template.h"

namespace warptune {

enum class ArgumentOwner { kTemplate, kKernel };

// Reads one [[argument]] or [[kernel.argument]], and appends it.
void ReadArgument(const Field& table, ArgumentOwner owner, const Vocabulary& names,
                  std::vector<ArgumentSpec>& arguments);

// Whether the table describes a struct.
bool IsStruct(const Field& table);

// The canonical names in a `dtypes` list.
std::vector<std::string> ReadDTypes(const Field& table);

}  // namespace warptune
