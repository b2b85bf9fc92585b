// What the CPU kernels share: their operands' form in registers, and a tile of sums.
#pragma once

#include <warptune/cpu_vector.cuh>

#include "batch.cuh"

namespace cpu = wt::cpu;

static_assert(LANES == 4 || LANES == 8 || LANES == 16, "vectors have 16, 32 or 64 bytes");
static_assert(!PAIRS || DTYPE_BF16, "only bf16 has a dot-product instruction");

using Floats = cpu::Vector<float, LANES>;

// A lane of an operand is a *word*: one element widened to float or, with PAIRS, two bf16 that are
// neighbours along K, as the dot-product instructions take them.
constexpr int kWordDepth = PAIRS ? 2 : 1;

WT_INLINE Floats multiply_add(Floats sum, Floats a, Floats b) {
  return PAIRS ? cpu::dot_bf16(sum, a, b) : sum + a * b;
}

// Loads kLanes elements as floats.
template <int kLanes, class Element>
WT_INLINE cpu::Vector<float, kLanes> widen(const Element* from) {
  if constexpr (wt::signature::kSame<Element, wt::f8e4m3>) {
    // In the places of an f16's, the digits mean 1/256 of their value, and CPUs can widen that.
    using Halves = cpu::Vector<short, kLanes>;
    Halves halves = cpu::convert<Halves>(cpu::load<cpu::Vector<wt::i8, kLanes>>(from));
    halves = halves << 7 & short(0xbf80);
    halves |= (halves + 0x80) & 0x4000;  // Only NaN's digits carry into the top of the exponent.
    wt::f16 narrow[kLanes];
    cpu::store(narrow, halves);
    return cpu::widen<kLanes>(narrow) * 256;
  } else {
    return cpu::widen<kLanes>(from);
  }
}

// Words from elements that are consecutive along K.
template <int kLanes>
WT_INLINE cpu::Vector<float, kLanes> load_words(const T* from) {
  return PAIRS ? cpu::load<cpu::Vector<float, kLanes>>(from) : widen<kLanes>(from);
}

// A copy of the first `valid` elements, if any, followed by zeros: what edges are loaded from.
template <int kCount>
struct Padded {
  T at[kCount] = {};
  __attribute__((noinline)) Padded(const T* from, int valid) {
    if (valid > 0) __builtin_memcpy(at, from, min(valid, kCount) * sizeof(T));
  }
};

// Converts `depth` elements of a row to words, and pads them with zeros to a whole vector.
WT_INLINE void stage_row(float* to, const T* from, int depth) {
  constexpr int kStep = LANES * kWordDepth;
  for (; depth >= kStep; depth -= kStep, from += kStep, to += LANES) {
    cpu::store(to, load_words<LANES>(from));
  }
  if (depth > 0) cpu::store(to, load_words<LANES>(Padded<kStep>(from, depth).at));
}

WT_INLINE void scale_vector(float* at, float scale) {
  cpu::store(at, cpu::load<Floats>(at) * scale);
}

// Stages a row of A, times its block scales. `depths` begins at a multiple of LANES.
WT_INLINE void stage_a(float* to, const Gemm& gemm, int row, Range depths) {
  stage_row(to, gemm.a_at(row, depths.begin), depths.size());
  for (int i = 0; kBlockScaled && i < depths.size(); i += LANES) {
    scale_vector(to + i, gemm.a_scale_at(row, depths.begin + i));
  }
}

// Finishes a rectangle of sums into C. It stays out of line, so that the epilogue compiles once.
__attribute__((noinline)) static void store_sums(const Gemm& problem,
                                                 const float* __restrict__ sums, int stride,
                                                 Range rows, Range columns) {
  const Gemm gemm = problem;
  for (int row = rows.begin; row < rows.end; ++row, sums += stride) {
    T_c* __restrict__ c = gemm.c_at(row, columns.begin);
#pragma GCC ivdep
    for (int i = 0; i < columns.size(); ++i) {
      c[i] = gemm.finish(sums[i], row, i64(columns.begin) + i);
    }
  }
}

// kRows by kVectors vectors of C. Each step along K loads kVectors vectors of B and broadcasts
// kRows words of A, and all kRows * kVectors multiply-adds are independent, which hides their
// latency.
template <int kRows, int kVectors>
struct Tile {
  static constexpr int kColumns = kVectors * LANES;
  Floats sums[kRows][kVectors];

  WT_INLINE void clear() {
    WT_UNROLL for (int i = 0; i < kRows; ++i) {
      WT_UNROLL for (int j = 0; j < kVectors; ++j) sums[i][j] = Floats{};
    }
  }

  // Between passes over K, a tile rests in scratch memory as kRows * kColumns floats.
  WT_INLINE void resume(const float* from) {
    WT_UNROLL for (int i = 0; i < kRows; ++i) {
      WT_UNROLL for (int j = 0; j < kVectors; ++j) {
        sums[i][j] = cpu::load<Floats>(from + i * kColumns + j * LANES);
      }
    }
  }

  WT_INLINE void save(float* to, i64 stride = kColumns) const {
    WT_UNROLL for (int i = 0; i < kRows; ++i) {
      WT_UNROLL for (int j = 0; j < kVectors; ++j) {
        cpu::store(to + i * stride + j * LANES, sums[i][j]);
      }
    }
  }

  // One step along K. `b` holds words, or elements to widen.
  template <class Element>
  WT_INLINE void add_product(const float* a, int a_stride, const Element* b) {
    Floats from_b[kVectors];
    WT_UNROLL for (int j = 0; j < kVectors; ++j) from_b[j] = widen<LANES>(b + j * LANES);
    WT_UNROLL for (int i = 0; i < kRows; ++i) {
      const Floats from_a = cpu::broadcast<LANES>(a + i * a_stride);
      WT_UNROLL for (int j = 0; j < kVectors; ++j) {
        sums[i][j] = multiply_add(sums[i][j], from_a, from_b[j]);
      }
    }
  }

  // Writes the tile whose corner is (row, column) to C, leaving out its first `skip` columns.
  WT_INLINE void store(const Gemm& gemm, int row, int column, int skip = 0) const {
    constexpr bool kSumsAreC =
        DTYPE_F32 && OPTION_EPILOGUE_NONE && !OPTION_BIAS && !OPTION_RESIDUAL;
    if (kSumsAreC && skip == 0 && row + kRows <= gemm.m && column + kColumns <= gemm.n) {
      return save(reinterpret_cast<float*>(gemm.c_at(row, column)), gemm.n);
    }
    alignas(Floats) float saved[kRows * kColumns];
    save(saved);
    store_sums(gemm, saved + skip, kColumns, {row, min(row + kRows, gemm.m)},
               {column + skip, min(column + kColumns, gemm.n)});
  }
};
