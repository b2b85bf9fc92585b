// The definition of attention, for one query, a key at a time. Each template's reference finds the
// elements afresh, so that a mistake in attention.cuh cannot hide.
#pragma once

#include "parameters.cuh"

constexpr int kHeadSize = SHAPE_HEAD_SIZE;

// Sixteen separate sums, so that a CPU can use its vectors and verify large problems in time.
WT_INLINE double dot(const float* query, const T* key) {
  float sums[16] = {};
  for (int first = 0; first < kHeadSize; first += 16) {
    for (int i = 0; i < 16 && first + i < kHeadSize; ++i) {
      sums[i] += query[first + i] * float(key[first + i]);
    }
  }
  for (int i = 0; i < 8; ++i) sums[i] += sums[i + 8];
  for (int i = 0; i < 4; ++i) sums[i] += sums[i + 4];
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

WT_INLINE i64 clamp(i64 value, i64 low, i64 high) {
  return value < low ? low : value > high ? high : value;
}

struct Query {
  const T* elements;
  i64 position, keys, window;
  float scale, cap, slope;
};

struct Key {
  const T *elements, *value;
  float bias;  // With -inf, the key is hidden.
};

// Writes the query's output, and returns its log-sum-exp.
template <class KeyAt>
WT_INLINE float attend(T* output, const Query& query, KeyAt key_at) {
  float widened[kHeadSize], sums[kHeadSize] = {};
  for (int i = 0; i < kHeadSize; ++i) widened[i] = query.elements[i];

  double top = -1e300, total = 0;
  for (i64 index = 0; index < query.keys; ++index) {
    const i64 ahead = query.position - index, distance = ahead < 0 ? -ahead : ahead;
    if (distance >= query.window || (OPTION_CAUSAL && ahead < 0)) continue;
    const Key key = key_at(index);
    if (key.bias == -INFINITY) continue;
    double logit = query.scale * dot(widened, key.elements);
    if (OPTION_SOFTCAP) logit = query.cap * double(tanhf(float(logit / query.cap)));
    if (OPTION_ALIBI) logit -= double(query.slope) * distance;
    if (kAdditive) logit += key.bias;
    if (logit > top) {
      const float factor = expf(float(top - logit));
      for (int i = 0; i < kHeadSize; ++i) sums[i] *= factor;
      total *= factor, top = logit;
    }
    // The cut-off spares a CPU from subnormal numbers.
    const float weight = logit - top < -60 ? 0 : expf(float(logit - top));
    for (int i = 0; i < kHeadSize; ++i) sums[i] += weight * float(key.value[i]);
    total += weight;
  }

  for (int i = 0; i < kHeadSize; ++i) output[i] = total == 0 ? 0 : sums[i] / float(total);
  return total == 0 ? -INFINITY : float(top + logf(float(total)));
}

// The sequence whose offsets enclose a token, or -1.
WT_INLINE int sequence_of(i64 token, const int* offsets, int sequences) {
  for (int sequence = 0; sequence < sequences; ++sequence) {
    if (offsets[sequence] <= token && token < offsets[sequence + 1]) return sequence;
  }
  return -1;
}
