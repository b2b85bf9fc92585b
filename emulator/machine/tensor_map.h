#pragma once

#include <array>
#include <cstdint>

#include "emulator/ptx/type.h"

namespace warptune::emulator {

// What the emulator keeps in the 128 opaque bytes of a CUtensorMap. Dimension 0 is innermost.
struct TensorMap {
  static constexpr int kMaxRank = 5;
  static constexpr uint64_t kBytes = 128;
  static constexpr uint64_t kAlignment = 64;
  static constexpr uint32_t kMagic = 0x414d5457;

  uint64_t address = 0;
  std::array<uint64_t, kMaxRank> sizes{};
  std::array<uint64_t, kMaxRank> stride_bytes{};
  std::array<uint16_t, kMaxRank> box{};
  std::array<uint8_t, kMaxRank> steps{};
  Type type;
  uint8_t rank = 0;
  uint8_t swizzle_bytes = 0;  // 32, 64 or 128, or 0 for none.
  bool fills_nan = false;
  uint32_t magic = kMagic;
};

static_assert(sizeof(TensorMap) <= TensorMap::kBytes);

// Where a swizzle puts a shared address. It permutes the 16-byte chunks of each span by the
// number of the 128-byte line. It works on the address itself, so a tile that is not aligned to
// the pattern starts partway through it.
inline uint32_t Swizzle(uint32_t address, uint32_t swizzle_bytes) {
  return swizzle_bytes == 0 ? address : address ^ (address >> 3 & (swizzle_bytes - 16));
}

}  // namespace warptune::emulator
