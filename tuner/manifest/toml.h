#pragma once

#include <string>

#include "tuner/manifest/field.h"

namespace warptune {

// Throws InvalidInput, with the line, also if the text nests too deeply or has too many values.
Field ParseToml(const std::string& text, const std::string& file);

}  // namespace warptune
