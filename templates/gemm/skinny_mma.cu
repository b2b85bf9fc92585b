// For up to 64 rows and a transposed B, as in decoding with nn.Linear's weights. All that matters
// is to keep memory busy, so B goes from global memory straight into the matrix cores' registers.
//
// A block owns BLOCK_N columns. Its warps take turns along K and add up at the end, so a single
// launch has thousands of warps, each with SLABS loads a row in flight. Only a B with too few
// columns to give each multiprocessor a block needs SPLIT_K.
#include <warptune/mma.cuh>

#include "skinny.cuh"

namespace mma = wt::mma;

constexpr int kThreads = WARPS * WT_WARP_SIZE;
constexpr int kFragmentsM = BLOCK_M / mma::kSize, kFragmentsN = BLOCK_N / mma::kSize;
constexpr int kTurnDepth = SLABS * mma::kSlabDepth;

static_assert(sizeof(T) == 2 && kTransposedB, "both operands are 16-bit and run along K");
static_assert(BLOCK_M % mma::kSize == 0 && BLOCK_N % mma::kSize == 0, "a block is whole fragments");
static_assert(WARPS >= 1 && SLABS >= 1, "a block has work");

// A slab of a [rows][k] matrix, with zeros past its edges. A stays in L1; B would only evict it.
template <bool kStream>
WT_INLINE mma::Slab load_slab(const T* matrix, int rows, int k, int top, int depth) {
  mma::Slab slab;
  depth += mma::slab_depth();
#pragma unroll
  for (int run = 0; run < mma::kSlabRows; ++run) {
    const int row = top + mma::slab_row(run);
    const auto words = reinterpret_cast<const u32*>(matrix + i64(row) * k + depth);
    const bool valid = row < rows && depth < k;
    slab.runs[run] =
        kStream ? wt::stream_run<4>(words, valid) : wt::load_run<4>(words, valid, true);
  }
  return slab;
}

// The 1 lets ptxas spend registers on loads in flight, rather than save them for another block.
extern "C" __global__ void __launch_bounds__(kThreads, 1)
    gemm_skinny_mma(GEMM_PARAMETERS, float* partials) {
  __shared__ __attribute__((aligned(16))) float warp_sums[WARPS][BLOCK_M][BLOCK_N];
  start_reduce();
  const Work work = GEMM_PRODUCTS.take<BLOCK_M, BLOCK_N, 0, SPLIT_K>();
  if (work.idle) return;
  const Gemm& gemm = work.gemm;
  const int top = work.top, left = work.left;
  const Range depths = own_depths(k, kTurnDepth);
  const int warp = threadIdx.x / WT_WARP_SIZE;
  const Outputs<kThreads, BLOCK_M, BLOCK_N> outputs(gemm, top, left);

  mma::Sums sums[kFragmentsM][kFragmentsN] = {};
#pragma unroll 1
  for (int depth = depths.begin + warp * kTurnDepth; depth < depths.end;
       depth += WARPS * kTurnDepth) {
    // Every load starts before the first use of any, and those from far memory go first.
    mma::Slab from_a[SLABS][kFragmentsM], from_b[SLABS][kFragmentsN];
#pragma unroll
    for (int s = 0; s < SLABS; ++s) {
#pragma unroll
      for (int j = 0; j < kFragmentsN; ++j) {
        from_b[s][j] =
            load_slab<true>(gemm.b, n, k, left + j * mma::kSize, depth + s * mma::kSlabDepth);
      }
    }
#pragma unroll
    for (int s = 0; s < SLABS; ++s) {
#pragma unroll
      for (int i = 0; i < kFragmentsM; ++i) {
        from_a[s][i] =
            load_slab<false>(gemm.a, gemm.m, k, top + i * mma::kSize, depth + s * mma::kSlabDepth);
      }
    }
#pragma unroll
    for (int s = 0; s < SLABS; ++s) {
#pragma unroll
      for (int i = 0; i < kFragmentsM; ++i) {
#pragma unroll
        for (int j = 0; j < kFragmentsN; ++j) {
          mma::multiply_add<T>(sums[i][j], mma::slab_a(from_a[s][i], 0),
                               mma::slab_b(from_b[s][j], 0));
          mma::multiply_add<T>(sums[i][j], mma::slab_a(from_a[s][i], 1),
                               mma::slab_b(from_b[s][j], 1));
        }
      }
    }
  }

#pragma unroll
  for (int i = 0; i < kFragmentsM; ++i) {
#pragma unroll
    for (int j = 0; j < kFragmentsN; ++j) {
#pragma unroll
      for (int run = 0; run < mma::kRuns; ++run) {
        const int row = i * mma::kSize + mma::run_row(run),
                  column = j * mma::kSize + mma::run_column(run);
        wt::store_run(&warp_sums[warp][row][column], sums[i][j].runs[run]);
      }
    }
  }
  __syncthreads();

  outputs.deliver(partials, [&](int row, int column) {
    float total = 0;
#pragma unroll
    for (int w = 0; w < WARPS; ++w) total += warp_sums[w][row][column];
    return total;
  });
}
