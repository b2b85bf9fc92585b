// The definition of a product. A thread sums an 8x8 patch of C in order of k, which reuses each
// loaded element eight times and so keeps large problems quick to verify, even on a CPU.
#pragma once

#include "gemm.cuh"

constexpr int kPatch = 8;

WT_INLINE i64 index_in_b(i64 matrix, i64 depth, i64 k, i64 column, i64 n) {
  return OPTION_LAYOUT_NT ? (matrix * n + column) * k + depth : (matrix * k + depth) * n + column;
}

// Writes up to kPatch rows and columns of C. Rows are counted through all of A, and `matrix` says
// which matrix of B they meet. No function of Gemm is used, so that a mistake in one cannot hide.
WT_INLINE void define_patch(const Gemm& all, i64 first_row, i64 end_row, i64 first_column,
                            i64 matrix) {
  const i64 n = all.n, k = all.k;
  float sums[kPatch][kPatch] = {};
  for (i64 depth = 0; depth < k; ++depth) {
    float from_a[kPatch], from_b[kPatch];
    for (int i = 0; i < kPatch; ++i) {
      // Past an edge, repeat the last row or column. Those sums are never stored.
      const i64 row = min(first_row + i, end_row - 1), column = min(first_column + i, n - 1);
      from_a[i] = all.a[row * k + depth];
      from_b[i] = all.b[index_in_b(matrix, depth, k, column, n)];
      if (OPTION_BLOCK_SCALES) {
        const i64 blocks_k = ceil_div(k, 128), blocks_n = ceil_div(n, 128);
        from_a[i] *= all.block_scale_a[row * blocks_k + depth / 128];
        from_b[i] *=
            all.block_scale_b[index_in_b(matrix, depth / 128, blocks_k, column / 128, blocks_n)];
      }
    }
    for (int i = 0; i < kPatch; ++i) {
      for (int j = 0; j < kPatch; ++j) sums[i][j] += from_a[i] * from_b[j];
    }
  }

#pragma unroll 1
  for (int i = 0; i < kPatch * kPatch; ++i) {
    const i64 row = first_row + i / kPatch, column = first_column + i % kPatch;
    if (row >= end_row || column >= n) continue;
    const i64 at = row * n + column;
    double acc = sums[i / kPatch][i % kPatch];
    if (DTYPE_F8E4M3 && !OPTION_BLOCK_SCALES) {
      acc = acc * all.scale_a[row] * all.scale_b[matrix * n + column];
    }
    all.c[at] = float(option_epilogue<double>(acc, OPTION_BIAS ? float(all.bias[column]) : 0,
                                              OPTION_RESIDUAL ? float(all.residual[at]) : 0));
  }
}
