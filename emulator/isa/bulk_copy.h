#pragma once

#include "emulator/isa/decoder.h"

namespace warptune::emulator {

// cp.async.bulk and cp.reduce.async.bulk, with .async and .bulk already taken.
Action DefineBulkCopy(Decoder& decoder);

}  // namespace warptune::emulator
