// Splitting the keys, for problems with too few rows to fill the device. Each block leaves its rows
// unnormalised in a workspace, and a second launch merges them in a fixed order.
#pragma once

#if WT_CPU
#include <warptune/cpu_floats.cuh>
#else
#include <warptune/run.cuh>
#include <warptune/steps.cuh>
#endif

#include "attention.cuh"

// What some of a row's keys add up to.
struct alignas(16) Partial {
  float sums[kHeadSize];
  Softmax softmax;
};
static_assert(sizeof(Partial) == PARTIAL_FLOATS * sizeof(float),
              "the manifest sizes the workspace");

WT_INLINE bool keys_are_split() { return gridDim.y > 1; }

// The workspace is [group][row][split].
WT_INLINE Partial& partial_of(const Work& work, Partial* partials, int row) {
  const i64 group = kPacked ? work.group_index % kKvHeads : work.group_index;
  return partials[(group * work.group.rows() + row) * gridDim.y + blockIdx.y];
}

template <int kCount>
WT_INLINE void normalize(T* __restrict__ to, const float* __restrict__ sums, Softmax softmax) {
  const float normalizer = softmax.normalizer();
  int i = 0;
#if WT_CPU  // Compilers round to f16 one element at a time.
  for (; i + LANES <= kCount; i += LANES) {
    wt::cpu::store(to + i, wt::cpu::narrow<T>(wt::cpu::widen<LANES>(sums + i) * normalizer));
  }
#endif
  for (; i < kCount; ++i) to[i] = sums[i] * normalizer;
}

// Where kCount of a row's sums go: to the output, or to the workspace if the keys are split.
template <int kCount>
WT_INLINE void deliver(const Work& work, Partial* partials, int row, int column, const float* sums,
                       Softmax softmax) {
  if (!keys_are_split()) {
    if (OPTION_LSE && column == 0) *work.group.lse_of(row) = softmax.log_sum_exp();
    return normalize<kCount>(work.group.output(row) + column, sums, softmax);
  }
  Partial& partial = partial_of(work, partials, row);
  for (int i = 0; i < kCount; ++i) partial.sums[column + i] = sums[i];
  if (column == 0) partial.softmax = softmax;
}

// kCount columns of the sum of several partials.
template <int kCount>
struct Merged {
  float sums[kCount] = {};
  Softmax softmax = Softmax::empty();

  Merged() = default;
  WT_INLINE Merged(const Partial* parts, int count, int column) {
#if WT_CUDA
#pragma unroll 8  // No load waits for another.
#endif
    for (int part = 0; part < count; ++part) add(parts[part].sums + column, parts[part].softmax);
  }

  WT_INLINE void add(const float* their_sums, Softmax theirs) {
    const float ours = softmax.raise(theirs.top);
    const float factor = weight_of(theirs.top - softmax.top);
    softmax.total += factor * theirs.total;
    for (int i = 0; i < kCount; ++i) sums[i] = ours * sums[i] + factor * their_sums[i];
  }
};

// Where a row of the workspace goes.
template <class Element>
WT_INLINE Element* output_of(Tensor<Element> o, u32 queries, u32 row) {
  const u32 group = row / kGroup / queries;
  o.skip(group / kKvHeads, group % kKvHeads * kGroup);
  return o.at(row % kGroup, row / kGroup % queries);
}

#define MERGE_PARAMETERS \
  T *o, STRIDES_OF(o), LSE_PARAMETERS, int batches, int queries, const Partial *partials, int splits

#if WT_CPU

extern "C" __global__ void attention_merge(MERGE_PARAMETERS) {
  const Merged<kHeadSize> merged(partials + i64(blockIdx.x) * splits, splits, 0);
  T* const output = output_of<T>(TENSOR_OF(o), queries, blockIdx.x);
  normalize<kHeadSize>(output, merged.sums, merged.softmax);
  if (OPTION_LSE) *output_of<float>(LSE_TENSOR, queries, blockIdx.x) = merged.softmax.log_sum_exp();
}

#else

constexpr int kMergeRun = 4;    // A thread's columns.
constexpr int kMergeLoads = 4;  // The partials that it has in flight.
constexpr int kMaxSlices = 8;   // In a block.
static_assert(kHeadSize % kMergeRun == 0, "aligned rows are whole runs");

WT_INLINE Merged<kMergeRun> merge_slice(const Partial* parts, Range slice, int column) {
  Merged<kMergeRun> merged;
#pragma unroll 1
  for (int first = slice.begin; first < slice.end; first += kMergeLoads) {
    wt::Run<float, kMergeRun> sums[kMergeLoads];
    Softmax softmax[kMergeLoads];
#pragma unroll
    for (int i = 0; i < kMergeLoads; ++i) {
      const bool valid = first + i < slice.end;
      sums[i] = wt::load_run<kMergeRun>(parts[first + i].sums + column, valid, true);
      softmax[i] = valid ? parts[first + i].softmax : Softmax::empty();
    }
#pragma unroll
    for (int i = 0; i < kMergeLoads; ++i) merged.add(sums[i].at, softmax[i]);
  }
  return merged;
}

// A block's x spans a row, and its z counts rows. Its y cuts a long list of partials into slices,
// which are then merged again.
extern "C" __global__ void __launch_bounds__(kHeadSize / kMergeRun * kMaxSlices)
    attention_merge(MERGE_PARAMETERS) {
  __shared__ Partial all_slices[kMaxSlices];
  Partial* const slices = all_slices + threadIdx.z * blockDim.y;
  const u32 row = blockIdx.x * blockDim.z + threadIdx.z, column = threadIdx.x * kMergeRun;
  const bool exists = row < batches * SHAPE_HEADS * queries;
  const Range own = Range{0, exists ? splits : 0}.part(threadIdx.y, blockDim.y, 1);
  T* const output = output_of<T>(TENSOR_OF(o), queries, row);

  wt::await_previous_step();
  const auto slice = merge_slice(partials + i64(row) * splits, own, column);
  for (int i = 0; i < kMergeRun; ++i) slices[threadIdx.y].sums[column + i] = slice.sums[i];
  if (column == 0) slices[threadIdx.y].softmax = slice.softmax;
  __syncthreads();
  if (threadIdx.y > 0 || !exists) return;

  const auto merged = merge_slice(slices, {0, int(blockDim.y)}, column);
  wt::Run<T, kMergeRun> run;
  normalize<kMergeRun>(run.at, merged.sums, merged.softmax);
  wt::store_run(output + column, run);
  if (OPTION_LSE && column == 0) {
    *output_of<float>(LSE_TENSOR, queries, row) = merged.softmax.log_sum_exp();
  }
}

#endif
