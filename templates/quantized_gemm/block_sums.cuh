// How a GPU's block finishes: its sums meet in shared memory, and leave for C in runs of a row.
#pragma once

#include "quantized.cuh"

// Each of kParts groups of threads has summed the block's tile over its own share of K.
template <int kParts>
struct BlockSums {
  // The padding puts neighbouring rows on different banks.
  alignas(16) float at[kParts][BLOCK_M][BLOCK_N + 4];

  // All of the block's kThreads threads call it, once they have written their own sums.
  template <int kThreads>
  WT_INLINE void store(const Gemm& gemm, int top, int left) const {
    __syncthreads();
#pragma unroll 1
    for (int index = threadIdx.x * 4; index < BLOCK_M * BLOCK_N; index += kThreads * 4) {
      const int row = index / BLOCK_N, column = index % BLOCK_N;
      const auto operands = gemm.load_operands<4>(top + row, left + column);
      wt::Run<float, 4> sums = {};
#pragma unroll
      for (int part = 0; part < kParts; ++part) {
        const auto more = wt::load_run<4>(&at[part][row][column]);
#pragma unroll
        for (int i = 0; i < 4; ++i) sums.at[i] += more.at[i];
      }
      gemm.store(sums, operands, top + row, left + column);
    }
  }
};
