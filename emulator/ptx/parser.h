#pragma once

#include <string_view>

#include "emulator/ptx/syntax.h"

namespace warptune::emulator {

// Throws kInvalidPtx, with the line, for text that is not PTX.
Syntax ParsePtx(std::string_view text);

}  // namespace warptune::emulator
