// The kernel for sm_90a: TMA brings the tiles, wgmma multiplies them, and TMA takes the results
// away.
//
// Blocks are persistent. In each, one producer thread keeps a ring of STAGES buffers full, running
// on into the next tile while the consumer warpgroups finish the last. The consumers either share
// each tile by rows or, with PINGPONG, take tiles in turn, so that one's epilogue hides behind the
// other's products. The blocks of a cluster own neighbouring tiles: each loads a part of the rows
// of A and columns of B that they have in common, and multicasts it to the rest.
//
// TMA needs rows that start on 16-byte boundaries. If those of A and B do not, a first launch
// copies them into rows that do (PAD). If those of C do not, the consumers store it themselves.
#include <warptune/steps.cuh>
#include <warptune/tma.cuh>
#include <warptune/wgmma.cuh>

#include "block_scales.cuh"
#include "hopper_epilogue.cuh"
#include "pad.cuh"
#include "split_k.cuh"

namespace tma = wt::tma;
namespace wgmma = wt::wgmma;

constexpr int kThreads = (1 + CONSUMERS) * wgmma::kThreads;
constexpr int kSharers = PINGPONG ? 1 : CONSUMERS;          // Consumers that work on one tile.
constexpr int kStrips = BLOCK_M / kSharers / wgmma::kRows;  // Strips of 64 rows in each.

static_assert(BLOCK_K * sizeof(T) == 128, "a row of a tile is one swizzle wide");
static_assert(CONSUMERS == 1 || CONSUMERS == 2, "the register file holds two sets of sums");
static_assert(!PINGPONG || CONSUMERS == 2, "it takes two to take turns");
static_assert(BLOCK_M % (kSharers * wgmma::kRows) == 0, "a consumer owns whole strips");
static_assert((kStrips + kFp8) * BLOCK_N / 2 <= 192, "the sums fit in registers");
static_assert(STAGES >= 2, "a stage is released only once the next one's products have started");
static_assert(CLUSTER_M <= 2 && CLUSTER_N <= 2, "parts of a tile start on a swizzle's boundary");
static_assert(kTransposedB || BLOCK_N % kSlabColumns == 0, "a row-major B comes in whole slabs");
static_assert(!kBlockScaled || kScaleBlock % BLOCK_N == 0, "a stage of B has one scale");

struct Stage {
  T a[BLOCK_M][BLOCK_K];
  // [column][depth] if B is transposed, and otherwise [slab][depth][column].
  T b[BLOCK_N * BLOCK_K];
};

struct Shared {
  Stage stages[STAGES];
  Box boxes[CONSUMERS * 4][2];
  wt::Mbarrier full[STAGES], empty[STAGES], turn[2];
};
static_assert(sizeof(Shared) + 1024 <= SHARED_BYTES, "the manifest sizes shared memory");

using Ring = wt::RingPosition<STAGES>;

WT_INLINE void produce(Shared& shared, const Schedule& schedule, const wt::TensorMap& map_a,
                       const wt::TensorMap& map_b) {
  const int rank_m = schedule.rank_m(), rank_n = schedule.rank_n();
  const wt::u16 same_rows = (1 | 1 << CLUSTER_M) << rank_m, same_columns = 3 << rank_n * CLUSTER_M;

  Ring ring;
  for (int index = schedule.first(); index < schedule.count; index += schedule.stride()) {
    const Job job = schedule[index];
#pragma unroll 1
    for (int depth = job.depths.begin; depth < job.depths.end; depth += BLOCK_K, ring.advance()) {
      Stage& stage = shared.stages[ring.stage];
      wt::Mbarrier& full = shared.full[ring.stage];
      const auto load = [&](T* to, const wt::TensorMap& map, int y, int x, bool common,
                            wt::u16 ranks) {
        common ? tma::multicast(to, map, job.batch, y, x, full, ranks)
               : tma::load(to, map, job.batch, y, x, full);
      };
      shared.empty[ring.stage].wait(ring.parity ^ 1);
      full.arrive_expecting(sizeof(Stage));  // Whichever blocks the bytes come from.

      const int row = rank_n * (BLOCK_M / CLUSTER_N);
      load(stage.a[row], map_a, job.top + row, depth, CLUSTER_N > 1, same_rows);
      if constexpr (kTransposedB) {
        const int column = rank_m * (BLOCK_N / CLUSTER_M);
        load(&stage.b[column * BLOCK_K], map_b, job.left + column, depth, CLUSTER_M > 1,
             same_columns);
      } else {
        const int part = rank_m * (BLOCK_K / CLUSTER_M);
#pragma unroll
        for (int column = 0; column < BLOCK_N; column += kSlabColumns) {
          load(&stage.b[column * BLOCK_K + part * kSlabColumns], map_b, depth + part,
               job.left + column, CLUSTER_M > 1, same_columns);
        }
      }
    }
  }
}

// Starts the products of 64 rows of a stage.
WT_INLINE void start_strip(Sums& sums, const Stage& stage, int row, bool accumulate) {
  constexpr int kStepBytesB = kTransposedB ? wgmma::kDepthBytes : 16 * 128;
  const wt::u64 a = wgmma::describe(stage.a[row]);
  const wt::u64 b =
      kTransposedB ? wgmma::describe(stage.b) : wgmma::describe(stage.b, BLOCK_K * 128);
#pragma unroll
  for (int step = 0; step < 128 / wgmma::kDepthBytes; ++step) {
    wgmma::multiply<T, kTransposedB>(sums, wgmma::advance(a, step * wgmma::kDepthBytes),
                                     wgmma::advance(b, step * kStepBytesB), accumulate || step > 0);
  }
}

// Tells every producer that writes to this block that the calling warp has read the stage.
WT_INLINE void release(Shared& shared, int stage) {
  const int lane = threadIdx.x % 32;
  if (lane < kCluster)
    kCluster > 1 ? shared.empty[stage].arrive_at(lane) : shared.empty[stage].arrive();
}

// Sums one job. `scales_of(step)` starts to load the block scales of a thread's two rows in each
// strip. `all_started` is called once the last products are under way.
template <class ScalesOf, class Callback>
WT_INLINE void multiply(Sums (&sums)[kStrips], Shared& shared, Ring& ring, int steps, int row,
                        ScalesOf scales_of, Callback all_started) {
  if constexpr (kFp8) {
    // fp8 products accumulate in fewer bits than f32, so each stage's are added up outside.
    Sums partial = {};
    auto next_scales = scales_of(0);
#pragma unroll 1
    for (int step = 0; step < steps; ++step, ring.advance()) {
      const auto scales = next_scales.factors();
      shared.full[ring.stage].wait(ring.parity);
#pragma unroll
      for (int strip = 0; strip < kStrips; ++strip) {
        wgmma::pin(partial);
        wgmma::begin();
        start_strip(partial, shared.stages[ring.stage], row + strip * wgmma::kRows, false);
        wgmma::commit();
        if (strip == 0) next_scales = scales_of(step + 1);
        wgmma::wait<0>();
        wgmma::pin(partial);
        if (strip == kStrips - 1) release(shared, ring.stage);
#pragma unroll
        for (int i = 0; i < BLOCK_N / 2; ++i) {
          sums[strip].at[i] += scales.at[2 * strip + i / 2 % 2] * partial.at[i];
        }
      }
    }
    all_started();
  } else {
    // One stage's products stay in flight while the next one's are issued. The manifest gives every
    // job a step: a path that skipped the loop would make ptxas serialise the products.
    int step = 0, previous = 0;
#pragma unroll
    for (Sums& strip : sums) wgmma::pin(strip);
#pragma unroll 1
    do {
      shared.full[ring.stage].wait(ring.parity);
      wgmma::begin();
#pragma unroll
      for (int strip = 0; strip < kStrips; ++strip) {
        start_strip(sums[strip], shared.stages[ring.stage], row + strip * wgmma::kRows, true);
      }
      wgmma::commit();
      wgmma::wait<1>();
      if (step > 0) release(shared, previous);
      previous = ring.stage;
      ring.advance();
    } while (++step < steps);
    all_started();
    wgmma::wait<0>();
#pragma unroll
    for (Sums& strip : sums) wgmma::pin(strip);
    release(shared, previous);
  }
}

WT_INLINE void store_partials(const Sums (&sums)[kStrips], const Gemm& gemm, float* partials,
                              const Job& job, int top) {
#pragma unroll
  for (int strip = 0; strip < kStrips; ++strip) {
#pragma unroll
    for (int pair = 0; pair < BLOCK_N / 4; ++pair) {
      const int row = top + strip * wgmma::kRows + wgmma::pair_row(pair);
      const int column = job.left + wgmma::pair_column(pair);
      if (row >= gemm.m || column >= gemm.n) continue;
      wt::store_run(partials + partial_index(gemm, job.batch, job.split, row, column),
                    pair_of(sums[strip], pair));
    }
  }
}

WT_INLINE void consume(Shared& shared, const Schedule& schedule, const Gemm& all, float* partials,
                       const wt::TensorMap& map_c, int consumer) {
  const int row = PINGPONG ? 0 : consumer * kStrips * wgmma::kRows;
  Ring ring;
  Outbox outbox(shared.boxes[threadIdx.x / 32 - 4], map_c);
  u32 turn_parity = consumer == 0;  // The first turn is free.

  for (int index = schedule.first(), owner = 0; index < schedule.count;
       index += schedule.stride(), owner ^= 1) {
    const Job job = schedule[index];
    if (PINGPONG && owner != consumer) {
      ring.advance(job.steps());
      continue;
    }
    const Gemm gemm = all.batch(job.batch);
    const int top = job.top + row + threadIdx.x / 32 % 4 * kPatch;
    Epilogue<kStrips> epilogue(gemm, job, top);
    const auto scales_of = [&](int step) {
      const auto own_row = [&](int i) {
        return top + i / 2 * wgmma::kRows + wgmma::pair_row(i % 2);
      };
      BlockScales<2 * kStrips> scales;
      scales.load(gemm.loading_early(), own_row, job.depths.begin + step * BLOCK_K, job.left);
      return scales;
    };

    // Waiting for the turn also keeps this consumer within a lap of the ring, as parities require.
    if (PINGPONG) shared.turn[consumer].wait(turn_parity), turn_parity ^= 1;
    Sums sums[kStrips] = {};
    multiply(sums, shared, ring, job.steps(), row, scales_of, [&] {
      if (PINGPONG) shared.turn[consumer ^ 1].arrive();
    });
    SPLIT_K == 1 ? epilogue.store(sums, outbox) : store_partials(sums, gemm, partials, job, top);
  }
  outbox.drain();
}

extern "C" __global__ void __launch_bounds__(kThreads, 1)
    gemm_hopper(GEMM_PARAMETERS, float* partials, const __grid_constant__ wt::TensorMap map_a,
                const __grid_constant__ wt::TensorMap map_b,
                const __grid_constant__ wt::TensorMap map_c) {
  // The swizzle is a function of the address, and repeats every 1024 bytes.
  char* const base = wt::dynamic_shared<char>();
  Shared& shared = *reinterpret_cast<Shared*>(base + -wt::shared_address(base) % 1024);

  if (threadIdx.x == 0) {
    tma::prefetch(map_a), tma::prefetch(map_b);
    if (ALIGNED_C) tma::prefetch(map_c);
    for (int stage = 0; stage < STAGES; ++stage) {
      shared.full[stage].init(1);
      shared.empty[stage].init(kCluster * kSharers * 4);
    }
    for (wt::Mbarrier& turn : shared.turn) turn.init(wgmma::kThreads);
    wt::Mbarrier::publish();
  }
  kCluster > 1 ? wt::sync_cluster() : __syncthreads();
  if (PAD) wt::await_previous_step();
  start_reduce();

  // The shuffle shows the compiler that a warp has one role, so descriptors get uniform registers.
  const int warpgroup = __shfl_sync(~0u, threadIdx.x / wgmma::kThreads, 0);
  const Schedule schedule(m, n, k, batches);
  if (warpgroup == 0) {
    // Three warpgroups start with 168 registers a thread, and 40 + 2 * 232 is the same total.
    if constexpr (CONSUMERS == 2) wgmma::release_registers<40>();
    if (threadIdx.x == 0) produce(shared, schedule, map_a, map_b);
  } else {
    if constexpr (CONSUMERS == 2) wgmma::claim_registers<232>();
    consume(shared, schedule, Gemm{GEMM_ARGUMENTS}, partials, map_c, warpgroup - 1);
  }
  if (kCluster > 1) wt::sync_cluster();  // No block may leave while others still signal it.
}
