// The template's arguments, as an entry declares them.
#pragma once

using wt::i64;

#define FUSED_PARAMETERS                                                                  \
  T *__restrict__ y, const T_x0 *x0, const T_x1 *x1, const T_x2 *x2, const T_x3 *x3,      \
      const T_x4 *x4, const T_x5 *x5, const T_x6 *x6, const T_x7 *x7, float s0, float s1, \
      float s2, float s3, float s4, float s5, float s6, float s7, i64 k, i64 l, i64 m, i64 n

// What stands behind a variable: a tensor, or if it has no axes a number.
template <class Element>
struct Input {
  const Element* tensor;
  float number;
};

#define FUSED_INPUT(i) (Input<T_x##i>{x##i, s##i})
#define FUSED_INPUTS                                                                              \
  FUSED_INPUT(0), FUSED_INPUT(1), FUSED_INPUT(2), FUSED_INPUT(3), FUSED_INPUT(4), FUSED_INPUT(5), \
      FUSED_INPUT(6), FUSED_INPUT(7)
