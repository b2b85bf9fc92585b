// The CPU kernel, for any number of rows. A block owns a rectangle of C, and shares nothing.
//
// It first converts its rows of A to the form that METHOD multiplies. It then reads its panels
// once, and takes every row past each chunk while that is in L1, a tile of ROWS at a time. With
// UNPACK, a chunk's codes become operands once for all the tiles, and otherwise in each tile's
// registers.
#if METHOD_limbs
#include "cpu_limbs.cuh"
#else
#include "cpu_floats.cuh"
#endif

constexpr int kWordSteps = kWordCodes / kStepDepth;

static_assert(BLOCK_M % ROWS == 0, "a block's share of the rows is whole tiles");

using Operands = Words[VECTORS];
using Totals = Floats[VECTORS];

// Calls visit(step, operands) for each step along a chunk.
template <class Visit>
WT_INLINE void for_operands(const Chunk& chunk, int words, Visit visit) {
#pragma GCC unroll 1
  for (i64 word = 0; word < words; ++word) {
    const char* ahead = reinterpret_cast<const char*>(chunk.codes[word]) + AHEAD_BYTES;
    WT_UNROLL for (int line = 0; line < int(sizeof(Operands)); line += cpu::kLineBytes) {
      __builtin_prefetch(ahead + line);
    }
    WT_UNROLL for (int step = 0; step < kWordSteps; ++step) {
      Operands operands;
      WT_UNROLL for (int j = 0; j < VECTORS; ++j) {
        operands[j] = operand(chunk.codes[word][j], chunk.zeros(j), step);
      }
      visit(word * kWordSteps + step, operands);
    }
  }
}

// Adds a chunk's products to the totals of kRows rows.
template <int kRows>
WT_INLINE void multiply_tile(const Chunk& chunk, const Operands* unpacked, int words,
                             const Activations* a, Totals* totals) {
  ChunkSums sums[kRows];
  WT_UNROLL for (int i = 0; i < kRows; ++i) sums[i].start(a[i], chunk);
  const auto add = [&](i64 step, const Operands& operands) __attribute__((always_inline)) {
    WT_UNROLL for (int i = 0; i < kRows; ++i) sums[i].add(a[i], step, operands);
  };
  if constexpr (UNPACK) {
#pragma GCC unroll 2
    for (i64 step = 0; step < words * kWordSteps; ++step) add(step, unpacked[step]);
  } else {
    for_operands(chunk, words, add);
  }
  WT_UNROLL for (int j = 0; j < VECTORS; ++j) {
    const Floats scales = cpu::widen<LANES>(chunk.scales + j * LANES);
    WT_UNROLL for (int i = 0; i < kRows; ++i) totals[i][j] += sums[i].total(a[i], j) * scales;
  }
}

// The same for any number of rows, in the tallest tiles that fit.
template <int kRows>
WT_INLINE void multiply_rows(const Chunk& chunk, const Operands* unpacked, int words,
                             const Activations* a, Totals* totals, int rows) {
  for (; rows >= kRows; rows -= kRows, a += kRows, totals += kRows) {
    multiply_tile<kRows>(chunk, unpacked, words, a, totals);
  }
  if constexpr (kRows > 1) {
    multiply_rows<(kRows > 4 ? 4 : kRows / 2)>(chunk, unpacked, words, a, totals, rows);
  }
}

// Fills `staged`, which is indexed [chunk][row] in the order of its use.
WT_INLINE void stage_rows(Activations* staged, const Gemm& gemm, const int* order, Range rows) {
  for (int row = rows.begin; row < rows.end; ++row) {
    const T* const from = gemm.a_at(row, 0);
    Activations* to = staged + (row - rows.begin);
    for (int depth = 0; depth < gemm.k; depth += CHUNK_DEPTH, to += rows.size()) {
      const bool in_place = !OPTION_ORDER && depth + CHUNK_DEPTH <= gemm.k;
      T copy[CHUNK_DEPTH];
      for (int i = 0; i < CHUNK_DEPTH && !in_place; ++i) {
        copy[i] = activation(from, order, depth + i, gemm.k);
      }
      to->stage(in_place ? from + depth : copy);
    }
  }
}

extern "C" __global__ void quantized_cpu_panels(QUANTIZED_PARAMETERS, const u8* packed) {
  const Gemm gemm = QuantizedGemm(QUANTIZED_ARGUMENTS).gemm;
  const Range columns = share(n, kColumns, blockIdx.x, gridDim.x);
  const Range rows = share(m, ROWS, blockIdx.y, gridDim.y);
  if (rows.size() == 0) return;

  Operands* const unpacked = wt::dynamic_shared<Operands>();
  Totals* const totals = reinterpret_cast<Totals*>(unpacked + CHUNK_DEPTH / kStepDepth);
  Activations* const staged = reinterpret_cast<Activations*>(totals + rows.size());
  stage_rows(staged, gemm, order, rows);

  for (int column = columns.begin; column < columns.end; column += kColumns) {
    const Chunk* chunk =
        reinterpret_cast<const Chunk*>(packed + column / kColumns * panel_bytes(k));
    const Activations* activations = staged;
    __builtin_memset(totals, 0, rows.size() * sizeof(Totals));
    for (int depth = 0; depth < k; depth += CHUNK_DEPTH, ++chunk, activations += rows.size()) {
      const int words = chunk_words(depth, k);
      if constexpr (UNPACK) {
        for_operands(*chunk, words, [&](i64 step, const Operands& operands) {
          WT_UNROLL for (int j = 0; j < VECTORS; ++j) unpacked[step][j] = operands[j];
        });
      }
      multiply_rows<ROWS>(*chunk, unpacked, words, activations, totals, rows.size());
    }
    store_sums(gemm, reinterpret_cast<const float*>(totals), kColumns, rows,
               {column, min(column + kColumns, n)});
  }
}
