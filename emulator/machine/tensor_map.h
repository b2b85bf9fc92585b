#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "emulator/ptx/type.h"

namespace warptune::emulator {

// What the emulator keeps in the 128 opaque bytes of a CUtensorMap. Dimension 0 is innermost.
// Kernels can write these bytes, so the other members mean nothing while BrokenRule finds one.
struct TensorMap {
  static constexpr int kMaxRank = 5;
  static constexpr uint64_t kBytes = 128;
  static constexpr uint64_t kAlignment = 64;

  // As tensormap.replace numbers them.
  static constexpr Type kU8{Type::kUnsigned, 8}, kU16{Type::kUnsigned, 16};
  static constexpr Type kElementTypes[] = {kU8,  kU16, kU32, kS32,  kU64,  kS64, kF16,
                                           kF32, kF32, kF64, kBf16, kTf32, kTf32};
  static constexpr uint16_t kF32Flushed = 8, kTf32Flushed = 12;

  // For the 16-bit fields. A value that is too large stays so.
  static uint16_t Narrow(uint64_t value) { return std::min<uint64_t>(value, UINT16_MAX); }

  Type type() const { return kElementTypes[element]; }
  // 32, 64 or 128, or 0 for none.
  uint32_t swizzle_bytes() const { return swizzle == 0 ? 0 : 16 << swizzle; }
  uint64_t BoxBytes() const;

  // The first of the rules in cuda.h that it breaks, or null.
  const char* BrokenRule() const;
  // What it needs that the emulator lacks, or null.
  const char* MissingFeature() const;

  uint64_t address = 0;
  std::array<uint64_t, kMaxRank> sizes{};
  std::array<uint64_t, kMaxRank> stride_bytes{};  // The first is not used.
  std::array<uint16_t, kMaxRank> box{}, steps{};
  uint16_t rank = 0, element = 0, interleave = 0, swizzle = 0, fill = 0;
};

static_assert(sizeof(TensorMap) <= TensorMap::kBytes);

// Where a swizzle puts a shared address. It permutes the 16-byte chunks of each span by the
// number of the 128-byte line. It works on the address itself, so a tile that is not aligned to
// the pattern starts partway through it.
inline uint32_t Swizzle(uint32_t address, uint32_t swizzle_bytes) {
  return swizzle_bytes == 0 ? address : address ^ (address >> 3 & (swizzle_bytes - 16));
}

}  // namespace warptune::emulator
