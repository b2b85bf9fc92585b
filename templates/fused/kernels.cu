// With a reduction: reduce's kernels, reading the expression in place of a matrix.
#include <warptune/reductions.cuh>

#include "fused.cuh"

#define FOLD_PARAMETERS FUSED_PARAMETERS
#define FOLD_SOURCE FUSED_EXPRESSION

#if OPTION_REDUCE_SUM
using Fold = wt::Sum;
#elif OPTION_REDUCE_MEAN
using Fold = wt::Mean;
#else
using Fold = wt::Extreme<OPTION_REDUCE_MAX>;
#endif

#include <warptune/fold/kernels.cuh>
