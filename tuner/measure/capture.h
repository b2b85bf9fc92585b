#pragma once

#include <fstream>

#include "warptune/internal/worker.pb.h"

namespace warptune {

// Gives the rule what the capture has of its buffer: the inputs and the answer of the first set,
// the tolerances, and where to leave the outputs.
void ApplyCapture(const v1::Capture& capture, const v1::Capture::Buffer& buffer,
                  internal::BufferRule& rule);

// Opens it just after its token. Throws Unavailable if this process cannot.
std::fstream OpenCapture(const v1::Capture& capture, std::ios::openmode mode);

// Takes out of a failure on a user's data whatever could tell of them: what the kernel printed, and
// the addresses that it strayed to. If that changes the message, the new one and the old go to the
// end of `capture`, each with a NUL after it, where only its owner can read them.
void Conceal(v1::Failure& failure, const v1::Capture* capture = nullptr);

}  // namespace warptune
