// CUB's primitives. Each kernel is one block of 128 threads, over 512 values.
#include <cub/block/block_adjacent_difference.cuh>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_run_length_decode.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_shuffle.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_exchange.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

constexpr int kThreads = 128, kItems = 4;
constexpr int kValid = 301;  // Of the values, for the kernels that take a partial tile.

// Hands each thread its four consecutive values, and stores what `body` leaves in their place.
template <typename T, typename Body>
__device__ void Transform(const T* in, T* out, Body body) {
  T items[kItems];
  cub::LoadDirectBlocked(threadIdx.x, in, items);
  body(items);
  cub::StoreDirectBlocked(threadIdx.x, out, items);
}

template <cub::BlockReduceAlgorithm kAlgorithm, typename T>
__device__ void BlockSum(const T* in, T* out) {
  T items[kItems];
  cub::LoadDirectBlocked(threadIdx.x, in, items);
  const T total = cub::BlockReduce<T, kThreads, kAlgorithm>().Sum(items);
  if (threadIdx.x == 0) *out = total;
}

template <cub::BlockScanAlgorithm kAlgorithm, typename T>
__device__ void BlockPrefixSums(const T* in, T* out) {
  Transform(in, out, [](auto& items) {
    cub::BlockScan<T, kThreads, kAlgorithm>().InclusiveSum(items, items);
  });
}

// One value a thread, in groups of kLanes.
template <int kLanes, typename T>
__device__ void WarpSums(const T* in, T* out) {
  using Reduce = cub::WarpReduce<T, kLanes>;
  __shared__ typename Reduce::TempStorage storage[kThreads / kLanes];
  const T total = Reduce(storage[threadIdx.x / kLanes]).Sum(in[threadIdx.x]);
  if (threadIdx.x % kLanes == 0) out[threadIdx.x / kLanes] = total;
}

template <cub::BlockHistogramAlgorithm kAlgorithm>
__device__ void CountValues(const unsigned* in, unsigned* out) {
  __shared__ unsigned counts[kThreads];
  unsigned items[kItems];
  cub::LoadDirectBlocked(threadIdx.x, in, items);
  cub::BlockHistogram<unsigned, kThreads, kItems, kThreads, kAlgorithm>().Histogram(items, counts);
  __syncthreads();
  out[threadIdx.x] = counts[threadIdx.x];
}

// Only the valid values are loaded, so the rest go through shared memory unwritten.
template <cub::BlockLoadAlgorithm kLoad, cub::BlockStoreAlgorithm kStore, typename T>
__device__ void CopyPartialTile(const T* in, T* out) {
  T items[kItems];
  cub::BlockLoad<T, kThreads, kItems, kLoad>().Load(in, items, kValid);
  cub::BlockStore<T, kThreads, kItems, kStore>().Store(out, items, kValid);
}

extern "C" {

__global__ void block_copy_transposed(const unsigned char* in, unsigned char* out) {
  CopyPartialTile<cub::BLOCK_LOAD_TRANSPOSE, cub::BLOCK_STORE_WARP_TRANSPOSE>(in, out);
}

__global__ void block_copy_timesliced(const double* in, double* out) {
  CopyPartialTile<cub::BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED,
                  cub::BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED>(in, out);
}

__global__ void block_sum_of_some(const float* in, float* out) {
  using Reduce = cub::BlockReduce<float, kThreads, cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>;
  const float total = Reduce().Sum(in[threadIdx.x], 77);
  if (threadIdx.x == 0) *out = total;
}

__global__ void block_merge_sort_of_some(const float* in, float* out) {
  float items[kItems];
  cub::LoadDirectBlocked(threadIdx.x, in, items, kValid, 1e9f);
  cub::BlockMergeSort<float, kThreads, kItems>().Sort(
      items, [](float a, float b) { return a < b; }, kValid, 1e9f);
  cub::StoreDirectBlocked(threadIdx.x, out, items, kValid);
}

__global__ void block_argsort(const short* in, short* out) {
  short keys[kItems], places[kItems];
  cub::LoadDirectBlocked(threadIdx.x, in, keys);
  for (int i = 0; i < kItems; ++i) places[i] = threadIdx.x * kItems + i;
  cub::BlockRadixSort<short, kThreads, kItems, short>().SortDescendingBlockedToStriped(keys,
                                                                                       places);
  cub::StoreDirectStriped<kThreads>(threadIdx.x, out, places);
}

__global__ void block_rank_by_matching(const unsigned* in, unsigned* out) {
  unsigned keys[kItems];
  int ranks[kItems];
  cub::LoadDirectWarpStriped(threadIdx.x, in, keys);
  using Rank = cub::BlockRadixRankMatch<kThreads, 7, false>;
  __shared__ Rank::TempStorage storage;
  Rank(storage).RankKeys(keys, ranks, cub::BFEDigitExtractor<unsigned>(0, 7));
  for (int i = 0; i < kItems; ++i) out[ranks[i]] = keys[i];
}

__global__ void block_differences(const int* in, int* out) {
  Transform(in, out, [](auto& items) {
    cub::BlockAdjacentDifference<int, kThreads>().SubtractLeft(items, items,
                                                               [](int a, int b) { return a - b; });
  });
}

// Each of the first 128 values is repeated one to three times.
__global__ void block_run_length_decode(const unsigned* in, unsigned* out) {
  unsigned values[] = {in[threadIdx.x]}, lengths[] = {values[0] % 3 + 1}, total, items[kItems];
  using Decode = cub::BlockRunLengthDecode<unsigned, kThreads, 1, kItems>;
  __shared__ Decode::TempStorage storage;
  Decode(storage, values, lengths, total).RunLengthDecode(items);
  cub::StoreDirectBlocked(threadIdx.x, out, items, total);
}

// Keeps the odd values, of which there are fewer than the tile holds.
__global__ void block_select(const int* in, int* out) {
  int items[kItems], kept[kItems], ranks[kItems], total;
  cub::LoadDirectBlocked(threadIdx.x, in, items);
  for (int i = 0; i < kItems; ++i) kept[i] = items[i] & 1;
  cub::BlockScan<int, kThreads, cub::BLOCK_SCAN_RAKING_MEMOIZE>().ExclusiveSum(kept, ranks, total);
  cub::BlockExchange<int, kThreads, kItems>().ScatterToStripedFlagged(items, items, ranks, kept);
  cub::StoreDirectStriped<kThreads>(threadIdx.x, out, items, total);
}

__global__ void block_rotate(const int* in, int* out) {
  cub::BlockShuffle<int, kThreads>().Rotate(in[threadIdx.x], out[threadIdx.x], 5);
}

__global__ void warp_transpose(const int* in, int* out) {
  using Exchange = cub::WarpExchange<int, kItems, 32>;
  __shared__ Exchange::TempStorage storage[kThreads / 32];
  Transform(in, out, [](auto& items) {
    Exchange(storage[threadIdx.x / 32]).BlockedToStriped(items, items);
  });
}

// Groups of 12 lanes are no power of two, and so scan in shared memory.
__global__ void warp_scan_of_twelve(const int* in, int* out) {
  __shared__ cub::WarpScan<int, 12>::TempStorage storage;
  if (threadIdx.x < 12)
    cub::WarpScan<int, 12>(storage).ExclusiveSum(in[threadIdx.x], out[threadIdx.x]);
}

__global__ void block_sum(const int* in, int* out) {
  BlockSum<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(in, out);
}

__global__ void block_sum_raking(const double* in, double* out) {
  BlockSum<cub::BLOCK_REDUCE_RAKING>(in, out);
}

__global__ void block_scan(const long long* in, long long* out) {
  BlockPrefixSums<cub::BLOCK_SCAN_WARP_SCANS>(in, out);
}

__global__ void block_scan_raking(const float* in, float* out) {
  BlockPrefixSums<cub::BLOCK_SCAN_RAKING>(in, out);
}

__global__ void block_radix_sort(const float* in, float* out) {
  Transform(in, out,
            [](auto& items) { cub::BlockRadixSort<float, kThreads, kItems>().Sort(items); });
}

__global__ void block_merge_sort(const int* in, int* out) {
  using Sort = cub::BlockMergeSort<int, kThreads, kItems>;
  __shared__ Sort::TempStorage storage;
  Transform(in, out,
            [](auto& items) { Sort(storage).Sort(items, [](int a, int b) { return a < b; }); });
}

__global__ void block_run_heads(const unsigned* in, unsigned* out) {
  Transform(in, out, [](auto& items) {
    unsigned heads[kItems];
    cub::BlockDiscontinuity<unsigned, kThreads>().FlagHeads(
        heads, items, [](unsigned a, unsigned b) { return a / 64 != b / 64; });
    for (int i = 0; i < kItems; ++i) items[i] = heads[i];
  });
}

__global__ void block_transpose(const short* in, short* out) {
  short items[kItems];
  cub::BlockLoad<short, kThreads, kItems, cub::BLOCK_LOAD_WARP_TRANSPOSE>().Load(in, items);
  cub::StoreDirectStriped<kThreads>(threadIdx.x, out, items);
}

__global__ void block_histogram(const unsigned* in, unsigned* out) {
  CountValues<cub::BLOCK_HISTO_ATOMIC>(in, out);
}

__global__ void block_histogram_by_sorting(const unsigned* in, unsigned* out) {
  CountValues<cub::BLOCK_HISTO_SORT>(in, out);
}

__global__ void warp_sum(const int* in, int* out) { WarpSums<32>(in, out); }

__global__ void warp_sum_of_eights(const float* in, float* out) { WarpSums<8>(in, out); }

// A group starts at each value that is a multiple of 5.
__global__ void warp_segmented_sum(const int* in, int* out) {
  __shared__ cub::WarpReduce<int>::TempStorage storage[kThreads / 32];
  const int value = in[threadIdx.x];
  const bool head = value % 5 == 0;
  const int total = cub::WarpReduce<int>(storage[threadIdx.x / 32]).HeadSegmentedSum(value, head);
  out[threadIdx.x] = head ? total : 0;
}

__global__ void warp_scan_of_sixteens(const int* in, int* out) {
  using Scan = cub::WarpScan<int, 16>;
  __shared__ Scan::TempStorage storage[kThreads / 16];
  Scan(storage[threadIdx.x / 16]).InclusiveSum(in[threadIdx.x], out[threadIdx.x]);
}

__global__ void warp_merge_sort(const int* in, int* out) {
  using Sort = cub::WarpMergeSort<int, kItems, 16>;
  __shared__ Sort::TempStorage storage[kThreads / 16];
  Transform(in, out, [](auto& items) {
    Sort(storage[threadIdx.x / 16]).Sort(items, [](int a, int b) { return a < b; });
  });
}

}  // extern "C"
