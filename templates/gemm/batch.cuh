// How a block finds its part of the work. Kernels ask GEMM_PRODUCTS, so a template that gives that
// macro and GEMM_PARAMETERS other meanings can run them on other products than a batch's.
#pragma once

#include "gemm.cuh"

#define GEMM_PRODUCTS (Batch{{GEMM_ARGUMENTS}, batches})

#if WT_CPU

// A block's rows, as a product of their own that may be empty, and its columns.
struct Work {
  Gemm gemm;
  Range columns;
};

struct Batch {
  Gemm all;
  int count;

  // The grid cuts the columns along x, the rows along y, and the batch along z.
  WT_INLINE Work take(int row_unit, int column_unit) const {
    const Range rows = share(all.m, row_unit, blockIdx.y, gridDim.y);
    return {all.part(i64(blockIdx.z) * all.m + rows.begin, rows.size(), blockIdx.z),
            share(all.n, column_unit, blockIdx.x, gridDim.x)};
  }
};

#else

// A block's tile, in one product.
struct Work {
  Gemm gemm;
  int top, left;
  bool idle;  // The block has no tile, and must return.

  // Goes to one of the tiles. They are numbered in bands of kBand, or down whole columns if that is
  // 0.
  template <int kRows, int kColumns, int kBand>
  WT_INLINE void place(u32 index) {
    const int rows = ceil_div(gemm.m, kRows);
    const TileIndex tile = kBand > 0 ? banded_tile(index, rows, ceil_div(gemm.n, kColumns), kBand)
                                     : TileIndex{int(index % rows), int(index / rows)};
    top = tile.row * kRows, left = tile.column * kColumns;
  }
};

struct Batch {
  Gemm all;
  int count;

  // The grid has the tiles along x, and the batch along z. That ends at 65,535, so a longer batch
  // goes on along y, which otherwise counts the splits of K.
  template <int kRows, int kColumns, int kBand, int kSplits = 1>
  WT_INLINE Work take() const {
    const int index = kSplits > 1 ? blockIdx.z : blockIdx.y * gridDim.z + blockIdx.z;
    Work work = {all.batch(index), 0, 0, kSplits == 1 && index >= count};
    work.place<kRows, kColumns, kBand>(blockIdx.x);
    return work;
  }
};

#endif
