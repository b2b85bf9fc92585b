#pragma once

#include <span>

#include "base/random.h"
#include "runtime/layout.h"
#include "warptune/internal/worker.pb.h"

namespace warptune {

// Writes every element of the buffer at `data`.
void GenerateInput(const internal::Generator& generator, const BufferLayout& layout, Random random,
                   std::byte* data);

// Fills `bytes` with what surrounds a buffer: ordinary numbers, different for each buffer. A stray
// update or copy changes those, which it would not do to NaN or to one fixed pattern.
void GenerateGuard(const DType& dtype, Random& random, std::span<std::byte> bytes);

}  // namespace warptune
