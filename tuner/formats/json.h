#pragma once

#include <string>
#include <string_view>

#include "tuner/manifest/field.h"

namespace warptune {

// JSON as other tuners write it. Unlike a library's reader, this one keeps each value's line for
// messages, takes Python's NaN and Infinity, and gives what there is of an interrupted file. Throws
// InvalidInput, with the line.
Field ParseJson(std::string_view text, const std::string& file);

}  // namespace warptune
