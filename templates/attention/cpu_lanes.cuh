// What the CPU kernels share: their vectors, and the way from dot products to logits.
#pragma once

#include <warptune/cpu_reals.cuh>

#include "split_keys.cuh"

namespace cpu = wt::cpu;

static_assert(LANES == 4 || LANES == 8 || LANES == 16, "vectors have 16, 32 or 64 bytes");

using Floats = cpu::Vector<float, LANES>;
using Ints = cpu::Vector<int, LANES>;

WT_INLINE Floats splat(float value) { return cpu::broadcast<LANES>(&value); }

// Ignores a NaN in `b`.
WT_INLINE Floats higher(Floats a, Floats b) { return b > a ? b : a; }

WT_INLINE void widen_head(float* to, const T* from) {
  constexpr int kWhole = kHeadSize / LANES * LANES;
  for (int i = 0; i < kWhole; i += LANES) cpu::store(to + i, cpu::widen<LANES>(from + i));
  for (int i = kWhole; i < kHeadSize; ++i) to[i] = from[i];
}

// `ahead` is each lane's position less its key.
WT_INLINE Floats to_logits(const Attention& group, Floats scaled, Floats slopes, Ints ahead) {
#if OPTION_SOFTCAP
  scaled = group.capped(wt::bit_cast<cpu::Reals<LANES, 1>>(scaled)).at[0];
#endif
  if (!OPTION_ALIBI) return scaled;
  return scaled - slopes * cpu::convert<Floats>(ahead < 0 ? -ahead : ahead);
}

WT_INLINE Floats hide_unseen(Floats logits, Ints ahead, int window) {
  return (ahead < window) & (ahead > (OPTION_CAUSAL ? -1 : -window)) ? logits : splat(MASKED);
}
