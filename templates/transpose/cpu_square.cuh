// Transposes a square in registers. Each of its rows is one vector of VECTOR_BYTES.
#pragma once

#include <warptune/cpu_permute.cuh>
#include <warptune/cpu_rows.cuh>

namespace cpu = wt::cpu;
using wt::i64;

constexpr int kSide = VECTOR_BYTES / sizeof(T);

#if DTYPE_F32
using Line = cpu::Vector<wt::u32, kSide>;
#else
using Line = cpu::Vector<wt::u16, kSide>;
#endif

// Transposes each square of kCount x kCount units that lies across these lines, which are kUnit
// apart. Each round of interleaving rotates a unit's (row, column) number by one bit.
template <int kCount, int kUnit>
WT_INLINE void transpose_units(Line* lines) {
  WT_UNROLL for (int round = 1; round < kCount; round *= 2) {
    Line next[kCount];
    WT_UNROLL for (int i = 0; i < kCount / 2; ++i) {
      const Line a = lines[i * kUnit], b = lines[(i + kCount / 2) * kUnit];
      next[2 * i] = cpu::permute<cpu::zipped_within<0, kCount, kUnit>>(a, b);
      next[2 * i + 1] = cpu::permute<cpu::zipped_within<1, kCount, kUnit>>(a, b);
    }
    WT_UNROLL for (int i = 0; i < kCount; ++i) lines[i * kUnit] = next[i];
  }
}

// First within squares of 16 bytes a row, and then those as wholes. Every CPU has one instruction
// for each such step.
WT_INLINE void transpose_square(T* to, i64 to_stride, const T* from, i64 from_stride) {
  constexpr int kSmall = 16 / sizeof(T);
  Line lines[kSide];
  WT_UNROLL for (int top = 0; top < kSide; top += kSmall) {
    WT_UNROLL for (int i = top; i < top + kSmall; ++i) {
      lines[i] = cpu::in_register(cpu::load<Line>(from + i * from_stride));
    }
    transpose_units<kSmall, 1>(lines + top);
  }
  WT_UNROLL for (int first = 0; first < kSmall; ++first) {
    transpose_units<kSide / kSmall, kSmall>(lines + first);
    WT_UNROLL for (int i = first; i < kSide; i += kSmall) cpu::store(to + i * to_stride, lines[i]);
  }
}
