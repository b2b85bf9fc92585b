// A team folds a row a tile at a time. With two steps, `parts` teams take turns along each row, and
// a second launch folds their results.
#pragma once

#include <warptune/row_tile.cuh>
#include <warptune/steps.cuh>
#include <warptune/team.cuh>

static_assert(TEAM <= WT_WARP_SIZE || TEAM == BLOCK, "a team of several warps is the whole block");

// The 1 lets ptxas spend registers on loads in flight, rather than save them for another block.
extern "C" __global__ void __launch_bounds__(BLOCK, 1)
    fold_rows(FOLD_PARAMETERS, wt::i64 rows, wt::i64 width, wt::u32 parts, float* partials) {
  using Tile = wt::RowTile<TEAM, ITEMS, VECTOR, RAGGED>;
  if (STEPS == 1) parts = 1;
  if (STEPS == 2) wt::start_next_step();
  const wt::i64 job = wt::i64(blockIdx.x) * (BLOCK / TEAM) + threadIdx.x / TEAM, row = job / parts;

  // Threads past the last row still take part in their warp's shuffles.
  float total = Fold::identity();
  if (row < rows) {
    const auto read = FOLD_SOURCE.row(row);
    for (wt::i64 index = job % parts; index < Tile::count(width); index += parts) {
      const Tile tile(row, width, index);
      total = Fold{}(total, tile.fold(Fold{}, read(tile)));
    }
  }
  total = wt::Team<TEAM>().reduce(total, Fold{});
  if (row >= rows || threadIdx.x % TEAM != 0) return;
  if (STEPS == 1) {
    y[row] = Fold::result(total, width);
  } else {
    partials[job] = total;
  }
}

#if STEPS == 2
extern "C" __global__ void __launch_bounds__(BLOCK, 1)
    fold_parts(T* __restrict__ y, wt::i64 width, wt::u32 parts, const float* partials) {
  wt::await_previous_step();
  partials += wt::i64(blockIdx.x) * parts;
  float total = Fold::identity();
  using Tile = wt::RowTile<BLOCK, 8, 1, false>;
#pragma unroll 1
  for (wt::u32 first = 0; first < parts; first += Tile::kWidth) {
    const Tile tile(0, parts - first, 0);
    total = Fold{}(total, tile.fold(Fold{}, tile.load<wt::Reuse::kOften>(partials + first)));
  }
  total = wt::Team<BLOCK>().reduce(total, Fold{});
  if (threadIdx.x == 0) y[blockIdx.x] = Fold::result(total, width);
}
#endif
