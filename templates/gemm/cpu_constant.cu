// For a B that is packed once, as a model's weights can be. One packing serves every M and every
// tile: B is cut into stripes that are one vector wide, and each stripe runs the whole length of K.
//
// A tile reads VECTORS stripes side by side, straight from memory. The strips of A below it then
// find them in L2, and meanwhile prefetch the stripes that come next.
#include "cpu_tile.cuh"

constexpr int kColumns = VECTORS * LANES;
constexpr int kStep = LANES * kWordDepth;  // The elements of a stripe for each word of depth.
constexpr bool kStageA = !DTYPE_F32;

static_assert(BLOCK_K % 32 == 0, "a pass over K is whole cache lines of A");

struct Stripes {
  WT_INLINE Stripes(int n, int k)
      : count(ceil_div(n, LANES)), words(ceil_div(k, kWordDepth)), size(i64(words | 1) * kStep) {}

  int count, words;
  i64 size;  // An odd number of vectors, so that neighbours fall in different sets of the caches.
};

extern "C" __global__ void gemm_cpu_pack(T* __restrict__ packed, const T* __restrict__ b, int n,
                                         int k) {
  const Stripes stripes(n, k);
  const i64 batch = blockIdx.y, left = i64(blockIdx.x) * LANES;
  T* to = packed + (batch * stripes.count + blockIdx.x) * stripes.size;
  b += batch * n * k;
  for (i64 word = 0; word < stripes.words; ++word) {
    for (i64 column = left; column < left + LANES; ++column) {
      for (i64 depth = word * kWordDepth; depth < (word + 1) * kWordDepth; ++depth) {
        const bool inside = column < n && depth < k;
        *to++ = inside ? b[kTransposedB ? column * k + depth : depth * n + column] : T(0.0f);
      }
    }
  }
}

// A tile's stripes, from some depth on.
struct Panel {
  const T* stripes[VECTORS];

  // Past the last stripe, it repeats that one. Those sums are never stored.
  WT_INLINE Panel(const T* packed, const Stripes& all, int column, int word) {
    WT_UNROLL for (int j = 0; j < VECTORS; ++j) {
      stripes[j] = packed + min(column / LANES + j, all.count - 1) * all.size + i64(word) * kStep;
    }
  }
};

// What the strips of one pass over K have in common.
struct Pass {
  Panel panel, next_panel;
  Range words;
  int column;
  bool is_last;
};

template <int kRows>
__attribute__((noinline)) void multiply_tile(const Gemm& gemm, const Pass& pass, const float* a,
                                             i64 a_stride, float* sums, int row, int strip) {
  Tile<kRows, VECTORS> tile;
  pass.words.begin == 0 ? tile.clear() : tile.resume(sums);
  if (pass.is_last) {
    WT_UNROLL for (int i = 0; i < kRows; ++i) {
      WT_UNROLL for (int j = 0; j < kColumns; j += cpu::kLineBytes / sizeof(T_c)) {
        __builtin_prefetch(gemm.c_at(row + i, pass.column + j), 1);
      }
    }
  }

  const Panel panel = pass.panel;
  const T* ahead[PREFETCH + 1];
  WT_UNROLL for (int j = 0; j < PREFETCH; ++j) {
    ahead[j] = pass.next_panel.stripes[(strip * PREFETCH + j) % VECTORS];
  }
  const i64 words = pass.words.size();
#pragma GCC unroll 2
  for (i64 word = 0; word < words; ++word) {
    Floats from_b[VECTORS];
    WT_UNROLL for (int j = 0; j < VECTORS; ++j) {
      from_b[j] = load_words<LANES>(panel.stripes[j] + word * kStep);
    }
    WT_UNROLL for (int j = 0; j < PREFETCH; ++j) __builtin_prefetch(ahead[j] + word * kStep, 0, 2);
    WT_UNROLL for (int i = 0; i < kRows; ++i) {
      const Floats from_a = cpu::broadcast<LANES>(a + i * a_stride + word);
      WT_UNROLL for (int j = 0; j < VECTORS; ++j) {
        tile.sums[i][j] = multiply_add(tile.sums[i][j], from_a, from_b[j]);
      }
    }
  }
  pass.is_last ? tile.store(gemm, row, pass.column) : tile.save(sums);
}

template <int kRows, class... Arguments>
WT_INLINE void multiply_rows(int rows, Arguments&&... arguments) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply_rows<kRows - 1>(rows, arguments...);
  }
  multiply_tile<kRows>(arguments...);
}

extern "C" __global__ void gemm_cpu_constant(GEMM_PARAMETERS, const T* __restrict__ packed) {
  const Gemm gemm = Gemm{GEMM_ARGUMENTS}.batch(blockIdx.z);
  const Stripes stripes(n, k);
  packed += i64(blockIdx.z) * stripes.count * stripes.size;
  const Range columns = share(n, kColumns, blockIdx.x, gridDim.x);
  const Range rows = share(m, ROWS, blockIdx.y, gridDim.y);
  const int strips = ceil_div(rows.size(), ROWS), passes = ceil_div(k, BLOCK_K);

  float* const sums = wt::dynamic_shared<float>();
  float* const staged = sums + rows.size() * kColumns;
  const i64 a_stride = kStageA ? (ceil_div(stripes.words, 16) | 1) * 16 : k;
  for (int i = 0; kStageA && i < rows.size(); ++i) {
    stage_row(staged + i * a_stride, gemm.a_at(rows.begin + i, 0), k);
  }
  const float* const words_of_a =
      kStageA ? staged : reinterpret_cast<const float*>(gemm.a_at(rows.begin, 0));

  for (int column = columns.begin; column < columns.end; column += kColumns) {
    for (int index = 0; index < passes; ++index) {
      const Range words = share(stripes.words, 16, index, passes);
      const bool is_last = index + 1 == passes;
      const Pass pass = {
          {packed, stripes, column, words.begin},
          {packed, stripes, is_last ? column + kColumns : column, is_last ? 0 : words.end},
          words,
          column,
          is_last};
      // Strips differ by a row at most, so that none is too short to hide its loads.
      for (int strip = 0; strip < strips; ++strip) {
        const Range own = share(rows.size(), 1, strip, strips);
        multiply_rows<ROWS>(own.size(), gemm, pass, words_of_a + own.begin * a_stride + words.begin,
                            a_stride, sums + own.begin * kColumns, rows.begin + own.begin, strip);
      }
    }
  }
}
