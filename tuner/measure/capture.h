#pragma once

#include "warptune/internal/worker.pb.h"

namespace warptune {

// Gives the rule what the capture has of its buffer: the inputs and the answer of the first set,
// the tolerances, and where to leave the outputs.
void ApplyCapture(const v1::Capture& capture, const v1::Capture::Buffer& buffer,
                  internal::BufferRule& rule);

}  // namespace warptune
