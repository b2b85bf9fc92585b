// Copies A and B into rows that are a multiple of 16 bytes long, and end in zeros. That moves each
// element once, and lets a product of any shape use the instructions that need aligned rows.
#pragma once

#include <warptune/steps.cuh>

#include "gemm.cuh"

// A thread writes 16 bytes: of A if blockIdx.y is 0, and otherwise of B.
extern "C" __global__ void gemm_pad(const T* __restrict__ a, const T* __restrict__ b, int m, int n,
                                    int k, int batches, T* __restrict__ padded_a,
                                    T* __restrict__ padded_b) {
  constexpr int kRun = 16 / sizeof(T);
  wt::start_next_step();
  const bool is_a = blockIdx.y == 0;
  const int rows = is_a ? m : kTransposedB ? n : k, columns = is_a || kTransposedB ? k : n;
  const int row_runs = ceil_div(columns, kRun);
  const i64 index = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  const i64 row = index / row_runs;
  if (row >= i64(batches) * rows) return;

  const int column = index % row_runs * kRun;
  const auto run = wt::load_run<kRun>((is_a ? a : b) + row * columns + column, columns - column,
                                      wt::whole_runs<kRun, T>(columns));
  wt::store_run((is_a ? padded_a : padded_b) + row * row_runs * kRun + column, run);
}
