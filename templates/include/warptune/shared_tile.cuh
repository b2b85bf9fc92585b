// A row-major tile in shared memory, swizzled so that neither rows nor columns conflict on banks.
#pragma once

namespace wt {

// The banks span eight 16-byte chunks. Each such span permutes its chunks by XOR with its own
// number, so the same chunk of eight consecutive rows falls on eight different sets of banks. With
// rows of 32, 64 or 128 bytes, in a tile aligned to 1024, this is TMA's swizzle of that width.
template <class Element, int kTileRows, int kTileColumns>
struct SharedTile {
  static constexpr int kRows = kTileRows, kColumns = kTileColumns;
  static constexpr int kChunk = 16 / sizeof(Element);  // Elements that stay together.
  static constexpr int kRowChunks = kColumns / kChunk;
  static_assert(kRowChunks >= 2 && (kColumns & (kColumns - 1)) == 0,
                "a row is a power of two long, and at least 32 bytes");

  alignas(16) Element elements[kRows * kColumns];

  WT_INLINE Element* at(u32 row, u32 column) {
    const u32 twist = kRowChunks >= 8 ? row % 8 : row * kRowChunks / 8 % kRowChunks;
    return elements + row * kColumns + (column ^ twist * kChunk);
  }
};

}  // namespace wt
