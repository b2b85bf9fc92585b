// For a few rows, in any dtype and layout, on any GPU. Such a product does so little with each
// element of B that plain arithmetic keeps up with memory, if B is read once and in wide runs.
//
// A block is GROUPS x SLICES threads. Each group owns a few columns, and its threads take turns
// along K. They add up through shared memory, so nothing here depends on the size of a warp.
#include "skinny.cuh"

constexpr int kThreads = GROUPS * SLICES;

// In each turn a thread loads kLoads runs of B, which make a kDepth x kColumns patch.
constexpr int kRun = sizeof(T) == 4 ? 4 : 8, kLoads = 4;
constexpr int kDepth = kTransposedB ? kRun : kLoads, kColumns = kTransposedB ? kLoads : kRun;

// The turns whose loads are in flight together. Unaligned elements take a register each.
constexpr int kTurns = ALIGNED ? 2 : 1;

static_assert(BLOCK_M >= 1 && BLOCK_M <= 8, "more rows belong on the matrix cores");
static_assert(!kBlockScaled, "only the epilogue scales");
static_assert(BLOCK_N == GROUPS * kColumns, "the manifest sizes the grid");

// What a thread takes of A and B in one turn.
struct Turn {
  wt::Run<T, kRun> from_b[kLoads];
  wt::Run<T, kDepth> from_a[BLOCK_M];

  // Nothing at or past the depth `end` is read.
  WT_INLINE void load(const Gemm& gemm, int top, int column, int depth, int end) {
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      from_b[i] = kTransposedB ? wt::load_run<kRun>(gemm.b_at(depth, column + i),
                                                    column + i < gemm.n ? end - depth : 0, ALIGNED)
                               : wt::load_run<kRun>(gemm.b_at(depth + i, column),
                                                    depth + i < end ? gemm.n - column : 0, ALIGNED);
    }
#pragma unroll
    for (int row = 0; row < BLOCK_M; ++row) {
      from_a[row] = wt::load_run<kDepth>(gemm.a_at(top + row, depth),
                                         top + row < gemm.m ? end - depth : 0, ALIGNED);
    }
  }

  WT_INLINE void add_to(float (&sums)[BLOCK_M][kColumns]) const {
#pragma unroll
    for (int row = 0; row < BLOCK_M; ++row) {
#pragma unroll
      for (int d = 0; d < kDepth; ++d) {
#pragma unroll
        for (int j = 0; j < kColumns; ++j) {
          sums[row][j] +=
              float(from_a[row].at[d]) * float(kTransposedB ? from_b[j].at[d] : from_b[d].at[j]);
        }
      }
    }
  }
};

// Given a number of blocks, ptxas spends the registers that it leaves on loads in flight. Up to
// four aligned rows need under 128. HIP's bound counts something else.
constexpr int kBlocks = WT_CUDA && ALIGNED && BLOCK_M <= 4 ? 512 / kThreads : 1;

extern "C" __global__ void __launch_bounds__(kThreads, kBlocks)
    gemm_skinny(GEMM_PARAMETERS, float* partials) {
  // The odd padding keeps the slices of a group on different banks.
  __shared__ float slice_sums[SLICES][BLOCK_M * BLOCK_N + 1];
  start_reduce();
  const Work work = GEMM_PRODUCTS.take<BLOCK_M, BLOCK_N, 0, SPLIT_K>();
  if (work.idle) return;
  const Gemm& gemm = work.gemm;
  const int top = work.top, left = work.left;
  const Range depths = own_depths(k, SLICES * kDepth);

  // Neighbouring threads read neighbouring runs of B.
  const int group = kTransposedB ? threadIdx.x / SLICES : threadIdx.x % GROUPS;
  const int slice = kTransposedB ? threadIdx.x % SLICES : threadIdx.x / GROUPS;
  const int column = left + group * kColumns;

  const Outputs<kThreads, BLOCK_M, BLOCK_N> outputs(gemm, top, left);

  float sums[BLOCK_M][kColumns] = {};
#pragma unroll 1
  for (int depth = depths.begin + slice * kDepth; depth < depths.end;
       depth += kTurns * SLICES * kDepth) {
    Turn turns[kTurns];
#pragma unroll
    for (int i = 0; i < kTurns; ++i)
      turns[i].load(gemm, top, column, depth + i * SLICES * kDepth, depths.end);
#pragma unroll
    for (int i = 0; i < kTurns; ++i) turns[i].add_to(sums);
  }

#pragma unroll
  for (int i = 0; i < BLOCK_M * kColumns; ++i) {
    const int row = i / kColumns, j = i % kColumns;
    slice_sums[slice][row * BLOCK_N + group * kColumns + j] = sums[row][j];
  }
  __syncthreads();

  outputs.deliver(partials, [&](int row, int column) {
    float total = 0;
#pragma unroll 8
    for (int s = 0; s < SLICES; ++s) total += slice_sums[s][row * BLOCK_N + column];
    return total;
  });
}
