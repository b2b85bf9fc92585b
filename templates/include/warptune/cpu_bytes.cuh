// A CPU's vectors of 32-bit integers, where a lane may hold four bytes.
#pragma once

#include <warptune/cpu_vector.cuh>

namespace wt::cpu {

// In each lane, `sum` plus the four products of an unsigned byte of `a` and a signed byte of `b`.
// CPUs that lack the instruction can still be quick if a's bytes have fewer than 8 bits.
template <int kBitsOfA, class Words>
WT_INLINE Words dot_bytes(Words sum, Words a, Words b) {
#if defined(__AVX512VNNI__)
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(__AVXVNNI__)
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#elif defined(__ARM_FEATURE_MATMUL_INT8)
  asm("usdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
#else
#if defined(__AVX2__)
  if constexpr (kBitsOfA < 8) {  // No pair saturates.
    // Left to add for itself, GCC puts the sums off, and spills the products.
    Words products;
    asm("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
        : "+v"(sum), "=&v"(products)
        : "v"(a), "v"(b), "v"(Words{} + 0x10001));
    return sum;
  }
#elif defined(__ARM_FEATURE_DOTPROD)
  if constexpr (kBitsOfA < 8) {
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
  }
#endif
  using Ints = Vector<int, sizeof(Words) / 4>;
  for (int shift = 0; shift < 32; shift += 8) {
    sum += (a >> shift & 0xff) * Words(Ints(b << (24 - shift)) >> 24);
  }
#endif
  return sum;
}

// Among each four lanes, byte i of lane j changes places with byte j of lane i.
template <int... kPicks, class Words>
WT_INLINE Words transpose_bytes(Words words) {
  using Bytes = Vector<u8, sizeof(Words)>;
  constexpr int kNext = sizeof...(kPicks);
  if constexpr (kNext < sizeof(Words)) {
    return transpose_bytes<kPicks..., kNext / 16 * 16 + kNext % 4 * 4 + kNext / 4 % 4>(words);
  } else {
#ifdef __clang__
    return Words(__builtin_shufflevector(Bytes(words), Bytes(words), kPicks...));
#else
    return Words(__builtin_shuffle(Bytes(words), Bytes{kPicks...}));
#endif
  }
}

// Combines all the lanes. `op` takes two vectors of any one width, or two lanes.
template <class Words, class Op>
WT_INLINE auto fold_ints(Words words, Op op) {
  constexpr int kLanes = sizeof(Words) / 4;
  if constexpr (kLanes == 2) {
    return op(words[0], words[1]);
  } else {
    return fold_ints(op(part<0, kLanes / 2>(words), part<1, kLanes / 2>(words)), op);
  }
}

}  // namespace wt::cpu
