// Deterministic split-K, for problems with too few tiles to fill the device. SPLIT_K blocks each
// sum a range of K into a workspace, and a second launch adds their sums in a fixed order.
#pragma once

#include <warptune/steps.cuh>

#include "batch.cuh"

static_assert(SPLIT_K >= 1, "1 means no split");

// The workspace is [batch][split][row][column]. Rows are padded to 8, so every run is whole.
WT_INLINE i64 partial_index(const Gemm& gemm, i64 batch, int split, int row, int column) {
  return ((batch * SPLIT_K + split) * gemm.m + row) * (ceil_div(gemm.n, 8) * 8) + column;
}

// The block's range of K, which ends at a multiple of `unit`.
WT_INLINE Range own_depths(int k, int unit) {
  int split = blockIdx.y % SPLIT_K;
#if WT_CUDA
  asm("" : "+r"(split));  // Knowing that it is 0, NVRTC computes every address anew at each step.
#endif
  return share(k, unit, split, SPLIT_K);
}

// Lets gemm_reduce get ready beside this launch, so that no gap comes between the two.
WT_INLINE void start_reduce() {
  if (SPLIT_K > 1) wt::start_next_step();
}

// Where a block's sums go: through the epilogue to C, or to the workspace if K is split. The
// operands are then unused, and their loads compile to nothing.
template <int kCount>
WT_INLINE void deliver(const Gemm& gemm, float* partials, int batch, int split,
                       const wt::Run<float, kCount>& sums, const Gemm::Operands<kCount>& operands,
                       int row, int column) {
  static_assert(kCount <= 8, "a longer run could cross the padding");
  if (SPLIT_K == 1) {
    gemm.store(sums, operands, row, column);
  } else if (row < gemm.m && column < gemm.n) {
    wt::store_run(partials + partial_index(gemm, batch, split, row, column), sums);
  }
}

// A thread adds up four columns of one row. The 1 lets ptxas keep all of its loads in flight.
extern "C" __global__ void __launch_bounds__(128, 1)
    gemm_reduce(GEMM_PARAMETERS, const float* partials) {
  const Gemm gemm = Gemm{GEMM_ARGUMENTS}.batch(blockIdx.z);
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x, runs = ceil_div(n, 4);
  const int row = index / runs, column = index % runs * 4;
  const auto operands = gemm.load_operands<4>(row, column);
  wt::await_previous_step();
  if (row >= m) return;

  wt::Run<float, 4> sums = {};
#pragma unroll
  for (int split = 0; split < SPLIT_K; ++split) {
    const auto part =
        wt::load_run<4>(partials + partial_index(gemm, blockIdx.z, split, row, column));
#pragma unroll
    for (int i = 0; i < 4; ++i) sums.at[i] += part.at[i];
  }
  gemm.store(sums, operands, row, column);
}
