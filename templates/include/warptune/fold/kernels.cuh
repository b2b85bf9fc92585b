// The kernels that fold each row to one value, for reduce and fused. A template includes
// fold/kernels.toml, and its kernels.cu defines:
//
//   FOLD_PARAMETERS  its arguments, as an entry declares them. The results go to `y`.
//   FOLD_SOURCE      an expression of those, whose row(index) reads a row: on a GPU, called with a
//                    RowTile, it gives a function of (item, lane); on a CPU, called with a column,
//                    it gives a vector of floats
//   Fold             wt::Sum, wt::Mean, wt::Max or wt::Min
//
// and then includes this. The order of the operations is fixed by the configuration and the shape.
#pragma once

#if WT_CPU
#include <warptune/fold/cpu.cuh>
#else
#include <warptune/fold/gpu.cuh>
#endif
