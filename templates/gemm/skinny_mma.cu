// For up to 64 rows and a transposed B, as in decoding with nn.Linear's weights. All that matters
// is to keep memory busy, so B goes from global memory straight into the matrix cores' registers.
//
// A block owns BLOCK_N columns. Its warps take turns along K and add up at the end, so a single
// launch has thousands of warps, each with SLABS loads a row in flight, and needs no workspace.
#include <warptune/mma.cuh>

#include "gemm.cuh"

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
    const T* from = matrix + i64(row) * k + depth;
    wt::Run<T, 8> loaded = {};
    if (row < rows && depth < k) loaded = kStream ? wt::stream_run<8>(from) : wt::load_run<8>(from);
    slab.runs[run] = wt::bit_cast<wt::Run<u32, 4>>(loaded);
  }
  return slab;
}

// The 1 lets ptxas spend registers on loads in flight, rather than save them for another block.
extern "C" __global__ void __launch_bounds__(kThreads, 1) gemm_skinny_mma(GEMM_PARAMETERS) {
  __shared__ __attribute__((aligned(16))) float warp_sums[WARPS][BLOCK_M][BLOCK_N];
  const Gemm gemm = Gemm{GEMM_ARGUMENTS}.batch(blockIdx.z);
  const int top = blockIdx.y * BLOCK_M, left = blockIdx.x * BLOCK_N;
  const int warp = threadIdx.x / WT_WARP_SIZE;

  mma::Sums sums[kFragmentsM][kFragmentsN] = {};
  for (int depth = warp * kTurnDepth; depth < k; depth += WARPS * kTurnDepth) {
    // Every load from far memory starts before the first use of any.
    mma::Slab from_b[SLABS][kFragmentsN];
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
        const mma::Slab from_a =
            load_slab<false>(gemm.a, m, k, top + i * mma::kSize, depth + s * mma::kSlabDepth);
#pragma unroll
        for (int j = 0; j < kFragmentsN; ++j) {
          mma::multiply_add<T>(sums[i][j], mma::slab_a(from_a, 0), mma::slab_b(from_b[s][j], 0));
          mma::multiply_add<T>(sums[i][j], mma::slab_a(from_a, 1), mma::slab_b(from_b[s][j], 1));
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

  for (int at = threadIdx.x * 4; at < BLOCK_M * BLOCK_N; at += kThreads * 4) {
    const int row = at / BLOCK_N, column = at % BLOCK_N;
    wt::Run<float, 4> total = {};
#pragma unroll
    for (int w = 0; w < WARPS; ++w) {
      const auto part = wt::load_run<4>(&warp_sums[w][row][column]);
#pragma unroll
      for (int i = 0; i < 4; ++i) total.at[i] += part.at[i];
    }
    gemm.store(total, top + row, left + column);
  }
}
