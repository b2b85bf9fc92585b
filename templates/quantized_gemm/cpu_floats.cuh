// Products in floating point, on any CPU. A code less its zero point is a small integer, which even
// bf16 holds exactly, so with PAIRS the dot-product instruction takes two at a time.
#pragma once

#include "cpu_chunk.cuh"

constexpr int kStepDepth = kWordDepth;

// A row's activations for one chunk.
struct Activations {
  float words[CHUNK_DEPTH / kStepDepth];

  WT_INLINE void stage(const T* from) { stage_row(words, from, CHUNK_DEPTH); }
};

// What multiplies the activations in one of a word's steps.
WT_INLINE Words operand(Words codes, Words zeros, int step) {
  const auto level = [&](int i) {
    return Words(cpu::convert<Floats>(Ints((codes >> code_shift(i) & kCodeMask) - zeros)));
  };
  return PAIRS ? level(2 * step) >> 16 | level(2 * step + 1) : level(step);
}

// A row's sums over one chunk, before the weights' scales.
class ChunkSums {
 public:
  WT_INLINE void start(const Activations&, const Chunk&) {
    WT_UNROLL for (Floats& sum : sums_) sum = Floats{};
  }

  WT_INLINE void add(const Activations& a, i64 step, const Words (&operands)[VECTORS]) {
    const Floats word = cpu::broadcast<LANES>(a.words + step);
    WT_UNROLL for (int j = 0; j < VECTORS; ++j) {
      sums_[j] = multiply_add(sums_[j], word, Floats(operands[j]));
    }
  }

  WT_INLINE Floats total(const Activations&, int vector) const { return sums_[vector]; }

 private:
  Floats sums_[VECTORS];
};
