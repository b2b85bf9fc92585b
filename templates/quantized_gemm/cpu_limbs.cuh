// Products in integers, for CPUs that multiply four bytes a lane in one instruction.
//
// A row's activations in a chunk become 24-bit multiples of one power of two, which keeps as many
// digits of the largest as f32 has. Each is split into three signed bytes, its *limbs*. Three
// instructions then do the work of four multiply-adds, and no code is ever converted to a float.
#pragma once

#include <warptune/cpu_bytes.cuh>

#include "cpu_chunk.cuh"

constexpr int kStepDepth = 4;
constexpr int kLimbs = 3;

static_assert(CHUNK_DEPTH <= 128, "the sums of the two low limbs fit in 32 bits together");

// A row's activations for one chunk.
struct Activations {
  u32 limbs[CHUNK_DEPTH / kStepDepth]
           [4];           // A word has one limb of four elements. The last is idle.
  float unit;             // It is NaN if an element is not finite.
  u32 low_sum, high_sum;  // Negated, of the two low limbs and of the high one.

  WT_INLINE void stage(const T* from) {
    // As integers, magnitudes are in the same order, with infinity and NaN on top.
    const auto larger = [](auto x, auto y) { return x > y ? x : y; };
    Ints largest = {};
    for (int i = 0; i < CHUNK_DEPTH; i += LANES) {
      largest = larger(largest, Ints(cpu::widen<LANES>(from + i)) & 0x7fffffff);
    }
    const u32 top = cpu::fold_ints(largest, larger);

    // The high limb must have room for a carry from the others, and the unit must be a normal
    // float.
    const u32 exponent = max((top + (1 << 17)) >> 23, 23u);
    const float inverse = wt::bit_cast<float>((276 - exponent) << 23);
    unit = top < 0x7f800000 ? wt::bit_cast<float>((exponent - 22) << 23) : NAN;

    Ints sums = {}, high_sums = {};
    for (int i = 0; i < CHUNK_DEPTH; i += LANES) {
      const Floats scaled = cpu::widen<LANES>(from + i) * inverse;
      const Floats half = Floats((Words(scaled) & 0x80000000) | 0x3f000000);  // With its sign.
      const Words whole = Words(cpu::convert<Ints>(scaled + half));
      // This borrows 256 for each low byte that is over 127, so that it counts as a negative one.
      const Words carried = whole + 0x8080;
      cpu::store(limbs[i / kStepDepth], cpu::transpose_bytes(carried ^ 0x8080));
      sums = Ints(Words(sums) - whole);
      high_sums -= Ints(carried) >> 16;
    }
    const auto plus = [](auto x, auto y) { return x + y; };
    high_sum = cpu::fold_ints(Words(high_sums), plus);
    low_sum = cpu::fold_ints(Words(sums), plus) - (high_sum << 16);
  }
};

// What multiplies the activations in one of a word's steps.
WT_INLINE Words operand(Words codes, Words /*zeros*/, int step) {
  return codes >> code_shift(step * kStepDepth) & kCodeMask * 0x01010101;
}

// A row's sums over one chunk, before the weights' scales. They are exact.
class ChunkSums {
 public:
  // The zero points come out all at once, times the sum of the activations.
  WT_INLINE void start(const Activations& a, const Chunk& chunk) {
    WT_UNROLL for (int j = 0; j < VECTORS; ++j) {
      sums_[0][j] = chunk.zeros(j) * a.low_sum;
      sums_[1][j] = Words{};
      sums_[2][j] = chunk.zeros(j) * a.high_sum;
    }
  }

  WT_INLINE void add(const Activations& a, i64 step, const Words (&operands)[VECTORS]) {
    WT_UNROLL for (int limb = 0; limb < kLimbs; ++limb) {
      const Words word = Words{} + a.limbs[step][limb];
      WT_UNROLL for (int j = 0; j < VECTORS; ++j) {
        sums_[limb][j] = cpu::dot_bytes<kBits>(sums_[limb][j], operands[j], word);
      }
    }
  }

  WT_INLINE Floats total(const Activations& a, int vector) const {
    const Ints low = Ints(sums_[0][vector] + (sums_[1][vector] << 8)),
               high = Ints(sums_[2][vector]);
    return (cpu::convert<Floats>(high) * 65536 + cpu::convert<Floats>(low)) * a.unit;
  }

 private:
  Words sums_[kLimbs][VECTORS];
};
