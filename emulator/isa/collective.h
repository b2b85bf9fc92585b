#pragma once

#include "emulator/isa/decoder.h"

namespace warptune::emulator {

// bar.warp.sync, which is spelled as a barrier but meets like a shuffle.
Action DefineWarpSync(Decoder& decoder);

}  // namespace warptune::emulator
