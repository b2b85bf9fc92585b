#pragma once

#include "emulator/ptx/syntax.h"

namespace warptune::emulator {

bool IsCubin(const char* image);

// The PTX that a cubin compiled with -lineinfo carries, with its source lines and register counts.
// As with the real driver, the image's length is whatever its header says.
Syntax ParseCubin(const char* image);

}  // namespace warptune::emulator
