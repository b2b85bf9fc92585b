// Decoding in plain arithmetic, for any GPU and dtype. With few rows, K and V go straight from
// memory to registers, in 16-byte runs, and each run serves all BLOCK_M rows of the block.
//
// A team of threads spans one head. Teams take turns along the keys, LOADS keys at a time, and each
// keeps a softmax of its own. They meet only at the end, in shared memory.
#include <warptune/run.cuh>
#include <warptune/team.cuh>

#include "split_keys.cuh"

constexpr int kRun = 16 / sizeof(T), kHeadRuns = kHeadSize / kRun;
constexpr int kTeam = kHeadRuns > 16 ? 32 : kHeadRuns > 8 ? 16 : kHeadRuns > 4 ? 8 : 4;
constexpr int kTeams = THREADS / kTeam;

static_assert(kHeadSize % kRun == 0 && kHeadRuns <= kTeam, "a thread has one run of each head");
static_assert(THREADS % WT_WARP_SIZE == 0, "shuffles need whole warps");

using Run = wt::Run<T, kRun>;

WT_INLINE float team_dot(const float (&query)[kRun], const Run& key) {
  float sum = 0;
#pragma unroll
  for (int e = 0; e < kRun; ++e) sum += query[e] * float(key.at[e]);
  return wt::reduce_lanes<kTeam>(sum, wt::Sum{});
}

// A thread's run of one row.
struct Row {
  float query[kRun], sums[kRun];
  Softmax softmax;

  // The keys are `own_key`, and every kTeams on.
  WT_INLINE void attend(const Attention& group, int row, int own_key, const Run (&keys)[LOADS],
                        const Run (&values)[LOADS]) {
    float logits[LOADS], highest = MASKED;
#pragma unroll
    for (int j = 0; j < LOADS; ++j) {
      logits[j] = group.logit(team_dot(query, keys[j]), row, own_key + j * kTeams);
      highest = fmaxf(highest, logits[j]);
    }
    const float factor = softmax.raise(highest);
#pragma unroll
    for (int e = 0; e < kRun; ++e) sums[e] *= factor;
#pragma unroll
    for (int j = 0; j < LOADS; ++j) {
      const float weight = softmax.add(logits[j]);
#pragma unroll
      for (int e = 0; e < kRun; ++e) sums[e] += weight * float(values[j].at[e]);
    }
  }
};

extern "C" __global__ void __launch_bounds__(THREADS)
    attention_split(ATTENTION_PARAMETERS, Partial* partials, int splits) {
  __shared__ Partial by_team[BLOCK_M][kTeams];
  if (keys_are_split()) wt::start_next_step();
  const Work work = Work::of_block({ATTENTION_ARGUMENTS}, BLOCK_M, kTeams * LOADS);
  if (work.is_spare()) return;
  const Attention& group = work.group;
  const int team = threadIdx.x / kTeam, column = threadIdx.x % kTeam * kRun;
  const bool in_head = column < kHeadSize;

  // Past the last row, repeat it. Those sums are never stored.
  const auto row_at = [&](int i) { return min(work.rows.begin + i, work.rows.end - 1); };
  Row rows[BLOCK_M] = {};
#pragma unroll
  for (int i = 0; i < BLOCK_M; ++i) {
    const Run query = wt::load_run<kRun>(group.query(row_at(i)) + column, in_head, true);
#pragma unroll
    for (int e = 0; e < kRun; ++e) rows[i].query[e] = query.at[e];
    rows[i].softmax = Softmax::empty();
  }

  for (int first = work.keys.begin; first < work.keys.end; first += kTeams * LOADS) {
    Run from_k[LOADS], from_v[LOADS];
#pragma unroll
    for (int j = 0; j < LOADS; ++j) {
      // Past the last key, repeat it, so that no branch comes between the loads. No row sees those.
      const int key = min(first + team + j * kTeams, work.keys.end - 1);
      from_k[j] = wt::stream_run<kRun>(group.key(key) + (in_head ? column : 0));
      from_v[j] = wt::stream_run<kRun>(group.value(key) + (in_head ? column : 0));
    }
#pragma unroll
    for (int i = 0; i < BLOCK_M; ++i)
      rows[i].attend(group, row_at(i), first + team, from_k, from_v);
  }

#pragma unroll
  for (int i = 0; i < BLOCK_M; ++i) {
#pragma unroll
    for (int e = 0; e < kRun; ++e) {
      if (in_head) by_team[i][team].sums[column + e] = rows[i].sums[e];
    }
    if (column == 0) by_team[i][team].softmax = rows[i].softmax;
  }
  __syncthreads();
  for (int at = threadIdx.x; at < work.rows.size() * kHeadSize; at += THREADS) {
    const int i = at / kHeadSize;
    const Merged<1> merged(by_team[i], kTeams, at % kHeadSize);
    deliver<1>(work, partials, work.rows.begin + i, at % kHeadSize, merged.sums, merged.softmax);
  }
}
