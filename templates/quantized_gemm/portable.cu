// The GPU kernel that takes any problem on any device, in plain f32 arithmetic. It reads the
// weights where they lie, and packs nothing.
//
// A thread owns four columns of all BLOCK_M rows, so each weight that it converts serves that many
// products. SLICES neighbouring threads share those columns, and take turns along K.
#include "block_sums.cuh"

constexpr int kThreadColumns = 4;
constexpr int kRunWords = 4, kRunDepth = kRunWords * kWordCodes;  // What a thread takes in a turn.
constexpr int kBlockDepth = SLICES * kRunDepth;

static_assert(BLOCK_N * SLICES == THREADS * kThreadColumns, "threads cover the tile");
static_assert(OPTION_GROUP_SIZE % kRunDepth == 0, "a run lies within a group");

// A float from 2^23 up has its integer in its lowest bits. A conversion would be far slower.
WT_INLINE float biased(u32 code) { return wt::bit_cast<float>(0x4b000000 | code); }

// A run of one column's weights.
struct WeightRun {
  wt::Run<u32, kRunWords> codes;
  T_scales scale;
  u32 zero;

  WT_INLINE void load(const Weights& weights, int column, int depth) {
    if (ALIGNED) {
      const auto words = reinterpret_cast<const u32*>(weights.codes_of(column));
      codes = wt::stream_run<kRunWords>(words + depth / kWordCodes, depth < weights.k);
    } else {
#pragma unroll
      for (int i = 0; i < kRunWords; ++i)
        codes.at[i] = weights.word(column, depth + i * kWordCodes);
    }
    scale = weights.scale(column, depth);
    zero = weights.zero(column, depth);
  }

  // One of the first word's weights.
  WT_INLINE float operator[](int i) const {
    return (biased(codes.at[0] >> i * kBits & kCodeMask) - biased(zero)) * float(scale);
  }

  // Registers cannot be indexed, so the next word takes the place of the first.
  WT_INLINE void advance() { codes = {{codes.at[1], codes.at[2], codes.at[3]}}; }
};

// Adds the products of a word of each column. a(row) gives the activations that go with it.
template <class RowOfA>
WT_INLINE void add_word(wt::Run<float, kThreadColumns> (&sums)[BLOCK_M],
                        WeightRun (&runs)[kThreadColumns], RowOfA a) {
#pragma unroll
  for (int depth = 0; depth < kWordCodes; depth += 4) {
#pragma unroll
    for (int row = 0; row < BLOCK_M; ++row) {
      const auto from_a = wt::load_run<4>(a(row) + depth);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
#pragma unroll
        for (int j = 0; j < kThreadColumns; ++j)
          sums[row].at[j] += from_a.at[i] * runs[j][depth + i];
      }
    }
  }
#pragma unroll
  for (WeightRun& run : runs) run.advance();
}

union Shared {
  // The padding puts neighbouring slices on different banks.
  alignas(16) float a[BLOCK_M][SLICES][kRunDepth + 4];
  BlockSums<SLICES> sums;
};

// The 1 lets ptxas spend registers on loads in flight, rather than save them for another block.
extern "C" __global__ void __launch_bounds__(THREADS, 1) quantized_portable(QUANTIZED_PARAMETERS) {
  __shared__ Shared shared;
  const QuantizedGemm problem(QUANTIZED_ARGUMENTS);
  const TileIndex tile = banded_tile(blockIdx.x, ceil_div(m, BLOCK_M), ceil_div(n, BLOCK_N), 32);
  const int top = tile.row * BLOCK_M, left = tile.column * BLOCK_N;
  const int slice = threadIdx.x % SLICES, column = threadIdx.x / SLICES * kThreadColumns;

  wt::Run<float, kThreadColumns> sums[BLOCK_M] = {};
#pragma unroll 1
  for (int start = 0; start < k; start += kBlockDepth) {
    WeightRun runs[kThreadColumns];
#pragma unroll
    for (int j = 0; j < kThreadColumns; ++j) {
      runs[j].load(problem.weights, left + column + j, start + slice * kRunDepth);
    }
    // Past the last row, repeat it. Those sums are never stored.
#pragma unroll 8
    for (u32 index = threadIdx.x; index < BLOCK_M * kBlockDepth; index += THREADS) {
      const int row = index / kBlockDepth, depth = index % kBlockDepth;
      shared.a[row][depth / kRunDepth][depth % kRunDepth] =
          activation(problem.gemm.a_at(min(top + row, m - 1), 0), order, start + depth, k);
    }
    __syncthreads();

    // Unrolled, this would convert a whole run at once, and take all the registers.
#pragma unroll 1
    for (int depth = 0; depth < kRunDepth; depth += kWordCodes) {
      add_word(sums, runs, [&](int row) { return &shared.a[row][slice][depth]; });
    }
    __syncthreads();
  }

#pragma unroll
  for (int row = 0; row < BLOCK_M; ++row)
    wt::store_run(&shared.sums.at[slice][row][column], sums[row]);
  shared.sums.store<THREADS>(problem.gemm, top, left);
}
