// Packs a block of B into panels. A panel is one tile's columns, as rows of kColumns words.
#pragma once

#include "cpu_tile.cuh"

constexpr int kColumns = VECTORS * LANES;
constexpr int kWords = BLOCK_K / kWordDepth;
constexpr int kPanelWords = kWords * kColumns + 16;

static_assert(kWords % 16 == 0, "panels are whole cache lines, and whole squares");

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

// The lanes of `a` and `b` in turn, from lane kFirst on.
template <int kFirst, int... kPicks>
WT_INLINE Floats interleave(Floats a, Floats b) {
  constexpr int kCount = sizeof...(kPicks);
  if constexpr (kCount < LANES) {
    return interleave<kFirst, kPicks..., kFirst + kCount / 2 + kCount % 2 * LANES>(a, b);
  } else {
#ifdef __clang__
    return __builtin_shufflevector(a, b, kPicks...);
#else
    return __builtin_shuffle(a, b, cpu::Vector<int, LANES>{kPicks...});
#endif
  }
}

// Each round of interleaving rotates a word's (vector, lane) number by one bit.
WT_INLINE void transpose(Floats (&square)[LANES]) {
  WT_UNROLL for (int round = 1; round < LANES; round *= 2) {
    Floats next[LANES];
    WT_UNROLL for (int i = 0; i < LANES / 2; ++i) {
      next[2 * i] = interleave<0>(square[i], square[i + LANES / 2]);
      next[2 * i + 1] = interleave<LANES / 2>(square[i], square[i + LANES / 2]);
    }
    WT_UNROLL for (int i = 0; i < LANES; ++i) square[i] = next[i];
  }
}

// A square at an edge of a transposed B, with zeros beyond it.
template <int kDepth>
__attribute__((noinline)) void copy_edge(T (&to)[LANES][kDepth], const Gemm& gemm, Range depths,
                                         Range columns) {
  __builtin_memset(to, 0, sizeof to);
  for (int i = 0; i < min(columns.size(), LANES); ++i) {
    __builtin_memcpy(to[i], gemm.b_at(depths.begin, columns.begin + i),
                     min(depths.size(), kDepth) * sizeof(T));
  }
}

// Packs a transposed B, in squares of LANES words.
WT_INLINE void pack_columns(float* panels, const Gemm& gemm, Range depths, Range columns) {
  constexpr int kStep = LANES * kWordDepth;
  for (int j = 0; j < ceil_div(columns.size(), kColumns) * kColumns; j += LANES) {
    float* to = panels + j / kColumns * kPanelWords + j % kColumns;
    for (int depth = depths.begin; depth < depths.end; depth += kStep) {
      const T* from = gemm.b_at(depth, columns.begin + j);
      i64 stride = gemm.k;
      T edge[LANES][kStep];
      if (j + LANES > columns.size() || depth + kStep > depths.end) {
        copy_edge(edge, gemm, {depth, depths.end}, {columns.begin + j, columns.end});
        from = edge[0], stride = kStep;
      }
      Floats square[LANES];
      WT_UNROLL for (int i = 0; i < LANES; ++i, from += stride) square[i] = load_words<LANES>(from);
      transpose(square);
      WT_UNROLL for (int i = 0; i < LANES; ++i, to += kColumns) cpu::store(to, square[i]);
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
