// The template's arguments, in the place of gemm's.
#pragma once

#include "../gemm/gemm.cuh"

#undef GEMM_PARAMETERS
#define GEMM_PARAMETERS                                                  \
  T_c *__restrict__ c, const T *__restrict__ a, const T *__restrict__ b, \
      const int *__restrict__ offsets, GEMM_OPERANDS, int m, int n, int k, int experts
