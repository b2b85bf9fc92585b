// The general CPU kernel. A block owns a rectangle of C, and shares nothing with other threads.
//
// It packs B in pieces of up to BLOCK_K x BLOCK_N, each of which then stays in L2. A strip of ROWS
// rows of A stays in L1 while the piece streams past it, and the sums of one tile stay in
// registers.
#include "cpu_packed_panels.cuh"

constexpr int kStripStride = kWords + 16;  // A line of padding spreads the rows over L1's sets.

// The next piece is prefetched a little at a time, since a burst would wait for its own misses.
constexpr int kPrefetchWords = 16;

static_assert(ROWS >= 2 && VECTORS >= 1, "a tile has at least two rows and a vector");

// Adds `depths` to the sums of one strip, tile by tile. The last pass over K writes C.
template <int kRows>
WT_INLINE void multiply_strip(const Gemm& gemm, const float* strip, const float* panel, float* sums,
                              int row, Range depths, Range columns, cpu::Prefetcher& next_a,
                              cpu::Prefetcher& next_b) {
  const int words = ceil_div(depths.size(), kWordDepth);
  for (int column = columns.begin; column < columns.end; column += kColumns) {
    next_a.step();
    Tile<kRows, VECTORS> tile;
    depths.begin == 0 ? tile.clear() : tile.resume(sums);
    sums += ROWS * kColumns;
    if (depths.end < gemm.k || depths.begin > 0) {
      WT_UNROLL for (int i = 0; i < ROWS * kColumns; i += 16) __builtin_prefetch(sums + i, 1);
    }
    if (depths.end == gemm.k) {
      WT_UNROLL for (int i = 0; i < kRows; ++i) {
        __builtin_prefetch(gemm.c_at(row + i, column + kColumns - 1), 1);
      }
    }
    int word = 0;
    for (; PREFETCH_B && word + kPrefetchWords <= words; word += kPrefetchWords) {
      next_b.step();
#pragma GCC unroll 2
      for (int i = word; i < word + kPrefetchWords; ++i) {
        tile.add_product(strip + i, kStripStride, panel + i * kColumns);
      }
    }
#pragma GCC unroll 2
    for (; word < words; ++word) {
      tile.add_product(strip + word, kStripStride, panel + word * kColumns);
    }
    depths.end == gemm.k ? tile.store(gemm, row, column) : tile.save(sums - ROWS * kColumns);
    panel += kPanelWords;
  }
}

struct Piece {
  Range depths, columns;
};

// Packs a piece of B, and adds its products to the sums. Meanwhile it can prefetch the next.
WT_INLINE void multiply_piece(const Gemm& gemm, Piece piece, Piece next) {
  const auto [depths, columns] = piece;
  const int tiles = ceil_div(columns.size(), kColumns), strips = ceil_div(gemm.m, ROWS);
  float* const strip = wt::dynamic_shared<float>();
  float* const panels = strip + ROWS * kStripStride;
  float* sums = panels + tiles * kPanelWords;

  kTransposedB ? pack_columns(panels, gemm, depths, columns)
               : pack_rows(panels, gemm, depths, columns);
  if (kBlockScaled) scale_panels(panels, gemm, depths, columns);
  cpu::Prefetcher next_b(gemm.b_at(next.depths.begin, next.columns.begin),
                         kTransposedB ? gemm.k : gemm.n,
                         (kTransposedB ? next.columns : next.depths).size(),
                         (kTransposedB ? next.depths : next.columns).size(),
                         strips * tiles * max(depths.size() / kWordDepth / kPrefetchWords, 1));

  for (int row = 0; row < gemm.m; row += ROWS, sums += tiles * ROWS * kColumns) {
    // Past the last row, repeat it. Those sums are never stored.
#pragma GCC unroll 1
    for (int i = 0; i < ROWS; ++i) {
      stage_a(strip + i * kStripStride, gemm, min(row + i, gemm.m - 1), depths);
    }
    cpu::Prefetcher next_a(gemm.a_at(row + ROWS, depths.begin), gemm.k,
                           min(ROWS, gemm.m - row - ROWS), depths.size(), tiles);
    if (gemm.m - row > ROWS * 2 / 3) {
      multiply_strip<ROWS>(gemm, strip, panels, sums, row, depths, columns, next_a, next_b);
    } else {
      multiply_strip<ROWS * 2 / 3>(gemm, strip, panels, sums, row, depths, columns, next_a, next_b);
    }
  }
}

extern "C" __global__ void gemm_cpu_packed(GEMM_PARAMETERS) {
  const Work work = GEMM_PRODUCTS.take(ROWS, kColumns);
  if (work.gemm.m == 0) return;

  const int passes = ceil_div(k, BLOCK_K), width = work.columns.size();
  const int parts = ceil_div(width, BLOCK_N / kColumns * kColumns);
  const auto piece = [&](int index) {
    const Range columns = share(width, kColumns, index / passes, parts);
    return Piece{share(k, 16 * kWordDepth, index % passes, passes),
                 {work.columns.begin + columns.begin, work.columns.begin + columns.end}};
  };
  for (int index = 0; index < parts * passes; ++index) {
    multiply_piece(work.gemm, piece(index), piece(index + 1));
  }
}
