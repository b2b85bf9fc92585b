// For many rows, as in prefill. Chunks and their activations go round a ring of STAGES buffers in
// shared memory. Each warp has its own panels and all the rows, so a block converts a code once.
#pragma once

#include "mma_sums.cuh"

using Run = wt::Run<u32, 4>;

constexpr int kRowRuns = kChunkDepth / 8;

static_assert(STAGES >= 2, "one stage fills while another is read");
static_assert(BLOCK_M * kRowRuns % kThreads == 0, "the threads copy A in whole passes");

struct Stage {
  Run a[BLOCK_M][kRowRuns];
  Chunk chunks[WARPS][PANELS];

  // Eight lanes read four runs from each of two rows. This puts those on different banks.
  WT_INLINE Run& a_at(int row, int run) { return a[row][run ^ row % 2 * 4]; }

  WT_INLINE void fetch(const BlockOperands& block, int chunk) {
#pragma unroll
    for (int pass = 0; pass < BLOCK_M * kRowRuns / kThreads; ++pass) {
      const int row = pass * (kThreads / kRowRuns) + threadIdx.x / kRowRuns;
      const int run = threadIdx.x % kRowRuns, depth = chunk * kChunkDepth + run * 8;
      wt::copy_async(&a_at(row, run), block.run_at(row, depth), block.has_run(row, depth));
    }
    constexpr int kRuns = sizeof(Chunk) / sizeof(Run);
#pragma unroll
    for (int j = 0; j < PANELS; ++j) {
      const Run* from = reinterpret_cast<const Run*>(block.panel(warp() * PANELS + j) + chunk);
      Run* to = reinterpret_cast<Run*>(&chunks[warp()][j]);
#pragma unroll
      for (int first = 0; first < kRuns; first += WT_WARP_SIZE) {
        const int run = first + mma::lane();
        if (run < kRuns) wt::copy_async(to + run, from + run, true);
      }
    }
  }
};

union Shared {
  Stage stages[STAGES];
  BlockSums<1> sums;
};

WT_INLINE void multiply_block(const Gemm& gemm, const BlockOperands& block, Shared& shared) {
  const auto fetch = [&](int chunk, int stage) {
    if (chunk < block.chunks()) shared.stages[stage].fetch(block, chunk);
    wt::commit_copies();  // Even an empty group, so that waits can count.
  };
#pragma unroll
  for (int chunk = 0; chunk < STAGES - 1; ++chunk) fetch(chunk, chunk);

  WarpSums sums;
#pragma unroll 1
  for (int chunk = 0, stage = 0, spent = STAGES - 1; chunk < block.chunks(); ++chunk) {
    wt::wait_copies<STAGES - 2>();
    __syncthreads();  // This stage is full, and no warp still reads the one before it.
    Stage& full = shared.stages[stage];
    ChunkShare shares[PANELS];
#pragma unroll
    for (int j = 0; j < PANELS; ++j) shares[j].load<false>(full.chunks[warp()][j]);
    fetch(chunk + STAGES - 1, spent);  // Issuing the copies here fills the wait for the codes.
    sums.add_chunk(shares, [&](int i, int s) {
      const int row = i * mma::kSize, run = (s * mma::kSlabDepth + mma::slab_depth()) / 8;
      return mma::Slab{
          {full.a_at(row + mma::slab_row(0), run), full.a_at(row + mma::slab_row(1), run)}};
    });
    spent = stage;
    stage = stage + 1 == STAGES ? 0 : stage + 1;
  }

  __syncthreads();
  sums.save(shared.sums.at[0], warp() * PANELS * mma::kSize);
  shared.sums.store<kThreads>(gemm, block.top, block.left);
}
