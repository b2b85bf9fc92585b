// For a few rows, as in decoding. All that matters is to keep memory busy, so the codes go from
// global memory straight into registers. A block's warps take turns along K, and add up at the end.
#pragma once

#include "mma_sums.cuh"

using Shared = BlockSums<WARPS>;

WT_INLINE void multiply_block(const Gemm& gemm, const BlockOperands& block, Shared& shared) {
  WarpSums sums;
#pragma unroll 1
  for (int chunk = warp(); chunk < block.chunks(); chunk += WARPS) {
    // Every load starts before the first use of any, and those from far memory go first.
    ChunkShare shares[PANELS];
#pragma unroll
    for (int j = 0; j < PANELS; ++j) shares[j].load<true>(block.panel(j)[chunk]);
    mma::Slab from_a[kRowFragments][kChunkSlabs];
#pragma unroll
    for (int s = 0; s < kChunkSlabs; ++s) {
      const int depth = chunk * kChunkDepth + s * mma::kSlabDepth + mma::slab_depth();
#pragma unroll
      for (int run = 0; run < kRowFragments * 2; ++run) {
        const int row = mma::slab_row(run);
        from_a[run / 2][s].runs[run % 2] =
            wt::load_run<4>(block.run_at(row, depth), block.has_run(row, depth), true);
      }
    }
    sums.add_chunk(shares, [&](int i, int s) { return from_a[i][s]; });
  }
  sums.save(shared.at[warp()], 0);
  shared.store<kThreads>(gemm, block.top, block.left);
}
