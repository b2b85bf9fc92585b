// Over columns, on a GPU. A block is GROUPS x kSlices threads. Each group owns a run of columns,
// and its threads take turns down the rows. With two steps, `parts` blocks take turns in the same
// way, and a second launch folds the matrix of their results.
#include <warptune/run.cuh>
#include <warptune/steps.cuh>

#include "reduce.cuh"

// Each result stands for `count` elements of x. A part is passed on as it is, with a count of 1.
template <int kGroups, int kVector, class Result, class Element>
WT_INLINE void fold_strip(Result* results, const Element* matrices, i64 m, i64 n, wt::u32 parts,
                          i64 count) {
  constexpr int kSlices = BLOCK / kGroups, kWidth = kGroups * kVector, kHeight = kSlices * ITEMS;
  __shared__ float slice_totals[kSlices][kWidth];

  const wt::u32 strips = wt::ceil_div(n, kWidth), job = blockIdx.x / strips;
  const int group = threadIdx.x % kGroups, slice = threadIdx.x / kGroups;
  const i64 left = i64(blockIdx.x % strips) * kWidth, column = left + group * kVector;
  const Element* const top = matrices + job / parts * m * n + column;

  float totals[kVector];
#pragma unroll
  for (float& total : totals) total = Fold::identity();
  const i64 end = column < n ? m : 0;
#pragma unroll 1
  for (i64 row = i64(job % parts) * kHeight + slice; row < end; row += i64(parts) * kHeight) {
    wt::Run<Element, kVector> runs[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      runs[i] = wt::stream_run<kVector>(top + min(row + i * kSlices, m - 1) * n);
    }
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
#pragma unroll
      for (int j = 0; j < kVector; ++j) {
        const float next = Fold{}(totals[j], float(runs[i].at[j]));
        totals[j] = row + i * kSlices < m ? next : totals[j];
      }
    }
  }

#pragma unroll
  for (int j = 0; j < kVector; ++j) slice_totals[slice][group * kVector + j] = totals[j];
  __syncthreads();
  for (int at = threadIdx.x; at < kWidth && left + at < n; at += BLOCK) {
    float total = Fold::identity();
#pragma unroll 8
    for (int s = 0; s < kSlices; ++s) total = Fold{}(total, slice_totals[s][at]);
    results[job * n + left + at] = Fold::result(total, count);
  }
}

// The 1 lets ptxas spend registers on loads in flight, rather than save them for another block.
extern "C" __global__ void __launch_bounds__(BLOCK, 1)
    fold_columns(FOLD_PARAMETERS, wt::u32 parts, float* partials) {
#if STEPS == 1
  fold_strip<GROUPS, VECTOR>(y, x, m, n, 1, m);
#else
  wt::start_next_step();
  fold_strip<GROUPS, VECTOR>(partials, x, m, n, parts, 1);
#endif
}

#if STEPS == 2
extern "C" __global__ void __launch_bounds__(BLOCK, 1)
    fold_parts(FOLD_PARAMETERS, wt::u32 parts, const float* partials) {
  wt::await_previous_step();
  fold_strip<LAST_GROUPS, 1>(y, partials, parts, n, 1, m);
}
#endif
