// Flash attention for sm_90a: TMA brings the tiles, and wgmma multiplies them.
//
// Blocks are persistent. In each, one producer warp loads Q, and another keeps a ring full of K
// and V. A consumer warpgroup owns 64 queries. Each of its steps multiplies them by a tile of K,
// and the weights of the step before by their tile of V. Steps run on from one job into the next,
// so the tensor cores never drain between jobs.
//
// A softmax takes about as long as its products, and there are two ways to hide it. With OVERLAP, a
// consumer weighs the new scores while its own P V runs. With TURNS, the consumers issue products
// in a fixed order, so that one's softmax falls on another's products.
//
// With SPLIT_ROUNDS, a job has only a part of its queries' keys, and a second launch merges them.
#include <warptune/hints.cuh>

#include "hopper_ring.cuh"
#include "hopper_softmax.cuh"
#include "split_keys.cuh"

constexpr int kThreads = (1 + CONSUMERS) * wgmma::kThreads;
constexpr int kPatch = mma::kSize;

static_assert(sizeof(T) == 2, "wgmma transposes only 16-bit operands, as V needs");
static_assert(CONSUMERS == 2 || CONSUMERS == 3, "the registers are shared out for these");
static_assert(BLOCK_M == CONSUMERS * wgmma::kRows, "the manifest sizes the grid");
static_assert(!kMasked && !kLengths, "TMA cannot stop at a sequence's end, and masks are not read");
static_assert(STAGES >= 2, "a step reads a tile of K and one of V");

using QueryRing = Ring<BLOCK_M, QUERY_STAGES>;
using KeyRing = Ring<BLOCK_N, STAGES>;  // For V too, in the order that the consumers want them.

struct Shared {
  QueryRing::Tiles queries;
  KeyRing::Tiles keys;
  wt::SharedTile<T, kPatch, kPanelColumns> boxes[kConsumerWarps];
  QueryRing::Barriers query_barriers;
  KeyRing::Barriers key_barriers;
};
static_assert(sizeof(Shared) + 1024 <= SHARED_BYTES, "the manifest sizes shared memory");

WT_INLINE void produce_queries(Shared& shared, Schedule schedule, const wt::TensorMap& map_q) {
  QueryRing ring(shared.queries, shared.query_barriers);
  for (u32 round = 0; schedule.has(round); ++round) {
    const Job job = schedule[round];
    ring.load(map_q, job.batch, job.head, job.top);
  }
}

WT_INLINE void produce_keys(Shared& shared, Schedule schedule, const wt::TensorMap& map_k,
                            const wt::TensorMap& map_v) {
  KeyRing ring(shared.keys, shared.key_barriers);
  struct {
    int batch, head, key = -1;
  } owed;  // With OVERLAP, a tile of V follows the next tile of K.
  const auto load_values = [&] { ring.load(map_v, owed.batch, owed.head, owed.key); };

  for (u32 round = 0; schedule.has(round); ++round) {
    const Job job = schedule[round];
#pragma unroll 1
    for (int key = job.last_key; key >= job.first_key; key -= BLOCK_N) {
      ring.load(map_k, job.batch, job.head / kGroup, key);
      if (OVERLAP && owed.key >= 0) load_values();
      owed = {int(job.batch), int(job.head / kGroup), key};
      if (!OVERLAP) load_values();
    }
  }
  if (OVERLAP) load_values();
}

// As wt::store_if does, it keeps a branch out of the consumers' loop.
WT_INLINE void store_float_if(bool condition, float* global, float value) {
  asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, %0, 0;\n@p st.global.f32 [%1], %2;\n}" ::"r"(
                   int(condition)),
               "l"(__cvta_generic_to_global(global)), "f"(value));
}

// One warp's part in a consumer warpgroup.
class Consumer {
 public:
  WT_INLINE Consumer(Shared& shared, const Attention& all, Partial* partials, int warp)
      : shared_(shared),
        all_(all),
        partials_(partials),
        warp_(warp),
        queries_(shared.queries, shared.query_barriers),
        keys_(shared.keys, shared.key_barriers),
        turns_(warp / 4) {}

  WT_INLINE void run(Schedule schedule) {
    begin(schedule[0]);
    Scores first_scores;
    multiply_keys(first_scores);
    weigh(first_scores, true);
    keep_weights(first_scores);

    Output output;
#pragma unroll 1
    for (u32 round = 0;;) {
      const bool job_ended = is_last_tile();
      key_ -= BLOCK_N;
      if (job_ended) {
        output = {job_, {softmax_.whole_row(0), softmax_.whole_row(1)}};
        if (!schedule.has(++round)) break;
        begin(schedule[round]);
      }
      const Rescale rescale = step(job_ended);
      job_ended ? store(output, schedule.splits()) : rescale.apply(sums_);
    }
    turns_.finish();
    finish_values(start_values());
    store(output, schedule.splits());
  }

 private:
  using Slot = KeyRing::Slot;

  // What is left of a job once all its keys are weighed.
  struct Output {
    Job job;
    Softmax rows[2];
  };

  // The warp's first, within a job.
  WT_INLINE int query() const { return warp_ * kPatch; }
  WT_INLINE bool is_last_tile() const { return key_ == job_.first_key; }

  WT_INLINE void begin(const Job& job) {
    job_ = job, key_ = job.last_key;
    softmax_.start(all_, job, query());
    take_queries();
  }

  // Adds the last step's weights times V to the sums, and makes the weights of the present tile.
  WT_INLINE Rescale step(bool is_first_tile) {
    Scores scores;
    Slot values;
    if constexpr (OVERLAP) {
      turns_.take();
      const Slot keys = start_keys(scores);
      values = start_values();
      turns_.pass();
      finish_keys<1>(scores, keys);
    } else {
      finish_values(start_values());
      multiply_keys(scores);
    }
    const Rescale rescale = weigh(scores, is_first_tile);
    if constexpr (OVERLAP) {
      // Left alone, ptxas waits for P V first and computes the weights after. It moves no wait
      // across another, so here is one for a tile that has long arrived, which needs every weight.
      keys_.await({values.stage, values.parity + softmax_.zero()});
      finish_values(values);
    }
    keep_weights(scores);
    return rescale;
  }

  WT_INLINE Rescale weigh(Scores& scores, bool is_first_tile) {
    return softmax_.weigh(scores, all_, job_, query(), key_, is_first_tile);
  }

  WT_INLINE void take_queries() {
    query_slot_ = queries_.take();
    if constexpr (HOLD_QUERIES) {
      const u32 lane = wt::fresh_lane();
#pragma unroll
      for (int depth = 0; depth < kHeadSize; depth += kPatch) {
        auto& panel = queries_[query_slot_].panels[depth / kPanelColumns];
        const mma::Fragment patch = mma::load_matrices<false>(
            panel.at(query() + lane % 16, depth % kPanelColumns + lane / 16 * 8));
#pragma unroll
        for (int i = 0; i < 4; ++i) held_[depth / kPatch][i] = patch.words[i];
      }
      tma::fence_reads();
      __syncwarp();
      queries_.release(query_slot_);
    }
  }

  // Starts scores = Q K, and returns the slot of K.
  WT_INLINE Slot start_keys(Scores& scores) {
    const Slot slot = keys_.take();
    const wt::u64 keys = wgmma::describe(&keys_[slot]);
    const wt::u64 queries = wgmma::advance(wgmma::describe(&queries_[query_slot_]),
                                           warp_ / 4 * wgmma::kRows * kRowBytes);
    wgmma::begin();
#pragma unroll
    for (int depth = 0; depth < kHeadSize; depth += kPatch) {
      const wt::u64 b = Tile<BLOCK_N>::at_depth(keys, depth);
      if constexpr (HOLD_QUERIES) {
        wgmma::multiply<T, true>(scores, held_[depth / kPatch], b, depth > 0);
      } else {
        wgmma::multiply<T, true>(scores, Tile<BLOCK_M>::at_depth(queries, depth), b, depth > 0);
      }
    }
    wgmma::commit();
    return slot;
  }

  template <int kPending>
  WT_INLINE void finish_keys(Scores& scores, Slot slot) {
    wgmma::wait<kPending>();
    wgmma::pin(scores);
    keys_.release(slot);
    if (!HOLD_QUERIES && is_last_tile()) queries_.release(query_slot_);
  }

  WT_INLINE void multiply_keys(Scores& scores) {
    turns_.take();
    const Slot slot = start_keys(scores);
    turns_.pass();
    finish_keys<0>(scores, slot);
  }

  WT_INLINE void keep_weights(const Scores& weights) {
#pragma unroll
    for (int pair = 0; pair < BLOCK_N / 4; ++pair) {
      weights_[pair / 4][pair % 4] = mma::pack<T>(weights.at[2 * pair], weights.at[2 * pair + 1]);
    }
    wgmma::pin(weights_);
  }

  // Starts sums += P V, and returns the slot of V.
  WT_INLINE Slot start_values() {
    const Slot slot = keys_.take();
    const wt::u64 values = wgmma::describe(&keys_[slot], BLOCK_N * kRowBytes);
    wgmma::begin();
#pragma unroll
    for (int key = 0; key < BLOCK_N; key += kPatch) {
      wgmma::multiply<T, false>(sums_, weights_[key / kPatch],
                                wgmma::advance(values, key * kRowBytes), has_sums_ || key > 0);
    }
    wgmma::commit();
    has_sums_ = true;
    return slot;
  }

  WT_INLINE void finish_values(Slot slot) {
    wgmma::wait<0>();
    wgmma::pin(sums_);
    keys_.release(slot);
  }

  WT_INLINE void store(const Output& output, u32 splits) {
    SPLIT_ROUNDS > 0 ? store_partials(output, splits) : store_output(output);
    if (OPTION_LSE && SPLIT_ROUNDS == 0) store_lse(output);
    has_sums_ = false;
  }

  WT_INLINE void store_partials(const Output& output, u32 splits) {
    const Job& job = output.job;
    const int lane = wt::fresh_lane(), column = lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int own_query = query() + lane / 4 + i * 8;
      const bool exists = job.top + own_query < all_.queries;
      const u32 row = job.group_index() * all_.rows() + job.row(all_, own_query);
      Partial& partial = partials_[i64(row) * splits + job.split];
#pragma unroll
      for (int left = 0; left < kHeadSize; left += 8) {
        const float* const pair = sums_.at + left / 2 + 2 * i;
        wt::store_if(exists, partial.sums + column + left, pair[0], pair[1]);
      }
      const Softmax softmax = output.rows[i];
      wt::store_if(exists & (column == 0), &partial.softmax, softmax.top, softmax.total);
    }
  }

  WT_INLINE void store_lse(const Output& output) {
    const Job& job = output.job;
    const int lane = wt::fresh_lane();
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int own_query = query() + lane / 4 + i * 8;
      const bool stores = (job.top + own_query < all_.queries) & (lane % 4 == 0);
      const float lse = output.rows[i].log_sum_exp();
      store_float_if(stores, job.group(all_).lse_of(job.row(all_, own_query)), lse);
    }
  }

  // Writes the warp's rows. A trip through shared memory gives each eight lanes 128 consecutive
  // bytes.
  WT_INLINE void store_output(const Output& output) {
    const Job& job = output.job;
    const float normalizers[2] = {output.rows[0].normalizer(), output.rows[1].normalizer()};
    const int lane = wt::fresh_lane(), row = lane / 8, column = lane % 8 * 8;
    const int own_query = job.top + query() + row;
    T* const to = job.group(all_).o.at(job.head % kGroup, own_query) + column;
    auto& box = shared_.boxes[warp_];
#pragma unroll
    for (int panel = 0; panel < kHeadSize; panel += kPanelColumns) {
#pragma unroll
      for (int left = 0; left < kPanelColumns; left += kPatch) {
        u32 pairs[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const float* const pair = sums_.at + (panel + left) / 2 + 2 * i;
          const float normalizer = normalizers[i % 2];
          pairs[i] = mma::pack<T>(pair[0] * normalizer, pair[1] * normalizer);
        }
        wgmma::store_patch(box.at(lane % 16, left + lane / 16 * 8), pairs);
      }
      __syncwarp();
#pragma unroll
      for (int down = 0; down < kPatch; down += 4) {
        wt::store_if(own_query + down < all_.queries, to + down * all_.o.row_stride + panel,
                     *reinterpret_cast<const uint4*>(box.at(row + down, column)));
      }
      __syncwarp();
    }
  }

  Shared& shared_;
  const Attention& all_;
  Partial* const partials_;
  const int warp_;
  QueryRing queries_;
  KeyRing keys_;
  wgmma::Turns<TURNS ? CONSUMERS : 1> turns_;
  Job job_;
  int key_;  // Where the present tile starts.
  WarpSoftmax softmax_;
  QueryRing::Slot query_slot_;
  u32 held_[kHeadSize / kPatch][4];  // The queries, with HOLD_QUERIES.
  u32 weights_[BLOCK_N / kPatch][4];
  // The zeros are never added to. Without them, ptxas 12.4 to 12.8 serialises every wgmma (C7515).
  wgmma::Sums<kHeadSize> sums_ = {};
  bool has_sums_ = false;  // If not, the next product overwrites them.
};

extern "C" __global__ void __launch_bounds__(kThreads, 1)
    attention_hopper(ATTENTION_PARAMETERS, Partial* partials, int splits,
                     const __grid_constant__ wt::TensorMap map_q,
                     const __grid_constant__ wt::TensorMap map_k,
                     const __grid_constant__ wt::TensorMap map_v) {
  if (SPLIT_ROUNDS > 0) wt::start_next_step();

  // The swizzle is a function of the address, and repeats every 1024 bytes.
  char* const base = wt::dynamic_shared<char>();
  Shared& shared = *reinterpret_cast<Shared*>(base + -wt::shared_address(base) % 1024);

  if (threadIdx.x == 0) {
    tma::prefetch(map_q), tma::prefetch(map_k), tma::prefetch(map_v);
    shared.query_barriers.init(), shared.key_barriers.init();
    wt::Mbarrier::publish();
  }
  __syncthreads();

  // The shuffle shows the compiler that a warp has one role, so descriptors get uniform registers.
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  const Attention all = {ATTENTION_ARGUMENTS};
  const Schedule schedule(all, splits);
  if (warp < 4) {
    // Threads start with 168 registers in three warpgroups, or 128 in four. The totals stay.
    wgmma::release_registers<CONSUMERS == 2 ? 24 : 32>();
    if (warp == 0) produce_keys(shared, schedule, map_k, map_v);
    if (warp == 1) produce_queries(shared, schedule, map_q);
  } else {
    wgmma::claim_registers<CONSUMERS == 2 ? 240 : 160>();
    Consumer(shared, all, partials, warp - 4).run(schedule);
  }
}
