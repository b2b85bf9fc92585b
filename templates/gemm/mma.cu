// The matrix-core kernel for warp-level instructions: mma.sync on NVIDIA, MFMA on AMD.
//
// Tiles of A and B go round a ring of STAGES swizzled buffers, so STAGES - 1 of them are on their
// way while the warps multiply one. Each of WARPS_M x WARPS_N warps owns a rectangle of the block's
// sums.
#include <warptune/mma.cuh>
#include <warptune/shared_tile.cuh>

#include "block_scales.cuh"
#include "split_k.cuh"
#include "tile_runs.cuh"

namespace mma = wt::mma;

constexpr int kThreads = WARPS_M * WARPS_N * WT_WARP_SIZE;
constexpr int kWarpRows = BLOCK_M / WARPS_M, kWarpColumns = BLOCK_N / WARPS_N;
constexpr int kFragmentsM = kWarpRows / mma::kSize, kFragmentsN = kWarpColumns / mma::kSize;

// cp.async needs 16-byte alignment. Without that, and on GPUs that lack the instruction, tiles pass
// through registers.
#define ASYNC (WT_ASYNC_COPY && ALIGNED)

static_assert(sizeof(T) == 2 || (kFp8 && kTransposedB && ALIGNED),
              "ldmatrix moves fp8 in pairs, which must be neighbours along K");
static_assert(kScaleBlock % kWarpColumns == 0 && kScaleBlock % BLOCK_K == 0,
              "a warp's part of a stage of B has one scale");
static_assert(BLOCK_M % (WARPS_M * mma::kSize) == 0 && BLOCK_N % (WARPS_N * mma::kSize) == 0 &&
                  BLOCK_K % mma::kDepth<T> == 0,
              "a warp owns whole fragments");
static_assert(STAGES >= 2, "one stage fills while another is read");
static_assert(BAND >= 1, "a band is at least one tile high");

using TileA = wt::SharedTile<T, BLOCK_M, BLOCK_K>;
using TileB = wt::SharedTile<T, kTransposedB ? BLOCK_N : BLOCK_K, kTransposedB ? BLOCK_K : BLOCK_N>;

union Shared {
  struct {
    TileA a;
    TileB b;
  } stages[STAGES];
  // One row of fragments from each warp. The padding puts neighbouring rows on different banks.
  alignas(16) float sums[WARPS_M * mma::kSize][BLOCK_N + 8];
};
static_assert(sizeof(Shared) == SHARED_BYTES, "the manifest sizes shared memory");

WT_INLINE int warp_m() { return threadIdx.x / WT_WARP_SIZE / WARPS_N; }
WT_INLINE int warp_n() { return threadIdx.x / WT_WARP_SIZE % WARPS_N; }

// A copy begins in fetch() and, if it goes through registers, ends in land().
template <class Tile>
struct TileCopy {
  static constexpr int kRun = ALIGNED ? Tile::kChunk : 1;

  TileRuns<kThreads, Tile::kRows, Tile::kColumns, kRun> runs;

  WT_INLINE void fetch(Tile& tile, int top, int left) {
#if ASYNC
    runs.for_sources(top, left, [&](int pass, const T* from, bool valid) {
      wt::copy_async(tile.at(runs.row(pass), runs.column()), from, valid);
    });
#else
    runs.fetch(top, left);
#endif
  }

  WT_INLINE void land(Tile& tile) const {
#if !ASYNC
    runs.land([&](int pass, const wt::Run<T, kRun>& run) {
      wt::store_run(tile.at(runs.row(pass), runs.column()), run);
    });
#endif
  }
};

// Takes a block's sums to C. A lane's are scattered, so each row of fragments makes a trip through
// shared memory, which gives a thread runs of 16 bytes of C, all in the same columns.
WT_INLINE void write_sums(const Gemm& gemm, float* partials, Shared& shared,
                          const mma::Sums (&sums)[kFragmentsM][kFragmentsN], int top, int left) {
  constexpr int kRows = WARPS_M * mma::kSize, kPassRows = kThreads * 8 / BLOCK_N;
  constexpr int kPasses = ceil_div(kRows, kPassRows);
  constexpr int kUnrolled = OPTION_RESIDUAL || kScaled ? kPasses : 1;  // An epilogue can be long.
  const int column = threadIdx.x * 8 % BLOCK_N;
  const auto shared_row = [](int pass) { return threadIdx.x * 8 / BLOCK_N + pass * kPassRows; };
  const auto row_of_c = [&](int i, int pass) {
    const int row = shared_row(pass);
    return top + row / mma::kSize * kWarpRows + i * mma::kSize + row % mma::kSize;
  };

  // A row's operands are loaded a trip ahead, into the registers that the sums have left.
  Gemm::Operands<8> operands = {};
  wt::Run<T_c, 8> residuals[kFragmentsM][kPasses] = {};
  float row_scales[kFragmentsM][kPasses] = {};
  const auto load_rows = [&](int i) {
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      if (OPTION_RESIDUAL)
        residuals[i][pass] = gemm.load_residuals<8>(row_of_c(i, pass), left + column);
      if (kScaled) row_scales[i][pass] = gemm.load_row_scale(row_of_c(i, pass));
    }
  };
  if (OPTION_BIAS) operands.biases = gemm.load_columns<8>(gemm.bias, left + column);
  if (kScaled) operands.column_scales = gemm.load_columns<8>(gemm.scale_b, left + column);
  load_rows(0);

#pragma unroll
  for (int i = 0; i < kFragmentsM; ++i) {
    __syncthreads();
#pragma unroll
    for (int j = 0; j < kFragmentsN; ++j) {
#pragma unroll
      for (int run = 0; run < mma::kRuns; ++run) {
        wt::store_run(&shared.sums[warp_m() * mma::kSize + mma::run_row(run)]
                                  [warp_n() * kWarpColumns + j * mma::kSize + mma::run_column(run)],
                      sums[i][j].runs[run]);
      }
    }
    if (i + 1 < kFragmentsM) load_rows(i + 1);
    __syncthreads();
#pragma unroll kUnrolled
    for (int pass = 0; pass < kPasses; ++pass) {
      if (kRows % kPassRows != 0 && shared_row(pass) >= kRows) break;
      if (OPTION_RESIDUAL) operands.residuals = residuals[i][pass];
      if (kScaled) operands.row_scale = row_scales[i][pass];
      deliver(gemm, partials, blockIdx.z, blockIdx.y,
              wt::load_run<8>(&shared.sums[shared_row(pass)][column]), operands, row_of_c(i, pass),
              left + column);
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads) gemm_mma(GEMM_PARAMETERS, float* partials) {
  start_reduce();
  Shared& shared = *wt::dynamic_shared<Shared>();
  const Work work = GEMM_PRODUCTS.take<BLOCK_M, BLOCK_N, BAND, SPLIT_K>();
  if (work.idle) return;
  const Gemm& gemm = work.gemm;
  const int top = work.top, left = work.left;
  const Range depths = own_depths(k, BLOCK_K);
  const int steps = ceil_div(depths.size(), BLOCK_K);

  TileCopy<TileA> copy_a = {{gemm.a, gemm.m, k}};
  TileCopy<TileB> copy_b = {{gemm.b, kTransposedB ? n : k, kTransposedB ? k : n}};
  const auto fetch = [&](int step, int stage) {
    const int depth = depths.begin + step * BLOCK_K;
    if (step < steps) {
      copy_a.fetch(shared.stages[stage].a, top, depth);
      copy_b.fetch(shared.stages[stage].b, kTransposedB ? left : depth,
                   kTransposedB ? depth : left);
    }
#if ASYNC
    wt::commit_copies();  // Even an empty group, so that waits can count.
#endif
  };
  const auto land = [&](int step, int stage) {
    if (step < steps) copy_a.land(shared.stages[stage].a), copy_b.land(shared.stages[stage].b);
  };

#pragma unroll
  for (int step = 0; step < STAGES - 1; ++step) fetch(step, step), land(step, step);

  // A lane has two rows of each fragment. Their scales are loaded a step ahead.
  BlockScales<2 * kFragmentsM> next_scales;
  const auto load_scales = [&](int step) {
    const auto row = [&](int i) {
      return top + warp_m() * kWarpRows + i / 2 * mma::kSize + mma::run_row(i % 2);
    };
    next_scales.load(gemm.loading_early(), row, depths.begin + step * BLOCK_K,
                     left + warp_n() * kWarpColumns);
  };
  load_scales(0);

  mma::Sums sums[kFragmentsM][kFragmentsN] = {};
  for (int step = 0, stage = 0, spent = STAGES - 1; step < steps; ++step) {
#if ASYNC
    wt::wait_copies<STAGES - 2>();
#endif
    __syncthreads();  // This stage is full, and no warp still reads the one before it.
    const auto scales = next_scales.factors();
    load_scales(step + 1);

#pragma unroll
    for (int depth = 0; depth < BLOCK_K; depth += mma::kDepth<T>) {
      mma::Fragment from_a[kFragmentsM], from_b[kFragmentsN];
#pragma unroll
      for (int i = 0; i < kFragmentsM; ++i) {
        from_a[i] =
            mma::load_a(shared.stages[stage].a, warp_m() * kWarpRows + i * mma::kSize, depth);
      }
#pragma unroll
      for (int j = 0; j < kFragmentsN; ++j) {
        from_b[j] = mma::load_b<kTransposedB>(shared.stages[stage].b, depth,
                                              warp_n() * kWarpColumns + j * mma::kSize);
      }
      // Issuing the copies here fills the wait for the first fragments.
      if (depth == 0) fetch(step + STAGES - 1, spent);
#pragma unroll
      for (int i = 0; i < kFragmentsM; ++i) {
#pragma unroll
        for (int j = 0; j < kFragmentsN; ++j) {
          if constexpr (kFp8) {
            mma::add_scaled_product<T>(sums[i][j], from_a[i], from_b[j], scales.at[2 * i],
                                       scales.at[2 * i + 1]);
          } else {
            mma::multiply_add<T>(sums[i][j], from_a[i], from_b[j]);
          }
        }
      }
    }
    land(step + STAGES - 1, spent);
    spent = stage;
    stage = stage + 1 == STAGES ? 0 : stage + 1;
  }

  write_sums(gemm.loading_early(), partials, shared, sums, top, left);
}
