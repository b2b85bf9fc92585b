#pragma once

#include "emulator/isa/decoder.h"

namespace warptune::emulator {

// fence.proxy.tensormap::generic, with those modifiers and its ordering already taken.
Action DefineTensorMapFence(Decoder& decoder);

}  // namespace warptune::emulator
