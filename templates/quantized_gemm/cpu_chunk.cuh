// How the weights are packed for a CPU, so that a thread reads all of its own strictly in sequence.
//
// A *panel* is kColumns columns, with a lane for each. It is a series of *chunks*, each of which
// has CHUNK_DEPTH codes of every column, and the one scale and zero point that go with those.
#pragma once

#include "quantized.cuh"
// It needs the above.
#include "../gemm/cpu_tile.cuh"

using Words = cpu::Vector<u32, LANES>;
using Ints = cpu::Vector<int, LANES>;

constexpr int kColumns = VECTORS * LANES;

static_assert(VECTORS == 2 || VECTORS == 4,
              "scales fill whole vectors, and zero points fit in one");
static_assert(CHUNK_DEPTH % 32 == 0 && OPTION_GROUP_SIZE % CHUNK_DEPTH == 0,
              "a chunk is whole vectors deep, and lies within a group");

// Where code i lies in a word. One mask then gives four consecutive codes as bytes.
WT_INLINE constexpr int code_shift(int i) { return i % 4 * 8 + i / 4 * 4; }

struct Chunk {
  T_scales scales[kColumns];
#if OPTION_ZEROS
  Words zero_bytes;  // Byte j of a lane is for vector j.
#endif
  Words codes[CHUNK_DEPTH / kWordCodes][VECTORS];  // A panel's last chunk ends where K does.

  WT_INLINE Words zeros([[maybe_unused]] int vector) const {
#if OPTION_ZEROS
    return zero_bytes >> 8 * vector & 0xff;
#else
    return Words{} + kMiddleCode;
#endif
  }
};
static_assert(sizeof(Chunk) == HEADER_BYTES + sizeof(Chunk::codes), "the manifest sizes a panel");

WT_INLINE i64 panel_bytes(int k) {
  return i64(ceil_div(k, CHUNK_DEPTH)) * HEADER_BYTES + i64(ceil_div(k, kWordCodes)) * 4 * kColumns;
}

// The words that a column has in the chunk that starts at `depth`.
WT_INLINE int chunk_words(int depth, int k) {
  return ceil_div(min(k - depth, CHUNK_DEPTH), kWordCodes);
}

// A block packs a panel.
extern "C" __global__ void quantized_cpu_pack(u8* packed, const u8* codes, const T_scales* scales,
                                              const u8* zeros, int n, int k) {
  const Weights weights = {codes, scales, zeros, n, k};
  Chunk* chunk = reinterpret_cast<Chunk*>(packed + blockIdx.x * panel_bytes(k));
  for (int depth = 0; depth < k; depth += CHUNK_DEPTH, ++chunk) {
#if OPTION_ZEROS
    chunk->zero_bytes = Words{};
#endif
    for (int i = 0; i < kColumns; ++i) {
      const int column = blockIdx.x * kColumns + i, vector = i / LANES, lane = i % LANES;
      chunk->scales[i] = weights.scale(column, depth);
#if OPTION_ZEROS
      chunk->zero_bytes[lane] |= weights.zero(column, depth) << 8 * vector;
#endif
#pragma GCC unroll 1
      for (int word = 0; word < chunk_words(depth, k); ++word) {
        chunk->codes[word][vector][lane] =
            weights.arranged_word<code_shift>(column, depth + word * kWordCodes);
      }
    }
  }
}
