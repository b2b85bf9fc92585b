#include "emulator/machine/tensor_map.h"

namespace warptune::emulator {

uint64_t TensorMap::BoxBytes() const {
  uint64_t bytes = box[0] * type().bytes();
  for (int i = 1; i < rank; ++i) bytes *= (box[i] + steps[i] - 1) / steps[i];
  return bytes;
}

const char* TensorMap::BrokenRule() const {
  if (rank < 1 || rank > kMaxRank) return "the rank must be from 1 to 5";
  if (element >= std::size(kElementTypes)) return "the data type must be one that sm_90 has";
  if (interleave > 2 || swizzle > 3 || fill > 1) {
    return "the interleave, swizzle and fill must be ones that sm_90 has";
  }
  if (interleave != 0 && rank < 3) return "an interleaved tensor must have rank 3 or more";
  if (address % 16 != 0) return "the tensor must be aligned to 16 bytes";
  for (int i = 0; i < rank; ++i) {
    if (sizes[i] < 1 || sizes[i] > 1UL << 32) return "each size must be from 1 to 2^32";
    if (box[i] < 1 || box[i] > 256) return "each side of the box must be from 1 to 256";
    if (steps[i] < 1 || steps[i] > 8) return "each element stride must be from 1 to 8";
    if (i > 0 && (stride_bytes[i] % 16 != 0 || stride_bytes[i] >= 1UL << 40)) {
      return "each stride must be a multiple of 16 below 2^40";
    }
  }
  if (fill != 0 && !type().is_float()) return "only floats can be filled with NaN";
  if (interleave != 0) return nullptr;
  const uint32_t row_bytes = box[0] * type().bytes();
  if (row_bytes % 16 != 0) return "a row of the box must be a multiple of 16 bytes";
  if (swizzle != 0 && row_bytes > swizzle_bytes()) {
    return "a row of the box must be no wider than the swizzle";
  }
  return nullptr;
}

const char* TensorMap::MissingFeature() const {
  if (interleave != 0) return "interleaved tensor maps";
  if (element == kF32Flushed || element == kTf32Flushed) return "tensor maps that flush their data";
  return nullptr;
}

}  // namespace warptune::emulator
