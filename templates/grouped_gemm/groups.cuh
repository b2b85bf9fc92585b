// Makes the gemm kernel that is included after this file work on groups of rows, and not on a
// batch.
//
// A group is an expert's rows or, last of all, the rows that no expert has. Each is cut into bands
// as high as the kernel's tile. The grid is large enough for the most bands that any offsets could
// make, and each block reads the offsets to see which one is its own.
#pragma once

#include "../gemm/batch.cuh"
#include "parameters.cuh"

#undef GEMM_PRODUCTS
#define GEMM_PRODUCTS (Groups{{GEMM_ARGUMENTS}, offsets, experts})

#if !WT_CPU
// Combines a number from each lane of the warp: those of the lower lanes, and those of all.
struct LaneScan {
  int lower = 0, all;

  template <class Op>
  WT_INLINE LaneScan(int own, Op op) : all(own) {
#pragma unroll
    for (int mask = 1; mask < WT_WARP_SIZE; mask *= 2) {
#if WT_CUDA
      const int other = __shfl_xor_sync(~0u, all, mask);
#else
      const int other = __shfl_xor(all, mask);
#endif
      if (threadIdx.x & mask) lower = op(lower, other);
      all = op(all, other);
    }
  }
};
#endif

struct Groups {
  Gemm all;
  const int* offsets;
  int experts;

#if WT_CPU
  // The grid has the bands along x, so that threads find work among their first blocks even if most
  // have none. It cuts the columns along y.
  WT_INLINE Work take(int row_unit, int column_unit) const {
    static_assert(BLOCK_M % ROWS == 0, "even shares of a group are no higher than a band");
    const Range columns = share(all.n, column_unit, blockIdx.y, gridDim.y);
    const Group group = find<BLOCK_M>(blockIdx.x, {});
    const int band = blockIdx.x - group.first_band;
    if (band >= group.bands) return {all.part(0, 0, 0), columns};

    const Range rows = share(group.rows.size(), row_unit, band, group.bands);
    Gemm gemm = product(group.index, group.rows.begin + rows.begin, rows.size());
    if (group.index == experts) {
      for (; gemm.m > 0; --gemm.m) {
        __builtin_memset(gemm.c_at(gemm.m - 1, columns.begin), 0, columns.size() * sizeof(T_c));
      }
    }
    return {gemm, columns};
  }
#else
  template <int kRows, int kColumns, int kBand, int kSplits = 1>
  WT_INLINE Work take() const {
    static_assert(kSplits == 1, "gemm_reduce knows nothing of groups");
    const u32 across = ceil_div(all.n, kColumns);
    const int band = blockIdx.x / across;
    const Group group = find<kRows>(band, start_near<kRows>(band));
    const Gemm gemm = product(group.index, group.rows.begin, group.rows.size());
    Work work = {gemm, 0, 0, group.index == experts};
    if (band < group.first_band + group.bands) {
      work.place<kRows, kColumns, kBand>(blockIdx.x - group.first_band * across);
#pragma unroll 1
      for (int i = threadIdx.x; work.idle && i < kRows * kColumns; i += blockDim.x) {
        const int row = work.top + i / kColumns, column = work.left + i % kColumns;
        if (row < gemm.m && column < gemm.n) *gemm.c_at(row, column) = 0.0f;
      }
    }
    return work;
  }
#endif

  // A group's number, and the rows and bands that come before it.
  struct Start {
    int index, row, band;
  };
  struct Group {
    int index;
    Range rows;
    int first_band, bands;
  };

  // Whatever its offset is, a group ends between its own beginning and the end of A.
  WT_INLINE int end_of(int index, int begin) const {
    return index < experts ? min(max(offsets[index], begin), all.m) : all.m;
  }

  template <int kRows>
  WT_INLINE Start next(Start at) const {
    const int end = end_of(at.index, at.row);
    return {at.index + 1, end, at.band + int(ceil_div(u32(end - at.row), kRows))};
  }

  // The group that has this band, or else the last one. It lies at or after `at`.
  template <int kRows>
  WT_INLINE Group find(int band, Start at) const {
    Start after = next<kRows>(at);
    while (after.band <= band && at.index < experts) at = after, after = next<kRows>(at);
    return {at.index, {at.row, after.row}, at.band, after.band - at.band};
  }

#if !WT_CPU
  // Each lane counts the bands of a few experts, which leaves only one lane's to go through.
  template <int kRows>
  WT_INLINE Start start_near(int band) const {
    const auto larger = [](int a, int b) { return max(a, b); };
    const Range own = share(experts, 1, threadIdx.x % WT_WARP_SIZE, WT_WARP_SIZE);
    int end = 0;
#pragma unroll 4
    for (int index = own.begin; index < own.end; ++index) end = end_of(index, end);

    Start first = {own.begin, LaneScan(end, larger).lower, 0}, last = first;
#pragma unroll 1
    while (last.index < own.end) last = next<kRows>(last);
    first.band = LaneScan(last.band, [](int a, int b) { return a + b; }).lower;
    if (first.band > band) first = {};
    return {LaneScan(first.index, larger).all, LaneScan(first.row, larger).all,
            LaneScan(first.band, larger).all};
  }
#endif

  WT_INLINE Gemm product(i64 expert, int top, int rows) const {
    Gemm one = all.part(top, rows, expert);
    if (OPTION_BIAS) one.bias += expert * all.n;
    return one;
  }
};
