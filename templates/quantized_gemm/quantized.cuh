// What the kernels share: the weights as callers store them, and gemm's way from a sum to C.
#pragma once

// The options that only gemm has.
#define OPTION_LAYOUT_NT 1
#define OPTION_BLOCK_SCALES 0
#include "../gemm/gemm.cuh"

using wt::u8;

// The template's arguments, as an entry declares them and as QuantizedGemm takes them.
#define QUANTIZED_PARAMETERS                                                                     \
  T *__restrict__ c, const T *__restrict__ a, const u8 *__restrict__ codes,                      \
      const T_scales *__restrict__ scales, const u8 *__restrict__ zeros,                         \
      const int *__restrict__ order, const T *__restrict__ bias, const T *__restrict__ residual, \
      int m, int n, int k
#define QUANTIZED_ARGUMENTS c, a, codes, scales, zeros, order, bias, residual, m, n, k

constexpr int kBits = OPTION_BITS;
constexpr int kWordCodes = 32 / kBits;
constexpr u32 kCodeMask = (1 << kBits) - 1;
constexpr u32 kMiddleCode = 1 << (kBits - 1);  // The zero point, where the caller gives none.

// A row of W makes a column of C, and is called a column here. Each function takes any column and
// depth. Past W's edges it repeats what is there, so the activations must be padded with zeros.
struct Weights {
  const u8* codes;
  const T_scales* scales;
  const u8* zeros;
  int n, k;

  WT_INLINE const u8* codes_of(int column) const {
    return codes + i64(min(column, n - 1)) * row_bytes();
  }

  // The kWordCodes codes from `depth` on, the first in the lowest bits.
  WT_INLINE u32 word(int column, int depth) const {
    const u8* bytes = codes_of(column);
    u32 word = 0;
    for (int i = 0; i < 4; ++i) {
      word |= u32(bytes[min(depth / (8 / kBits) + i, row_bytes() - 1)]) << 8 * i;
    }
    return word;
  }

  // The same, with code i moved to bit kShiftOf(i).
  template <int (*kShiftOf)(int)>
  WT_INLINE u32 arranged_word(int column, int depth) const {
    const u32 plain = word(column, depth);
    u32 arranged = 0;
    for (int i = 0; i < kWordCodes; ++i)
      arranged |= (plain >> i * kBits & kCodeMask) << kShiftOf(i);
    return arranged;
  }

  WT_INLINE T_scales scale(int column, int depth) const { return scales[group(column, depth)]; }
  WT_INLINE u32 zero(int column, int depth) const {
    return OPTION_ZEROS ? zeros[group(column, depth)] & kCodeMask : kMiddleCode;
  }

  WT_INLINE int row_bytes() const { return k / (8 / kBits); }
  WT_INLINE i64 group(int column, int depth) const {
    const int size = OPTION_GROUP_SIZE > 0 ? OPTION_GROUP_SIZE : 1 << 30;
    return i64(min(column, n - 1)) * ceil_div(k, size) + min(depth, k - 1) / size;
  }
};

// The element of a row of A that the code at `depth` multiplies, or zero past K.
WT_INLINE T activation(const T* row, const int* order, int depth, int k) {
  if (depth >= k) return T(0.0f);
  return row[OPTION_ORDER ? max(0, min(order[depth], k - 1)) : depth];
}

struct QuantizedGemm {
  Gemm gemm = {};  // It has no B.
  Weights weights;

  WT_INLINE QuantizedGemm(QUANTIZED_PARAMETERS) : weights{codes, scales, zeros, n, k} {
    gemm.c = c, gemm.a = a, gemm.bias = bias, gemm.residual = residual;
    gemm.m = m, gemm.n = n, gemm.k = k;
  }
};
