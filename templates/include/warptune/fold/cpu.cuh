// With two steps, rows are cut into short parts, which spreads them over the threads and keeps the
// rounding error of a long sum small. A second launch folds the parts.
#pragma once

#include <warptune/cpu_rows.cuh>

extern "C" WT_FLAT_ENTRY void fold_rows(FOLD_PARAMETERS, wt::i64 rows, wt::i64 width, wt::i64 parts,
                                        float* partials) {
  using namespace wt;
  const auto source = FOLD_SOURCE;
  cpu::for_each_piece(
      rows, width, STEPS == 1 ? 1 : parts, [&](i64 job, i64 row, cpu::Span columns) {
        const float total = cpu::fold_columns<LANES, ITEMS>(columns, Fold{}, source.row(row));
        if (STEPS == 1) {
          y[row] = Fold::result(total, width);
        } else {
          partials[job] = total;
        }
      });
}

extern "C" __global__ void fold_parts(T* y, wt::i64 rows, wt::i64 width, wt::i64 parts,
                                      const float* partials) {
  for (wt::i64 row = 0; row < rows; ++row) {
    double total = Fold::identity();
    for (wt::i64 i = 0; i < parts; ++i) total = Fold{}(total, double(partials[row * parts + i]));
    y[row] = float(Fold::result(total, width));
  }
}
