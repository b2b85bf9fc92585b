// For a row-major B that is not worth packing: small problems, whose operands already sit in cache,
// and skinny ones, which use each element of B only a few times. The shape is compiled in, so
// strides are immediates and the tiles at the edges have exactly the size that they need.
//
// With a short BLOCK_K, a block reads that many rows of B side by side, each from end to end.
#include "cpu_last_rows.cuh"
#include "cpu_tile.cuh"

constexpr int kColumns = VECTORS * LANES;
constexpr int kDepth = min(BLOCK_K, SHAPE_K);
constexpr int kLastVectors = ceil_div(SHAPE_N % kColumns, LANES);

// A is broadcast from where it lies if it is f32 and one pass covers it.
constexpr bool kStageA = !DTYPE_F32 || kDepth < SHAPE_K;
constexpr int kStrideA = kStageA ? ceil_div(kDepth, 16) * 16 : SHAPE_K;

static_assert(!kTransposedB && !PAIRS, "vectors run along the rows of B");
static_assert(!kBlockScaled, "a vector of the last tile could have columns of two blocks");
static_assert(ROWS >= 1, "a tile has sums");
static_assert(VECTORS >= 1 && kColumns <= SHAPE_N, "the last tile steps back over its neighbour");

template <int kRows, int kVectors>
WT_INLINE void multiply_tile(const Gemm& gemm, const float* a, float* sums, int row, int column,
                             int skip, Range depths) {
  Tile<kRows, kVectors> tile;
  depths.begin == 0 ? tile.clear() : tile.resume(sums);
  const T* b = gemm.b_at(depths.begin, column);
  const int count = depths.size();
#pragma GCC unroll 2
  for (int i = 0; i < count; ++i, b += SHAPE_N) {
    if (AHEAD_BYTES > 0) {
      WT_UNROLL for (int line = 0; line < kVectors * LANES * int(sizeof(T));
                     line += cpu::kLineBytes) {
        __builtin_prefetch(reinterpret_cast<const char*>(b) + AHEAD_BYTES + line);
      }
    }
    tile.add_product(a + i, kStrideA, b);
  }
  depths.end == SHAPE_K ? tile.store(gemm, row, column, skip) : tile.save(sums);
}

// All of a block's tiles in one column, which find that column of B in L1 after the first.
template <int kVectors>
WT_INLINE void multiply_column(const Gemm& gemm, const float* a, float* sums, int rows, int column,
                               int skip, Range depths) {
  int row = 0;
  const auto multiply = [&](auto height) __attribute__((always_inline)) {
    multiply_tile<height.value, kVectors>(gemm, a, sums, row, column, skip, depths);
  };
  for (; row + ROWS <= rows; row += ROWS, a += ROWS * kStrideA, sums += ROWS * kColumns) {
    multiply(Height<ROWS>{});
  }
  with_last_rows(rows - row, multiply);
}

extern "C" __global__ void gemm_cpu_direct(GEMM_PARAMETERS) {
  if (kKnownM > 0) m = kKnownM;
  n = SHAPE_N, k = SHAPE_K;
  const auto [gemm, columns] = GEMM_PRODUCTS.take(ROWS, kColumns);
  const int rows = gemm.m;
  if (rows == 0) return;

  float* const staged = wt::dynamic_shared<float>();
  for (int depth = 0; depth < k; depth += kDepth) {
    const Range depths = {depth, SHAPE_K % kDepth == 0 ? depth + kDepth : min(depth + kDepth, k)};
    const int staged_rows = kStageA ? rows : 0;
#pragma GCC unroll 1
    for (int i = 0; i < staged_rows; ++i) {
      stage_row(staged + i * kStrideA, gemm.a_at(i, depth), depths.size());
    }
    const float* a = kStageA ? staged : reinterpret_cast<const float*>(gemm.a);
    float* sums = staged + rows * kStrideA;

    int column = columns.begin;
    for (; column + kColumns <= columns.end; column += kColumns, sums += rows * kColumns) {
      multiply_column<VECTORS>(gemm, a, sums, rows, column, 0, depths);
    }
    if constexpr (kLastVectors > 0) {
      // The last tile ends at the edge of B, so it overlaps columns that are already done.
      constexpr int kStart = SHAPE_N - kLastVectors * LANES;
      if (column < columns.end) {
        multiply_column<kLastVectors>(gemm, a, sums, rows, kStart, column - kStart, depths);
      }
    }
  }
}
