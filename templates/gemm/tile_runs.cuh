// A thread's share of the tiles that a block takes from A or B.
#pragma once

#include "batch.cuh"

// kThreads threads cover a kRows x kColumns tile of a row-major matrix in passes, each thread with
// a run of kRun elements a pass. Rows that are not aligned move in runs of 1, which still coalesce.
template <int kThreads, int kRows, int kColumns, int kRun>
class TileRuns {
 public:
  static constexpr int kRowRuns = kColumns / kRun;
  static constexpr int kPassRows = kThreads / kRowRuns;
  static constexpr int kPasses = ceil_div(kRows, kPassRows);
  static_assert(kThreads % kRowRuns == 0, "a pass covers whole rows");

  WT_INLINE TileRuns(const T* matrix, int rows, int columns)
      : matrix_(matrix), rows_(rows), columns_(columns) {}

  // Calls visit(pass, from, valid) for each run of the tile whose corner is at `top` and `left`.
  template <class Visit>
  WT_INLINE void for_sources(int top, int left, Visit visit) const {
    const T* from = matrix_ + i64(top + row(0)) * columns_ + left + column();
    const int valid_rows = left + column() < columns_ ? rows_ - top : 0;
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass, from += i64(kPassRows) * columns_) {
      if (in_tile(pass)) visit(pass, from, row(pass) < valid_rows);
    }
  }

  // Starts to load a tile into registers, with zeros past the matrix's edges.
  WT_INLINE void fetch(int top, int left) {
    for_sources(top, left, [&](int pass, const T* from, bool valid) {
      held_[pass] = wt::load_run<kRun>(from, valid, true);
    });
  }

  // Calls visit(pass, run) for what fetch() brought. Work between the two hides the wait.
  template <class Visit>
  WT_INLINE void land(Visit visit) const {
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      if (in_tile(pass)) visit(pass, held_[pass]);
    }
  }

  // Where a run lies in the tile.
  static WT_INLINE int row(int pass) { return threadIdx.x / kRowRuns + pass * kPassRows; }
  static WT_INLINE int column() { return threadIdx.x % kRowRuns * kRun; }

 private:
  static WT_INLINE bool in_tile(int pass) { return kRows % kPassRows == 0 || row(pass) < kRows; }

  const T* matrix_;
  int rows_, columns_;
  wt::Run<T, kRun> held_[kPasses] = {};
};
