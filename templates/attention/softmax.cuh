// The online softmax.
#pragma once

#include <warptune/exp2.cuh>

#include "parameters.cuh"

#define MASKED wt::bit_cast<float>(0xff800000u)  // -inf, which NVRTC has no constant for

// Logits are kept in base 2, which saves a multiplication for each weight. An additive mask may
// hold the least float, which would overflow in that base, so with one they stay in base e.
constexpr float kLog2E = 1.44269504f, kLogitScale = kAdditive ? 1 : kLog2E;

// The weight of a logit that is `excess` above its row's top. It takes a CPU's vectors too.
template <class Real>
WT_INLINE Real weight_of(Real excess) {
  return wt::exp2_weight(kAdditive ? excess * kLog2E : excess);
}

WT_INLINE float masked(float logit, wt::u8 attends) { return attends ? logit : MASKED; }
WT_INLINE float masked(float logit, T bias) { return logit + float(bias); }

// A row's softmax so far. Weights are relative to that of `top`, and `total` is their sum.
struct Softmax {
  // The least finite float, so that a row with every key masked never computes -inf - -inf.
  static constexpr float kLowest = -3.40282347e38f;

  float top, total;

  static WT_INLINE Softmax empty() { return {kLowest, 0}; }

  // Makes `top` at least `logit`. Returns the factor for sums that were made with the old weights.
  WT_INLINE float raise(float logit) {
    const float higher = max(top, logit), factor = weight_of(top - higher);
    top = higher, total *= factor;
    return factor;
  }

  WT_INLINE float add(float logit) {
    const float weight = weight_of(logit - top);
    total += weight;
    return weight;
  }

  // A row that saw no key comes out as zeros.
  WT_INLINE float normalizer() const { return total == 0 ? 0 : __fdividef(1.0f, total); }
  // And here as -inf.
  WT_INLINE float log_sum_exp() const { return top * (1 / kLogitScale) + logf(total); }
};
