// What a GPU thread multiplies one step's products by, in each of its kRows rows. Without block
// scales that is 1, and all of this compiles to nothing.
#pragma once

#include "gemm.cuh"

template <int kRows>
class BlockScales {
 public:
  // Starts to load them, for a step and for columns that lie in one block of B. `row_of(i)` gives
  // the i-th row. Past an edge they are the edge's.
  template <class RowOf>
  WT_INLINE void load(const Gemm& gemm, RowOf row_of, int depth, int column) {
    if (!kBlockScaled) return;
    depth = min(depth, gemm.k - 1);
    of_b_ = gemm.b_scale_at(depth, min(column, gemm.n - 1));
#pragma unroll
    for (int i = 0; i < kRows; ++i) of_a_[i] = gemm.a_scale_at(min(row_of(i), gemm.m - 1), depth);
  }

  struct Factors {
    float at[kRows];
  };

  // Waits for the loads. Call it before the next load(), which can then use the same registers:
  // ptxas would otherwise copy what that brings, and so wait for it at once.
  WT_INLINE Factors factors() const {
    Factors all;
#pragma unroll
    for (int i = 0; i < kRows; ++i) all.at[i] = kBlockScaled ? of_a_[i] * of_b_ : 1.0f;
    return all;
  }

 private:
  float of_a_[kRows] = {}, of_b_ = 0;
};
