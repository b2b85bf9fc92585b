// Squares go from x straight to y, down each strip of a tile, so that y is written along its rows.
// That saves cpu_tiles' copy, which is most of the work while both matrices are in the caches.
#include "cpu_square.cuh"

extern "C" WT_FLAT_ENTRY void transpose_cpu_direct(T* y, const T* x, i64 batch, i64 m, i64 n) {
  // Tiles grow to take up the rest, so that none is smaller than a square.
  const i64 across = max(n / TILE_N, 1), down = max(m / TILE_M, 1);
  const cpu::Span jobs = cpu::share_of(batch * down * across);
  for (i64 job = jobs.begin; job < jobs.end; ++job) {
    const cpu::Span columns = cpu::piece_of(n, kSide, job % across, across);
    const cpu::Span rows = cpu::piece_of(m, kSide, job / across % down, down);
    const i64 start = job / across / down * m * n;
    cpu::for_each_vector<kSide, 1>(columns, [&](i64 column) {
      cpu::for_each_vector<kSide, 1>(rows, [&](i64 row) {
        transpose_square(y + start + column * m + row, m, x + start + row * n + column, n);
      });
    });
  }
}
