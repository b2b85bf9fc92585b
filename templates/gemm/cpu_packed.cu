// The general CPU kernel. A block owns a rectangle of C, and shares nothing with other threads.
//
// For each BLOCK_K of depth it packs its columns of B, which then stay in L2. A strip of ROWS rows
// of A stays in L1 while they stream past it, and the sums of one tile stay in registers.
#include "cpu_tile.cuh"

constexpr int kColumns = VECTORS * LANES;
constexpr int kWords = BLOCK_K / kWordDepth;
constexpr int kStripStride = kWords + 16;  // A line of padding spreads the rows over L1's sets.

static_assert(ROWS >= 2 && VECTORS >= 1, "a tile has at least two rows and a vector");
static_assert(kWords % 16 == 0, "strips and panels are whole cache lines");

// A panel is one tile's columns of B, as rows of kColumns words.
constexpr int kPanelWords = kWords * kColumns + 16;

// One row of a panel, from `upper` and, with PAIRS, the row of B below it.
WT_INLINE void pack_panel_row(float* to, const T* upper, const T* lower) {
  WT_UNROLL for (int j = 0; j < kColumns; j += LANES) {
    if (PAIRS) {
      cpu::store(to + j, cpu::load_halves<LANES>(upper + j) | cpu::load_halves<LANES>(lower + j)
                                                                  << 16);
    } else {
      cpu::store(to + j, widen<LANES>(upper + j));
    }
  }
}

// Packs a row-major B, reading each row from end to end as memory likes it.
WT_INLINE void pack_rows(float* panels, const Gemm& gemm, Range depths, Range columns) {
  for (int depth = depths.begin; depth < depths.end; depth += kWordDepth, panels += kColumns) {
    const bool has_lower = !PAIRS || depth + 1 < depths.end;
    const T* from = gemm.b_at(depth, columns.begin);
    float* to = panels;
    for (int left = columns.size(); left > 0;
         left -= kColumns, from += kColumns, to += kPanelWords) {
      __builtin_prefetch(from + 4 * i64(gemm.n));
      if (left >= kColumns && has_lower) {
        pack_panel_row(to, from, from + gemm.n);
      } else {
        pack_panel_row(to, Padded<kColumns>(from, left).at,
                       Padded<kColumns>(from + gemm.n, PAIRS && has_lower ? left : 0).at);
      }
    }
  }
}

// Packs a transposed B, four columns at a time. Past the last column, it repeats that column.
WT_INLINE void pack_columns(float* panels, const Gemm& gemm, Range depths, Range columns) {
  constexpr int kStep = 4 * kWordDepth;
  for (int j = 0; j < ceil_div(columns.size(), kColumns) * kColumns; j += 4) {
    const T* from[4];
    WT_UNROLL for (int i = 0; i < 4; ++i) {
      from[i] = gemm.b_at(depths.begin, min(columns.begin + j + i, columns.end - 1));
    }
    float* to = panels + j / kColumns * kPanelWords + j % kColumns;
    const auto pack = [&](auto load) {
      cpu::Quad quads[4] = {load(from[0]), load(from[1]), load(from[2]), load(from[3])};
      cpu::transpose(quads);
      WT_UNROLL for (int i = 0; i < 4; ++i, to += kColumns) cpu::store(to, quads[i]);
    };
    int done = 0;
    for (; done + kStep <= depths.size(); done += kStep) {
      __builtin_prefetch(from[done / kStep % 4] + 4 * i64(gemm.k) + done);
      pack([&](const T* column) { return load_words<4>(column + done); });
    }
    if (const int left = depths.size() - done) {
      pack([&](const T* column) { return load_words<4>(Padded<kStep>(column + done, left).at); });
    }
  }
}

// Multiplies what has been packed by B's block scales. No vector has columns of two blocks.
WT_INLINE void scale_panels(float* panel, const Gemm& gemm, Range depths, Range columns) {
  for (int left = columns.begin; left < columns.end; left += kColumns, panel += kPanelWords) {
    for (int top = 0; top < depths.size(); top += 16) {
      for (int j = 0; j < min(kColumns, columns.end - left); j += LANES) {
        const float scale = gemm.b_scale_at(depths.begin + top, left + j);
        for (int i = top; i < min(top + 16, depths.size()); ++i) {
          scale_vector(panel + i * kColumns + j, scale);
        }
      }
    }
  }
}

// Adds `depths` to the sums of one strip, tile by tile. The last pass over K writes C.
template <int kRows>
WT_INLINE void multiply_strip(const Gemm& gemm, const float* strip, const float* panel, float* sums,
                              int row, Range depths, Range columns, cpu::Prefetcher& next_a,
                              cpu::Prefetcher& next_b) {
  const int words = ceil_div(depths.size(), kWordDepth);
  for (int column = columns.begin; column < columns.end; column += kColumns) {
    next_a.step();
    next_b.step();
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
#pragma GCC unroll 2
    for (int word = 0; word < words; ++word) {
      tile.add_product(strip + word, kStripStride, panel + word * kColumns);
    }
    depths.end == gemm.k ? tile.store(gemm, row, column) : tile.save(sums - ROWS * kColumns);
    panel += kPanelWords;
  }
}

extern "C" __global__ void gemm_cpu_packed(GEMM_PARAMETERS) {
  const auto [gemm, columns] = GEMM_PRODUCTS.take(ROWS, kColumns);
  const int tiles = ceil_div(columns.size(), kColumns), strips = ceil_div(gemm.m, ROWS);
  if (tiles == 0 || strips == 0) return;

  float* const strip = wt::dynamic_shared<float>();
  float* const panels = strip + ROWS * kStripStride;
  float* const block_sums = panels + tiles * kPanelWords;

  const int passes = ceil_div(k, BLOCK_K);
  for (int pass = 0; pass < passes; ++pass) {
    const Range depths = share(k, 16, pass, passes), next = share(k, 16, pass + 1, passes);
    kTransposedB ? pack_columns(panels, gemm, depths, columns)
                 : pack_rows(panels, gemm, depths, columns);
    if (kBlockScaled) scale_panels(panels, gemm, depths, columns);
    cpu::Prefetcher next_b(gemm.b_at(next.begin, columns.begin), kTransposedB ? k : n,
                           kTransposedB ? columns.size() : next.size(),
                           PREFETCH_B * (kTransposedB ? next.size() : columns.size()),
                           strips * tiles);

    float* sums = block_sums;
    for (int row = 0; row < gemm.m; row += ROWS, sums += tiles * ROWS * kColumns) {
      // Past the last row, repeat it. Those sums are never stored.
#pragma GCC unroll 1
      for (int i = 0; i < ROWS; ++i) {
        stage_a(strip + i * kStripStride, gemm, min(row + i, gemm.m - 1), depths);
      }
      cpu::Prefetcher next_a(gemm.a_at(row + ROWS, depths.begin), k, min(ROWS, gemm.m - row - ROWS),
                             depths.size(), tiles);
      if (gemm.m - row > ROWS * 2 / 3) {
        multiply_strip<ROWS>(gemm, strip, panels, sums, row, depths, columns, next_a, next_b);
      } else {
        multiply_strip<ROWS * 2 / 3>(gemm, strip, panels, sums, row, depths, columns, next_a,
                                     next_b);
      }
    }
  }
}
