// A tile is transposed into scratch memory, in squares of 16 bytes a row, and then copied out. Both
// matrices are so walked in whole cache lines, even if their rows fall into the same cache sets.
#include "cpu_square.cuh"

constexpr int kPitch = TILE_M + PAD_BYTES / sizeof(T);

WT_INLINE void transpose_tile(T* to, const T* from, i64 m, i64 n, int height, int width) {
  if (height < kSide || width < kSide) {
    for (int column = 0; column < width; ++column) {
      for (int row = 0; row < height; ++row) to[column * m + row] = from[row * n + column];
    }
    return;
  }
  T* const tile = wt::dynamic_shared<T>();
  cpu::for_each_vector<kSide, 1>({0, height}, [&](i64 row) {
    // The tile to the right comes next. Hardware prefetchers cannot follow so many rows.
    for (int i = 0; i < kSide && PREFETCH; ++i) {
      for (int at = 0; at < TILE_N; at += cpu::kLineBytes / sizeof(T)) {
        __builtin_prefetch(from + (row + i) * n + TILE_N + at, 0, 2);
      }
    }
    cpu::for_each_vector<kSide, 1>({0, width}, [&](i64 column) {
      transpose_square(tile + column * kPitch + row, kPitch, from + row * n + column, n);
    });
  });
  for (int column = 0; column < width; ++column) {
    cpu::for_each_vector<kSide, 4>({0, height}, [&](i64 row) {
      cpu::store<STREAM>(to + column * m + row, cpu::load<Line>(tile + column * kPitch + row));
    });
  }
}

extern "C" WT_FLAT_ENTRY void transpose_cpu_tiles(T* y, const T* x, i64 batch, i64 m, i64 n) {
  const i64 across = wt::ceil_div(n, TILE_N), down = wt::ceil_div(m, TILE_M);
  const cpu::Span jobs = cpu::share_of(batch * down * across);
  for (i64 job = jobs.begin; job < jobs.end; ++job) {
    const i64 left = job % across * TILE_N, top = job / across % down * TILE_M;
    const i64 start = job / across / down * m * n;
    transpose_tile(y + start + left * m + top, x + start + top * n + left, m, n,
                   min(m - top, TILE_M), min(n - left, TILE_N));
  }
  cpu::end_stores<STREAM>();
}
