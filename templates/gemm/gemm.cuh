// What the gemm kernels share: the problem, and the way from a sum to an element of C.
#pragma once

#if !WT_CPU
#include <warptune/run.cuh>
#include <warptune/steps.cuh>
#endif

using wt::ceil_div;
using wt::i64;
using wt::u32;

// The template's arguments, as an entry declares them and as Gemm takes them.
#define GEMM_PARAMETERS                                                                        \
  T_c *__restrict__ c, const T *__restrict__ a, const T *__restrict__ b, GEMM_OPERANDS, int m, \
      int n, int k, int batches
#define GEMM_OPERANDS                                                       \
  const T_c* __restrict__ bias, const T_c* __restrict__ residual,           \
      const float* __restrict__ scale_a, const float* __restrict__ scale_b, \
      const float* __restrict__ block_scale_a, const float* __restrict__ block_scale_b
#define GEMM_ARGUMENTS \
  c, a, b, bias, residual, scale_a, scale_b, block_scale_a, block_scale_b, m, n, k

constexpr bool kTransposedB = OPTION_LAYOUT_NT;

// fp8 has either a scale for each row and column of C, or one for each block of A and of B.
constexpr bool kFp8 = DTYPE_F8E4M3;
constexpr bool kBlockScaled = OPTION_BLOCK_SCALES, kScaled = kFp8 && !kBlockScaled;
constexpr int kScaleBlock = 128;  // A's blocks are one row high, and B's are square.

// A kernel's promise that buffers are 16-byte aligned, and that N is a multiple of 8.
#ifndef ALIGNED_C
#define ALIGNED_C 0
#endif

struct Gemm {
  T_c* c;
  const T *a, *b;
  const T_c *bias, *residual;
  const float *scale_a, *scale_b, *block_scale_a, *block_scale_b;
  int m, n, k;

  // The product of `rows` rows of A, from `top` on, with one of the matrices in B.
  WT_INLINE Gemm part(i64 top, int rows, i64 matrix) const {
    Gemm one = *this;
    one.m = rows;
    one.c += top * n;
    one.a += top * k;
    one.b += matrix * n * k;
    if (OPTION_RESIDUAL) one.residual += top * n;
    if (kScaled) one.scale_a += top, one.scale_b += matrix * n;
    if (kBlockScaled) {
      one.block_scale_a += top * blocks(k);
      one.block_scale_b += matrix * blocks(n) * blocks(k);
    }
    return one;
  }

  // One product of the batch. All of them share the bias.
  WT_INLINE Gemm batch(i64 index) const { return part(index * m, m, index); }

  WT_INLINE const T* a_at(i64 row, i64 depth) const { return a + row * k + depth; }
  WT_INLINE const T* b_at(i64 depth, i64 column) const {
    return kTransposedB ? b + column * k + depth : b + depth * n + column;
  }
  WT_INLINE T_c* c_at(i64 row, i64 column) const { return c + row * n + column; }

  // The scale of the block that has this element.
  WT_INLINE float a_scale_at(i64 row, u32 depth) const {
    return block_scale_a[row * blocks(k) + depth / kScaleBlock];
  }
  WT_INLINE float b_scale_at(u32 depth, u32 column) const {
    const i64 down = depth / kScaleBlock, across = column / kScaleBlock;
    return block_scale_b[kTransposedB ? across * blocks(k) + down : down * blocks(n) + across];
  }
  static WT_INLINE int blocks(u32 length) { return ceil_div(length, kScaleBlock); }

  // An absent term is -0, which is the zero that compilers may drop from a sum.
  static WT_INLINE float finish(float sum, float scale, float bias, float residual) {
    return option_epilogue(kScaled ? sum * scale : sum, OPTION_BIAS ? bias : -0.0f,
                           OPTION_RESIDUAL ? residual : -0.0f);
  }

  // The value of an element of C, which must exist, given its sum of products.
  WT_INLINE float finish(float sum, i64 row, i64 column) const {
    return finish(sum, kScaled ? scale_a[row] * scale_b[column] : 1.0f,
                  OPTION_BIAS ? float(bias[column]) : 0.0f,
                  OPTION_RESIDUAL ? float(residual[row * n + column]) : 0.0f);
  }

#if !WT_CPU
  // What the epilogue needs for a run of a row, besides its sums.
  template <int kCount>
  struct Operands {
    wt::Run<T_c, kCount> biases, residuals;
    wt::Run<float, kCount> column_scales;
    float row_scale;
  };

  // The same problem, for which ptxas leaves the operands' loads ahead of later barriers and
  // stores.
  WT_INLINE Gemm loading_early() const {
    Gemm early = *this;
    if (OPTION_BIAS) early.bias = wt::coherent(bias);
    if (OPTION_RESIDUAL) early.residual = wt::coherent(residual);
    if (kScaled) early.scale_a = wt::coherent(scale_a), early.scale_b = wt::coherent(scale_b);
    if (kBlockScaled) {
      early.block_scale_a = wt::coherent(block_scale_a);
      early.block_scale_b = wt::coherent(block_scale_b);
    }
    return early;
  }

  // Starts to load them, with wide accesses where N allows. Call it well ahead of store(), and for
  // all of a thread's runs at once, so that the loads overlap. `column` is a multiple of kCount.
  template <int kCount>
  WT_INLINE Operands<kCount> load_operands(int row, int column) const {
    Operands<kCount> loaded = {};
    if (OPTION_BIAS) loaded.biases = load_columns<kCount>(bias, column);
    if (OPTION_RESIDUAL) loaded.residuals = load_residuals<kCount>(row, column);
    if (kScaled) {
      loaded.column_scales = load_columns<kCount>(scale_b, column);
      loaded.row_scale = load_row_scale(row);
    }
    return loaded;
  }

  // The same for one element, which must exist.
  WT_INLINE Operands<1> load_operands(int row, int column) const {
    Operands<1> loaded = {};
    if (OPTION_BIAS) loaded.biases.at[0] = bias[column];
    if (OPTION_RESIDUAL) loaded.residuals.at[0] = residual[i64(row) * n + column];
    if (kScaled) loaded.column_scales.at[0] = scale_b[column], loaded.row_scale = scale_a[row];
    return loaded;
  }

  // The same, given the operands of another row in these columns.
  template <int kCount>
  WT_INLINE Operands<kCount> load_operands(int row, int column, Operands<kCount> other) const {
    if (OPTION_RESIDUAL) other.residuals = load_residuals<kCount>(row, column);
    if (kScaled) other.row_scale = load_row_scale(row);
    return other;
  }

  template <int kCount>
  static WT_INLINE wt::Run<T_c, kCount> finish(const wt::Run<float, kCount>& sums,
                                               const Operands<kCount>& with) {
    wt::Run<T_c, kCount> result;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      result.at[i] = finish(sums.at[i], with.row_scale * with.column_scales.at[i],
                            with.biases.at[i], with.residuals.at[i]);
    }
    return result;
  }

  // Finishes a run, and writes the part of it that lies within C.
  template <int kCount>
  WT_INLINE void store(const wt::Run<float, kCount>& sums, const Operands<kCount>& with, int row,
                       int column) const {
    wt::store_run(c_at(row, column), finish(sums, with), row < m ? n - column : 0,
                  whole_runs<kCount, T_c>());
  }

  // The operands one at a time, with zeros past the edges of C.
  template <int kCount, class Element>
  WT_INLINE wt::Run<Element, kCount> load_columns(const Element* vector, int column) const {
    return wt::load_run<kCount>(vector + column, n - column, whole_runs<kCount, Element>());
  }
  template <int kCount>
  WT_INLINE wt::Run<T_c, kCount> load_residuals(int row, int column) const {
    return wt::load_run<kCount>(residual + i64(row) * n + column, row < m ? n - column : 0,
                                whole_runs<kCount, T_c>());
  }
  WT_INLINE float load_row_scale(int row) const { return row < m ? scale_a[row] : 0.0f; }

  // Where this is a constant, no branch comes between one load and the next.
  template <int kCount, class Element>
  WT_INLINE bool whole_runs() const {
    return (ALIGNED_C && kCount <= 8) || wt::whole_runs<kCount, Element>(n);
  }
#endif
};

struct Range {
  int begin, end;
  WT_INLINE int size() const { return end - begin; }
};

// Part `index` of [0, length), cut at multiples of `unit` into `parts` nearly equal parts.
WT_INLINE Range share(int length, int unit, int index, int parts) {
  const int units = ceil_div(length, unit), each = units / parts, extra = units % parts;
  const int first = index * each + min(index, extra), last = first + each + (index < extra);
  return {min(first * unit, length), min(last * unit, length)};
}

struct TileIndex {
  int row, column;
};

// Numbers C's tiles down the columns of bands that are `band` tiles high. The tiles in flight then
// form a compact patch, and find each other's rows of A and columns of B in L2.
WT_INLINE TileIndex banded_tile(int index, int rows, int columns, int band) {
  const int first_row = index / (band * columns) * band;
  const int height = min(band, rows - first_row), within = index - first_row * columns;
  return {first_row + within % height, within / height};
}
