// What the reduce kernels share.
#pragma once

#include <warptune/reductions.cuh>

using wt::i64;

#define FOLD_PARAMETERS T *__restrict__ y, const T *__restrict__ x, i64 batch, i64 m, i64 n

#if OPTION_OP_SUM
using Fold = wt::Sum;
#elif OPTION_OP_MEAN
using Fold = wt::Mean;
#else
using Fold = wt::Extreme<OPTION_OP_MAX>;
#endif
