// The GPU kernel that takes any shape and dtype on any device, in plain f32 arithmetic.
//
// Tiles of A and B pass through registers into one half of shared memory while the other half is
// being multiplied. A thread owns THREAD_M x THREAD_N sums, as 4x4 patches spread across the tile,
// so that its neighbours' 16-byte reads are consecutive and never conflict.
#include "block_scales.cuh"
#include "tile_runs.cuh"

constexpr int kRowThreads = BLOCK_M / THREAD_M, kColumnThreads = BLOCK_N / THREAD_N;
constexpr int kThreads = kRowThreads * kColumnThreads;

static_assert(THREAD_M % 4 == 0 && THREAD_N % 4 == 0 && BLOCK_K % 4 == 0, "data moves in fours");
static_assert(BLOCK_M % THREAD_M == 0 && BLOCK_N % THREAD_N == 0, "threads cover the tile");
static_assert(kScaleBlock % BLOCK_N == 0 && kScaleBlock % BLOCK_K == 0,
              "a tile of B has one scale");
static_assert(BAND >= 1, "a band is at least one tile high");

// Brings kWidth rows of A, or columns of B, into a [depth][kWidth] tile. In global memory the
// operand is [width][depth] if kAlongK, and otherwise [depth][width].
template <int kWidth, bool kAlongK>
struct Operand {
  // The padding spreads a transposing write over the banks.
  using Tile = float[BLOCK_K][kWidth + 4];
  static constexpr int kRun = ALIGNED ? 4 : 1;

  using Runs = TileRuns<kThreads, kAlongK ? kWidth : BLOCK_K, kAlongK ? BLOCK_K : kWidth, kRun>;

  Runs runs;
  int start;

  WT_INLINE void fetch(int depth) { runs.fetch(kAlongK ? start : depth, kAlongK ? depth : start); }

  // Each run is multiplied by scale_of(pass) on its way.
  template <class ScaleOf>
  WT_INLINE void land(Tile& tile, ScaleOf scale_of) const {
    runs.land([&](int pass, const wt::Run<T, kRun>& run) {
      const int row = Runs::row(pass), column = Runs::column();
      wt::Run<float, kRun> wide;
#pragma unroll
      for (int j = 0; j < kRun; ++j) wide.at[j] = run.at[j] * scale_of(pass);
      if constexpr (kAlongK) {
#pragma unroll
        for (int j = 0; j < kRun; ++j) tile[column + j][row] = wide.at[j];
      } else {
        wt::store_run(&tile[row][column], wide);
      }
    });
  }
};

extern "C" __global__ void __launch_bounds__(kThreads) gemm_portable(GEMM_PARAMETERS) {
  using OperandA = Operand<BLOCK_M, true>;
  using OperandB = Operand<BLOCK_N, kTransposedB>;
  __shared__ __attribute__((aligned(16))) OperandA::Tile tiles_a[2];
  __shared__ __attribute__((aligned(16))) OperandB::Tile tiles_b[2];

  const Work work = GEMM_PRODUCTS.take<BLOCK_M, BLOCK_N, BAND>();
  if (work.idle) return;
  const Gemm& gemm = work.gemm;
  OperandA next_a = {{gemm.a, gemm.m, k}, work.top};
  OperandB next_b = {{gemm.b, kTransposedB ? n : k, kTransposedB ? k : n}, work.left};
  const auto patch_row = [](int i) { return (i * kRowThreads + threadIdx.x / kColumnThreads) * 4; };
  const auto patch_column = [](int j) {
    return (j * kColumnThreads + threadIdx.x % kColumnThreads) * 4;
  };

  // A takes B's scale as well as its own.
  BlockScales<OperandA::Runs::kPasses> scales;
  const auto fetch = [&](int depth) {
    next_a.fetch(depth);
    next_b.fetch(depth);
    scales.load(
        gemm, [&](int pass) { return work.top + OperandA::Runs::row(pass); }, depth, work.left);
  };

  wt::Run<float, 4> sums[THREAD_M][THREAD_N / 4] = {};
  fetch(0);
  for (int depth = 0, half = 0; depth < k; depth += BLOCK_K, half ^= 1) {
    // One barrier is enough: the readers of this half all passed the previous one since.
    next_a.land(tiles_a[half], [&](int pass) { return scales.factors().at[pass]; });
    next_b.land(tiles_b[half], [](int) { return 1.0f; });
    __syncthreads();
    fetch(depth + BLOCK_K);

#pragma unroll
    for (int step = 0; step < BLOCK_K; ++step) {
      wt::Run<float, 4> from_a[THREAD_M / 4], from_b[THREAD_N / 4];
#pragma unroll
      for (int i = 0; i < THREAD_M / 4; ++i)
        from_a[i] = wt::load_run<4>(&tiles_a[half][step][patch_row(i)]);
#pragma unroll
      for (int j = 0; j < THREAD_N / 4; ++j)
        from_b[j] = wt::load_run<4>(&tiles_b[half][step][patch_column(j)]);
#pragma unroll
      for (int i = 0; i < THREAD_M; ++i) {
#pragma unroll
        for (int j = 0; j < THREAD_N; ++j) {
          sums[i][j / 4].at[j % 4] += from_a[i / 4].at[i % 4] * from_b[j / 4].at[j % 4];
        }
      }
    }
  }

  // Every operand is on its way before the first store, in the registers that the loop has left.
  const auto row = [&](int i) { return next_a.start + patch_row(i / 4) + i % 4; };
  const auto column = [&](int j) { return next_b.start + patch_column(j); };
  const Gemm early = gemm.loading_early();
  Gemm::Operands<4> operands[THREAD_M][THREAD_N / 4];
#pragma unroll
  for (int i = 0; i < THREAD_M; ++i) {
#pragma unroll
    for (int j = 0; j < THREAD_N / 4; ++j) {
      operands[i][j] = i == 0 ? early.load_operands<4>(row(i), column(j))
                              : early.load_operands<4>(row(i), column(j), operands[0][j]);
      operands[i][j].row_scale = operands[i][0].row_scale;
    }
  }
#pragma unroll
  for (int i = 0; i < THREAD_M; ++i) {
#pragma unroll
    for (int j = 0; j < THREAD_N / 4; ++j)
      gemm.store(sums[i][j], operands[i][j], row(i), column(j));
  }
}
