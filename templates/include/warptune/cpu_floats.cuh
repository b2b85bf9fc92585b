// The way back from a CPU's vectors of floats: to one number, or to elements in memory.
#pragma once

#include <warptune/cpu_vector.cuh>

namespace wt::cpu {

template <class Floats, class Op>
WT_INLINE float fold_lanes(Floats vector, Op op) {
  constexpr int kLanes = sizeof(Floats) / sizeof(float);
  if constexpr (kLanes == 1) {
    return vector[0];
  } else if constexpr (kLanes == 4) {
    vector = op(vector, shuffle<2, 3, 0, 1>(vector, vector));
    return op(vector, shuffle<1, 0, 3, 2>(vector, vector))[0];
  } else {
    return fold_lanes(op(part<0, kLanes / 2>(vector), part<1, kLanes / 2>(vector)), op);
  }
}

// The low halves of lanes whose high halves are 0.
template <int kLanes>
WT_INLINE Vector<u16, kLanes> pack_halves(Vector<u32, kLanes> words) {
#if defined(__SSE4_1__) && !defined(__clang__)  // GCC would mask and shuffle as well.
  if constexpr (kLanes == 8) {
    const auto ints = Vector<int, 8>(words);
    return Vector<u16, 8>(__builtin_ia32_packusdw128(part<0, 4>(ints), part<1, 4>(ints)));
  }
#endif
  return convert<Vector<u16, kLanes>>(words);
}

// The bits of each float, rounded to nearest even in f32, f16 or bf16.
template <class Element, class Floats>
WT_INLINE auto narrow(Floats floats) {
  constexpr int kLanes = sizeof(Floats) / sizeof(float);
  using Halves = Vector<u16, kLanes>;
  if constexpr (signature::kSame<Element, f32>) {
    return floats;
  } else if constexpr (signature::kSame<Element, bf16>) {
    using Words = Vector<u32, kLanes>;
    const Words bits = Words(floats), rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return pack_halves<kLanes>(floats == floats ? rounded : 0x7fff);
  } else {
#ifdef __AVX512F__
    if constexpr (kLanes == 16) {
      return Halves(__builtin_ia32_vcvtps2ph512_mask(floats, 0, Vector<short, kLanes>{}, -1));
    }
#endif
#ifdef __F16C__
    if constexpr (kLanes == 8) return Halves(__builtin_ia32_vcvtps2ph256(floats, 0));
#endif
    Halves halves;
    for (int lane = 0; lane < kLanes; ++lane) halves[lane] = Element(floats[lane]).bits;
    return halves;
  }
}

// With kStream, the store bypasses the caches, and so need not read the line first. That takes an
// address that is a multiple of 16, and end_stores() before another thread may look.
template <bool kStream, class Value>
WT_INLINE void store(void* to, Value value) {
#ifdef __x86_64__
  if constexpr (kStream && sizeof(Value) % 16 == 0) {
    WT_UNROLL for (int i = 0; i < int(sizeof(Value) / 16); ++i) {
      const Quad quad = load<Quad>(reinterpret_cast<const Quad*>(&value) + i);
#ifdef __clang__
      __builtin_nontemporal_store(quad, static_cast<Quad*>(to) + i);
#else
      __builtin_ia32_movntps(static_cast<float*>(to) + 4 * i, quad);
#endif
    }
    return;
  }
#endif
  store(to, value);
}

template <bool kStream>
WT_INLINE void end_stores() {
#ifdef __x86_64__
  if (kStream) __builtin_ia32_sfence();
#endif
}

}  // namespace wt::cpu
