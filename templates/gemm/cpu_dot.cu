// For few rows and a transposed B, as in decoding with nn.Linear's weights. Both operands run along
// K, so vectors do too: nothing of B is packed or transposed, and it is read once, in order.
#include "cpu_last_rows.cuh"
#include "cpu_tile.cuh"

constexpr int kStep = LANES * kWordDepth;
constexpr int kStepBytes = COLUMNS * kStep * sizeof(T);  // Of B.

static_assert(kTransposedB, "vectors run along the columns of B");
static_assert(ROWS >= 1 && COLUMNS >= 1, "a tile has sums");

// kRows x COLUMNS dot products. `a` holds the rows' words, interleaved a vector at a time.
// While it works, it prefetches from `ahead` on, `ahead_bytes` at each step.
template <int kRows>
WT_INLINE void multiply_tile(const Gemm& gemm, const float* a, int row, int column,
                             const char*& ahead, int ahead_bytes) {
  const auto column_of = [&](int j) { return min(column + j, gemm.n - 1); };
  const T* b[COLUMNS];
  WT_UNROLL for (int j = 0; j < COLUMNS; ++j) b[j] = gemm.b_at(0, column_of(j));

  Floats sums[kRows][COLUMNS] = {};
  i64 depth = 0;
  const auto step = [&](auto load_b) __attribute__((always_inline)) {
    Floats from_b[COLUMNS];
    WT_UNROLL for (int j = 0; j < COLUMNS; ++j) from_b[j] = load_b(b[j]);
    if (kBlockScaled) {
      WT_UNROLL for (int j = 0; j < COLUMNS; ++j) from_b[j] *= gemm.b_scale_at(depth, column_of(j));
    }
    WT_UNROLL for (int i = 0; i < kRows; ++i, a += LANES) {
      const Floats from_a = cpu::in_register(cpu::load<Floats>(a));
      WT_UNROLL for (int j = 0; j < COLUMNS; ++j) {
        sums[i][j] = multiply_add(sums[i][j], from_a, from_b[j]);
      }
    }
  };

  for (; depth + kStep <= gemm.k; depth += kStep) {
    if (PREFETCH_B) {
      WT_UNROLL for (int i = 0; i < kStepBytes; i += cpu::kLineBytes) {
        if (i >= ahead_bytes) break;
        __builtin_prefetch(ahead + i, 0, 2);
      }
      ahead += ahead_bytes;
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
  const Work work = GEMM_PRODUCTS.take(ROWS, COLUMNS);
  const Gemm& gemm = work.gemm;
  m = kKnownM > 0 ? kKnownM : gemm.m;
  if (m == 0) return;

  float* const staged = wt::dynamic_shared<float>();
  const int row_words = ceil_div(k, kStep) * LANES;
  for (int row = 0; row < m; ++row) {
    const int first = row - row % ROWS, height = min(ROWS, m - first);
    float* to = staged + first * row_words + (row - first) * LANES;
    for (int depth = 0; depth < k; depth += kStep, to += height * LANES) {
      stage_a(to, gemm, row, {depth, min(depth + kStep, k)});
    }
  }

  // Together, the tiles of some columns prefetch all of the next columns.
  const int ahead_bytes = ceil_div(kStepBytes, ceil_div(m, ROWS));
  for (int column = work.columns.begin; column < work.columns.end; column += COLUMNS) {
    const char* ahead = reinterpret_cast<const char*>(gemm.b_at(0, column + COLUMNS));
    int row = 0;
    const auto multiply = [&](auto height) __attribute__((always_inline)) {
      multiply_tile<height.value>(gemm, staged + row * row_words, row, column, ahead, ahead_bytes);
    };
    for (; row + ROWS <= m; row += ROWS) multiply(Height<ROWS>{});
    with_last_rows(m - row, multiply);
  }
}
