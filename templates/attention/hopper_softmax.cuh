// The online softmax of a warp's 16 rows, on scores as wgmma leaves them.
#pragma once

#include <warptune/mma_rows.cuh>
#include <warptune/wgmma.cuh>

#include "hopper_jobs.cuh"

namespace mma = wt::mma;
namespace wgmma = wt::wgmma;

using Scores = wgmma::Sums<BLOCK_N>;

// Calls visit(sum, i, offset) for each of this lane's sums. It is in the lane's row `i`, of two,
// and `offset` columns after mma::lane_column().
template <int kColumns, class Visit>
WT_INLINE void for_each(wgmma::Sums<kColumns>& sums, Visit visit) {
#pragma unroll
  for (int e = 0; e < kColumns / 2; ++e) visit(sums.at[e], e / 2 % 2, e / 4 * 8 + e % 2);
}

// What the sums so far must be multiplied by, before new weights are added to them.
struct Rescale {
  bool needed = false;  // The same in the whole warp.
  float factors[2];

  template <int kColumns>
  WT_INLINE void apply(wgmma::Sums<kColumns>& sums) const {
    if (needed) for_each(sums, [&](float& sum, int i, int) { sum *= factors[i]; });
  }
};

// The tensor cores leave time for few instructions on each score. So the usual tile has no mask,
// keeps the rows' old maxima, and costs a score one max, one FMA, one exp2 and one addition.
class WarpSoftmax {
 public:
  // For the job's 16 queries from `query` on.
  WT_INLINE void start(const Attention& all, const Job& job, int query) {
    unmasked_ = all.visible_to_all(job.rows(all, query, mma::kSize));
    slope_ = job.group(all).slope(job.row(all, 0));
    rows_[0] = rows_[1] = Softmax::empty();
  }

  // Turns the scores of the keys from `key` on into their weights.
  WT_INLINE Rescale weigh(Scores& scores, const Attention& all, const Job& job, int query, int key,
                          bool is_first_tile) {
    Rescale rescale;
    float gain = all.gain();
    if (is_first_tile || OPTION_ALIBI || OPTION_SOFTCAP ||
        mma::any_lane(!is_usual(scores, gain, key))) {
      make_logits(scores, all, job, query, key);
      rescale = raise(scores), gain = 1;
    }
    for_each(scores, [&](float& score, int i, int) {
      score = wt::exp2_weight(fmaf(score, gain, -rows_[i].top));
      rows_[i].total += score;
    });
    return rescale;
  }

  // 0, though a compiler has to add up the weights to see it.
  WT_INLINE u32 zero() const { return mma::any_lane(rows_[0].total + rows_[1].total < 0); }

  // With the total of all four lanes that share the row.
  WT_INLINE Softmax whole_row(int i) const {
    return {rows_[i].top, mma::across_row(rows_[i].total, wt::Sum{})};
  }

 private:
  // A logit may pass its row's `top` by this much. Weights of up to 2^8 are as exact as any.
  static constexpr float kSlack = 8;
  // An FMA does not round a logit as `top` was rounded. Beyond this, equal keys would differ.
  static constexpr float kLargestFused = 4096;

  struct Peaks {
    float at[2];
  };
  static WT_INLINE Peaks peaks(Scores& scores) {
    float chains[2][2] = {{MASKED, MASKED}, {MASKED, MASKED}};  // Four hide the latency of max.
    for_each(scores, [&](float score, int i, int offset) {
      chains[i][offset % 2] = offset < 2 ? score : fmaxf(chains[i][offset % 2], score);
    });
    return {{fmaxf(chains[0][0], chains[0][1]), fmaxf(chains[1][0], chains[1][1])}};
  }

  WT_INLINE bool is_usual(Scores& scores, float gain, int key) const {
    const Peaks peak = peaks(scores);
    bool usual = (gain > 0) & (key >= unmasked_.begin) & (key + BLOCK_N <= unmasked_.end);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const float top = rows_[i].top;
      usual &= (fmaf(peak.at[i], gain, -top) <= kSlack) & (fabsf(top) <= kLargestFused);
    }
    return usual;
  }

  WT_INLINE void make_logits(Scores& scores, const Attention& all, const Job& job, int query,
                             int key) const {
    const int own_key = key + mma::lane_column();
    int begin[2], end[2];
    float ahead[2];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int row = job.row(all, query + mma::run_row(i));
      begin[i] = all.visible(row).begin - own_key, end[i] = all.visible(row).end - own_key;
      ahead[i] = all.position(row) - own_key;
    }
    for_each(scores, [&](float& score, int i, int offset) {
      score = all.capped(__fmul_rn(score, all.gain()));
      if (OPTION_ALIBI) score -= slope_ * fabsf(ahead[i] - offset);
    });
    if (mma::any_lane(key + BLOCK_N > unmasked_.end)) {
      for_each(scores, [&](float& score, int i, int offset) {
        if (offset >= end[i]) score = MASKED;
      });
    }
    if (mma::any_lane(key < unmasked_.begin)) {
      for_each(scores, [&](float& score, int i, int offset) {
        if (offset < begin[i]) score = MASKED;
      });
    }
  }

  WT_INLINE Rescale raise(Scores& logits) {
    const Peaks peak = peaks(logits);
    return {true,
            {rows_[0].raise(mma::across_row(peak.at[0], wt::Max{})),
             rows_[1].raise(mma::across_row(peak.at[1], wt::Max{}))}};
  }

  Range unmasked_;
  float slope_;
  Softmax rows_[2];  // Totals are of this lane's columns.
};
