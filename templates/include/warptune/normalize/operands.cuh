// The kernels of softmax, rmsnorm and layernorm, which all gather a few statistics of a row and
// then rescale it. A template includes normalize/kernels.toml, and its kernels.cu defines:
//
//   ROW_PARAMETERS   its arguments, as an entry declares them
//   ROW_OPERANDS     those as an initialiser of Operands
//   Statistics       up to four floats, with
//     static of(values)        for a row or a piece of one, from values.count(),
//                              values.reduce(op, term) and values.keep_and_sum(term)
//     static merge(pieces, n)  for a row, from pieces.reduce(op, term) over its pieces' Statistics
//     kept(x)                  what keep_and_sum() left in place of x, or else x
//     scaling(n, eps)          the way from a kept value to the result
//
// and then includes normalize/kernels.cuh. A `term` takes a float, or a CPU's vector of them.
#pragma once

#include <warptune/reductions.cuh>

using wt::i64;

#ifndef OPTION_WEIGHT
#define OPTION_WEIGHT 0
#endif
#ifndef OPTION_BIAS
#define OPTION_BIAS 0
#endif
#ifndef OPTION_RESIDUAL
#define OPTION_RESIDUAL 0
#endif

// Of the weight and the bias.
#if OPTION_WEIGHT_DTYPE_F32
using Weight = float;
#else
using Weight = T;
#endif

// With a residual, what is normalised is `summed`: x + residual, rounded to T.
struct Operands {
  i64 m, n;
  T* y;
  const T* x;
  T* summed;
  const T* residual;
  const Weight *weight, *bias;
  float eps;
};

// The defaults are the zeros that compilers may drop.
struct Scaling {
  float scale, origin = 0.0f, shift = -0.0f;

  template <class Value>
  WT_INLINE Value operator()(Value kept, Value weight, Value bias) const {
    Value y = (kept - origin) * scale + shift;
    if (OPTION_WEIGHT) y *= weight;
    return OPTION_BIAS ? y + bias : y;
  }
};

struct Identity {
  template <class Value>
  WT_INLINE Value operator()(Value x) const {
    return x;
  }
};
