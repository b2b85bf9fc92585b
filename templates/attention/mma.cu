// Flash attention on warp-level matrix instructions: mma.sync on NVIDIA, MFMA on AMD.
//
// A warp owns WARP_ROWS rows outright, so warps share the tiles of K and V and exchange nothing.
// For each tile it forms Q K in registers, turns that into weights P where it lies, and adds P V to
// its sums. For decoding, a block is as little as one warp, and many blocks split the keys.
#include <warptune/mma_rows.cuh>

#include "head_tile.cuh"
#include "split_keys.cuh"

namespace mma = wt::mma;

constexpr int kRowFragments = WARP_ROWS / mma::kSize, kKeyFragments = BLOCK_N / mma::kSize;
constexpr int kHeadFragments = kHeadSize / mma::kSize;
constexpr int kLaneRows = kRowFragments * mma::kLaneRows;

static_assert(BLOCK_M == WARPS * WARP_ROWS, "the manifest sizes the grid");
static_assert(WARP_ROWS % mma::kSize == 0 && BLOCK_N % mma::kSize == 0,
              "tiles are whole fragments");

struct Shared {
  HeadTile<BLOCK_M> queries;  // At the end, the output.
  KeyRing::Tile stages[STAGES];

  // The loop seldom needs these, and has no registers to spare.
  u32 group_index;
  Range rows, keys, unmasked;

  WT_INLINE void keep(const Work& work) {
    group_index = work.group_index, rows = work.rows, keys = work.keys;
    unmasked = work.group.visible_to_all(work.rows);
  }
  WT_INLINE Work work(const Attention& all) const {
    return {group_index, all.group(group_index), rows, keys};
  }
};
static_assert(sizeof(Shared) == SHARED_BYTES, "the manifest sizes shared memory");

using Scores = mma::Sums[kRowFragments][kKeyFragments];

// A logit may pass its row's `top` by this much. Weights of up to 2^8 are as exact as any, and
// after the first tiles it is rare that the sums need rescaling, or a row's lanes a shuffle.
constexpr float kSlack = 8;

WT_INLINE int warp_row() { return threadIdx.x / WT_WARP_SIZE * WARP_ROWS; }

// Which row of the block is this lane's row `i`.
WT_INLINE int block_row(int i) {
  return warp_row() + i / mma::kLaneRows * mma::kSize + mma::run_row(i % mma::kLaneRows);
}

using Run = wt::Run<float, mma::kRun>;

// These visit this lane's part of its row `i`, with each column's offset from lane_column().
template <int kFragments, class Visit>
WT_INLINE void for_runs(mma::Sums (&sums)[kRowFragments][kFragments], int i, Visit visit) {
  mma::for_runs(sums[i / mma::kLaneRows], i % mma::kLaneRows, visit);
}
template <int kFragments, class Visit>
WT_INLINE void for_row(mma::Sums (&sums)[kRowFragments][kFragments], int i, Visit visit) {
  for_runs(sums, i, [&](Run& run, int offset) {
#pragma unroll
    for (int e = 0; e < mma::kRun; ++e) visit(run.at[e], offset + e);
  });
}

struct Warp {
  HeadTile<BLOCK_M>& queries;
  mma::Fragment held[kHeadFragments][kRowFragments];  // The queries, with HOLD_QUERIES.
  mma::Sums sums[kRowFragments][kHeadFragments];
  Softmax softmax[kLaneRows];  // Each total is of this lane's columns only, until the end.

  WT_INLINE void start() {
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) softmax[i] = Softmax::empty();
    if (!HOLD_QUERIES) return;
    await_fetches<STAGES - 1>();
#pragma unroll
    for (int depth = 0; depth < kHeadFragments; ++depth) load_queries(depth);
  }

  WT_INLINE void load_queries(int depth) {
#pragma unroll
    for (int i = 0; i < kRowFragments; ++i) {
      held[depth][i] = queries.queries(warp_row(), i * mma::kSize, depth * mma::kSize);
    }
  }

  WT_INLINE void multiply_keys(Scores& scores, KeyRing::Tile& tile) {
#pragma unroll
    for (int depth = 0; depth < kHeadFragments; ++depth) {
      if (!HOLD_QUERIES) load_queries(depth);
#pragma unroll
      for (int j = 0; j < kKeyFragments; ++j) {
        const mma::Fragment keys = tile.keys_or_values<true>(j * mma::kSize, depth * mma::kSize);
#pragma unroll
        for (int i = 0; i < kRowFragments; ++i) {
          mma::multiply_add<T>(scores[i][j], held[depth][i], keys);
        }
      }
    }
  }

  // A step of its own. Fused with the subtraction of `top`, it would leave that number's rounding
  // error in the exponent, where it overflows once logits are large enough.
  WT_INLINE void scale(Scores& scores, const Attention& all) const {
    const float gain = all.gain();
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      for_row(scores, i, [&](float& score, int) { score = all.capped(score * gain); });
    }
  }

  WT_INLINE void add_alibi(Scores& scores, const Work& work, int first_key) const {
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      const int row = work.rows.begin + block_row(i);
      const float slope = work.group.slope(row);
      const float ahead = work.group.position(row) - first_key - mma::lane_column();
      for_row(scores, i, [&](float& score, int offset) { score -= slope * fabsf(ahead - offset); });
    }
  }

  WT_INLINE void hide_unseen(Scores& scores, const Work& work, int first_key) const {
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      const Range visible = work.group.visible(work.rows.begin + block_row(i));
      for_row(scores, i, [&](float& score, int offset) {
        if (!visible.has(first_key + mma::lane_column() + offset)) score = MASKED;
      });
    }
  }

  // Each lane reads its own elements of the mask, whose rows are dense, so that one address serves
  // a whole row. Keys past the last are hidden already.
  WT_INLINE void apply_mask(Scores& scores, const Work& work, int first_key) const {
    const int own_key = first_key + mma::lane_column(), keys_left = work.keys.end - own_key;
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      const MaskElement* const own = work.group.mask_row(work.rows.begin + block_row(i)) + own_key;
      for_row(scores, i, [&](float& score, int offset) {
        if (offset < keys_left) score = masked(score, own[offset]);
      });
    }
  }

  WT_INLINE void make_weights(Scores& scores) {
    float tops[kLaneRows];
    bool outgrown = false;
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      tops[i] = MASKED;
      for_row(scores, i, [&](float logit, int) { tops[i] = fmaxf(tops[i], logit); });
      outgrown |= tops[i] - softmax[i].top > kSlack;
    }
    if (mma::any_lane(outgrown)) {
#pragma unroll
      for (int i = 0; i < kLaneRows; ++i) {
        const float factor = softmax[i].raise(mma::across_row(tops[i], wt::Max{}));
        for_row(sums, i, [&](float& sum, int) { sum *= factor; });
      }
    }
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      for_row(scores, i, [&](float& score, int) { score = softmax[i].add(score); });
    }
  }

  WT_INLINE void multiply_values(const Scores& scores, KeyRing::Tile& tile) {
#pragma unroll
    for (int key = 0; key < kKeyFragments; ++key) {
      mma::Fragment weights[kRowFragments];
#pragma unroll
      for (int i = 0; i < kRowFragments; ++i) weights[i] = mma::to_operand<T>(scores[i][key]);
#pragma unroll
      for (int j = 0; j < kHeadFragments; ++j) {
        const mma::Fragment values = tile.keys_or_values<false>(key * mma::kSize, j * mma::kSize);
#pragma unroll
        for (int i = 0; i < kRowFragments; ++i) {
          mma::multiply_add<T>(sums[i][j], weights[i], values);
        }
      }
    }
  }

  WT_INLINE void add_totals() {
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      softmax[i].total = mma::across_row(softmax[i].total, wt::Sum{});
    }
  }

  WT_INLINE void store_partials(const Work& work, Partial* partials) {
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      if (block_row(i) >= work.rows.size()) continue;
      Partial& partial = partial_of(work, partials, work.rows.begin + block_row(i));
      for_runs(sums, i, [&](const Run& run, int offset) {
        wt::store_run(partial.sums + mma::lane_column() + offset, run);
      });
      if (mma::lane_column() == 0) partial.softmax = softmax[i];
    }
  }

  // A lane's sums are scattered. A trip through shared memory gives it 16 consecutive bytes.
  WT_INLINE void store_output(const Work& work) {
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      if (OPTION_LSE && mma::lane_column() == 0 && block_row(i) < work.rows.size()) {
        *work.group.lse_of(work.rows.begin + block_row(i)) = softmax[i].log_sum_exp();
      }
      const float normalizer = softmax[i].normalizer();
      for_runs(sums, i, [&](const Run& run, int offset) {
        T* const to = queries.from(0, offset).at(block_row(i), mma::lane_column());
#pragma unroll
        for (int e = 0; e < mma::kRun; e += 2) {
          *reinterpret_cast<u32*>(to + e) =
              mma::pack<T>(run.at[e] * normalizer, run.at[e + 1] * normalizer);
        }
      });
    }
    __syncthreads();
    queries.store(work.group, work.rows);
  }
};

// With options, ptxas would spill a register here and there to fit another block. 0 leaves it free.
extern "C" __global__ void __launch_bounds__(kThreads, kMasked || kLengths || kPacked ? 1 : 0)
    attention_mma(ATTENTION_PARAMETERS, Partial* partials, int splits) {
  if (keys_are_split()) wt::start_next_step();
  Shared& shared = *wt::dynamic_shared<Shared>();
  const Attention all = {ATTENTION_ARGUMENTS};
  const Work work = Work::of_block(all, BLOCK_M, BLOCK_N);
  if (work.is_spare()) return;
  if (threadIdx.x == 0) shared.keep(work);

  HeadTile<BLOCK_M>& tile = shared.queries;
  HeadTile<BLOCK_M>::Chunks chunks;
  tile.fetch(chunks, work.rows.size(), [&](int down) {
    return work.group.query(work.rows.begin + tile.own_row() + down) + tile.own_column();
  });
  KeyRing ring(shared.stages, work);
  tile.land(chunks);
  Warp warp = {tile};
  warp.start();

  for (; ring.keys_left() > 0; ring.advance()) {
    Scores scores = {};
    warp.multiply_keys(scores, ring.take_keys());
    const int first_key = shared.keys.end - ring.keys_left();
    warp.scale(scores, all);
    if (!shared.unmasked.has({first_key, first_key + BLOCK_N})) {
      warp.hide_unseen(scores, shared.work(all), first_key);
    }
    KeyRing::Tile& values = ring.take_values();  // This early, so that the next keys set out.
    // Any sooner, and its terms would take registers from Q K.
    if (OPTION_ALIBI) warp.add_alibi(scores, shared.work(all), first_key);
    if (kMasked) warp.apply_mask(scores, shared.work(all), first_key);
    warp.make_weights(scores);
    warp.multiply_values(scores, values);
  }

  await_fetches<0>();
  warp.add_totals();
  keys_are_split() ? warp.store_partials(shared.work(all), partials)
                   : warp.store_output(shared.work(all));
}
