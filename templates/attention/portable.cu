// Flash attention in plain arithmetic, for any GPU, dtype, head size and alignment.
//
// A team of 16 threads owns TEAM_ROWS rows. In Q K its threads take turns along the keys, and in
// P V along the head. A team fits in a warp of either size, and the weights pass through shared
// memory, where every operand is a float.
#include <warptune/run.cuh>
#include <warptune/team.cuh>

#include "attention.cuh"

constexpr int kTeam = 16, kThreads = BLOCK_M / TEAM_ROWS * kTeam;
constexpr int kThreadKeys = BLOCK_N / kTeam;
constexpr int kHeadQuads = (kHeadSize + 3) / 4, kThreadQuads = (kHeadQuads + kTeam - 1) / kTeam;

static_assert(BLOCK_M % TEAM_ROWS == 0 && BLOCK_N % kTeam == 0, "teams share the tile evenly");
static_assert(kThreads % WT_WARP_SIZE == 0, "shuffles need whole warps");

using Quad = wt::Run<float, 4>;

// An odd number of quads in each row puts neighbouring rows on different banks.
using HeadRow = Quad[kHeadQuads | 1];
struct Shared {
  HeadRow queries[BLOCK_M], keys_or_values[BLOCK_N];
  Quad weights[BLOCK_M][BLOCK_N / 4 + 1];
};
static_assert(sizeof(Shared) == SHARED_BYTES, "the manifest sizes shared memory");

// Widens the rows in `range`, and fills the rest of the tile with zeros.
template <int kRows, class RowAt>
WT_INLINE void load_tile(HeadRow (&tile)[kRows], Range range, RowAt row_at) {
#pragma unroll 4
  for (int at = threadIdx.x; at < kRows * kHeadQuads; at += kThreads) {
    const int row = at / kHeadQuads, column = at % kHeadQuads * 4;
    const auto run = wt::load_run<4>(row_at(range.begin + row) + column,
                                     row < range.size() ? kHeadSize - column : 0, ALIGNED);
    tile[row][column / 4] = {{run.at[0], run.at[1], run.at[2], run.at[3]}};
  }
}

struct Team {
  const Work& work;
  Shared& shared;
  int top, member;  // The team's first row in the block, and this thread's place in the team.
  Quad sums[TEAM_ROWS][kThreadQuads];
  Softmax softmax[TEAM_ROWS];  // Each total is of this thread's keys only, until the end.

  WT_INLINE void weigh_keys(int first_key) {
    float scores[TEAM_ROWS][kThreadKeys] = {};
#pragma unroll 2
    for (int quad = 0; quad < kHeadQuads; ++quad) {
#pragma unroll
      for (int j = 0; j < kThreadKeys; ++j) {
        const Quad key = shared.keys_or_values[member + j * kTeam][quad];
#pragma unroll
        for (int i = 0; i < TEAM_ROWS; ++i) {
          const Quad query = shared.queries[top + i][quad];
#pragma unroll
          for (int e = 0; e < 4; ++e) scores[i][j] += query.at[e] * key.at[e];
        }
      }
    }
#pragma unroll
    for (int i = 0; i < TEAM_ROWS; ++i) weigh_row(i, scores[i], first_key + member);
  }

  WT_INLINE void weigh_row(int i, float (&scores)[kThreadKeys], int own_key) {
    float highest = MASKED;
#pragma unroll
    for (int j = 0; j < kThreadKeys; ++j) {
      scores[j] = work.group.logit(scores[j], work.rows.begin + top + i, own_key + j * kTeam);
      highest = fmaxf(highest, scores[j]);
    }
    const float factor = softmax[i].raise(wt::reduce_lanes<kTeam>(highest, wt::Max{}));
#pragma unroll
    for (int e = 0; e < kThreadQuads * 4; ++e) sums[i][e / 4].at[e % 4] *= factor;
#pragma unroll
    for (int j = 0; j < kThreadKeys; ++j) {
      const int key = member + j * kTeam;
      shared.weights[top + i][key / 4].at[key % 4] = softmax[i].add(scores[j]);
    }
  }

  WT_INLINE void add_values() {
#pragma unroll 4
    for (int key = 0; key < BLOCK_N; ++key) {
#pragma unroll
      for (int j = 0; j < kThreadQuads; ++j) {
        // Past the head's end, repeat its last quad. Those sums are never stored.
        const Quad value = shared.keys_or_values[key][min(member + j * kTeam, kHeadQuads - 1)];
#pragma unroll
        for (int i = 0; i < TEAM_ROWS; ++i) {
          const float weight = shared.weights[top + i][key / 4].at[key % 4];
#pragma unroll
          for (int e = 0; e < 4; ++e) sums[i][j].at[e] += weight * value.at[e];
        }
      }
    }
  }

  WT_INLINE void store() {
#pragma unroll
    for (int i = 0; i < TEAM_ROWS; ++i) {
      softmax[i].total = wt::reduce_lanes<kTeam>(softmax[i].total, wt::Sum{});
      if (top + i >= work.rows.size()) continue;
      if (OPTION_LSE && member == 0) {
        *work.group.lse_of(work.rows.begin + top + i) = softmax[i].log_sum_exp();
      }
#pragma unroll
      for (int j = 0; j < kThreadQuads; ++j) {
        const int column = (member + j * kTeam) * 4;
        wt::Run<T, 4> run;
#pragma unroll
        for (int e = 0; e < 4; ++e) run.at[e] = sums[i][j].at[e] * softmax[i].normalizer();
        wt::store_run(work.group.output(work.rows.begin + top + i) + column, run,
                      kHeadSize - column, ALIGNED);
      }
    }
  }
};

// Without the 1, ptxas spills a register here and there to fit another block.
extern "C" __global__ void __launch_bounds__(kThreads, 1) attention_portable(ATTENTION_PARAMETERS) {
  Shared& shared = *wt::dynamic_shared<Shared>();
  const Work work = Work::of_block({ATTENTION_ARGUMENTS}, BLOCK_M, BLOCK_N);
  if (work.is_spare()) return;
  const Attention& group = work.group;
  load_tile(shared.queries, work.rows, [&](int row) { return group.query(row); });

  Team team = {work, shared, int(threadIdx.x / kTeam * TEAM_ROWS), int(threadIdx.x % kTeam)};
#pragma unroll
  for (int i = 0; i < TEAM_ROWS; ++i) team.softmax[i] = Softmax::empty();

  for (Range left = work.keys; left.begin < left.end; left.begin += BLOCK_N) {
    load_tile(shared.keys_or_values, left, [&](int key) { return group.key(key); });
    __syncthreads();
    team.weigh_keys(left.begin);
    __syncthreads();
    load_tile(shared.keys_or_values, left, [&](int key) { return group.value(key); });
    __syncthreads();
    team.add_values();
    __syncthreads();
  }
  team.store();
}
