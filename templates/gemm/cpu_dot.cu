// For few rows and a transposed B, as in decoding with nn.Linear's weights. Both operands run along
// K, so vectors do too: nothing of B is packed or transposed, and it is read once, in order.
#include "cpu_tile.cuh"

constexpr int kStep = LANES * kWordDepth;
constexpr int kLastRows = SHAPE_M % ROWS;

static_assert(kTransposedB, "vectors run along the columns of B");
static_assert(ROWS >= 1 && ROWS <= SHAPE_M && COLUMNS >= 1, "a tile is no taller than C");

// kRows x COLUMNS dot products. `a` holds the rows' words, interleaved a vector at a time.
// While it works, it prefetches the lines from `ahead` on, one for every kLinePeriod steps.
template <int kRows>
WT_INLINE void multiply_tile(const Gemm& gemm, const float* a, int row, int column,
                             const char*& ahead) {
  const T* b[COLUMNS];
  WT_UNROLL for (int j = 0; j < COLUMNS; ++j) b[j] = gemm.b_at(0, min(column + j, gemm.n - 1));

  Floats sums[kRows][COLUMNS] = {};
  const auto step = [&](auto load_b) __attribute__((always_inline)) {
    Floats from_b[COLUMNS];
    WT_UNROLL for (int j = 0; j < COLUMNS; ++j) from_b[j] = load_b(b[j]);
    WT_UNROLL for (int i = 0; i < kRows; ++i, a += LANES) {
      const Floats from_a = cpu::in_register(cpu::load<Floats>(a));
      WT_UNROLL for (int j = 0; j < COLUMNS; ++j) {
        sums[i][j] = multiply_add(sums[i][j], from_a, from_b[j]);
      }
    }
  };

  // Together, the tiles of these columns prefetch all of the next columns.
  constexpr int kAheadBytes = ceil_div(COLUMNS * kStep * sizeof(T), ceil_div(SHAPE_M, ROWS));
  i64 depth = 0;
  for (; depth + kStep <= gemm.k; depth += kStep) {
    if (PREFETCH_B) {
      WT_UNROLL for (int i = 0; i < kAheadBytes; i += cpu::kLineBytes)
          __builtin_prefetch(ahead + i, 0, 2);
      ahead += kAheadBytes;
    }
    step([&](const T* from) { return load_words<LANES>(from + depth); });
  }
  if (const int left = gemm.k - depth) {
    Floats tails[COLUMNS];
    for (int j = 0; j < COLUMNS; ++j)
      stage_row(reinterpret_cast<float*>(tails + j), b[j] + depth, left);
    int j = 0;
    step([&](const T*) { return tails[j++]; });
  }

  float totals[kRows][COLUMNS];
  WT_UNROLL for (int i = 0; i < kRows; ++i) {
    WT_UNROLL for (int j = 0; j < COLUMNS; ++j) totals[i][j] = cpu::sum_lanes<LANES>(sums[i][j]);
  }
  store_sums(gemm, totals[0], COLUMNS, {row, row + kRows}, {column, min(column + COLUMNS, gemm.n)});
}

extern "C" __global__ void gemm_cpu_dot(GEMM_PARAMETERS) {
  m = SHAPE_M;
  const Gemm gemm = Gemm{GEMM_ARGUMENTS}.batch(blockIdx.z);
  const Range columns = share(n, COLUMNS, blockIdx.x, gridDim.x);

  float* const staged = wt::dynamic_shared<float>();
  const int row_words = ceil_div(k, kStep) * LANES;
  for (int row = 0; row < m; ++row) {
    const int first = row - row % ROWS, height = min(ROWS, m - first);
    float* to = staged + first * row_words + (row - first) * LANES;
    for (int depth = 0; depth < k; depth += kStep, to += height * LANES) {
      stage_row(to, gemm.a_at(row, depth), min(kStep, k - depth));
    }
  }

  for (int column = columns.begin; column < columns.end; column += COLUMNS) {
    const char* ahead = reinterpret_cast<const char*>(gemm.b_at(0, column + COLUMNS));
    int row = 0;
    for (; row + ROWS <= m; row += ROWS) {
      multiply_tile<ROWS>(gemm, staged + row * row_words, row, column, ahead);
    }
    if constexpr (kLastRows > 0) {
      multiply_tile<kLastRows>(gemm, staged + row * row_words, row, column, ahead);
    }
  }
}
