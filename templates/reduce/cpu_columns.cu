// Over columns, on a CPU. The totals of a strip of columns stay in the cache while its rows stream
// past, ITEMS at a time. With two steps, the rows are cut into `parts`, and a second launch folds
// the matrix of their results.
#include <warptune/cpu_rows.cuh>

#include "reduce.cuh"

namespace cpu = wt::cpu;
using Floats = cpu::Vector<float, LANES>;

// Each vector has a total of its own, so the overlap of the last two does no harm.
template <int kRows, class Element>
WT_INLINE void fold_rows(Floats* totals, const Element* top, i64 n, cpu::Span columns) {
  cpu::for_each_vector<LANES, 1>(columns, [&](i64 at) {
    Floats total = cpu::widen<LANES>(top + at);
    WT_UNROLL for (int i = 1; i < kRows; ++i) total =
        Fold{}(total, cpu::widen<LANES>(top + i * n + at));
    *totals = Fold{}(*totals, total);
    ++totals;
  });
}

// Each result stands for `count` elements of x. A part is passed on as it is, with a count of 1.
template <class Result, class Element>
WT_INLINE void fold_strips(Result* results, const Element* matrices, i64 batch, i64 m, i64 n,
                           i64 parts, i64 count) {
  Floats* const totals = wt::dynamic_shared<Floats>();
  const i64 strips = wt::ceil_div(n, STRIP);
  cpu::for_each_piece(batch * parts, n, strips, [&](i64, i64 job, cpu::Span columns) {
    const Element* const matrix = matrices + job / parts * m * n;
    const cpu::Span rows = cpu::piece_of(m, 1, job % parts, parts);

    Floats* total = totals;
    cpu::for_each_vector<LANES, 1>(columns, [&](i64) { *total++ = Fold::identity() - Floats{}; });
    i64 row = rows.begin;
    for (; row + ITEMS <= rows.end; row += ITEMS)
      fold_rows<ITEMS>(totals, matrix + row * n, n, columns);
    for (; row < rows.end; ++row) fold_rows<1>(totals, matrix + row * n, n, columns);
    total = totals;
    cpu::for_each_vector<LANES, 1>(columns, [&](i64 at) {
      cpu::store(results + job * n + at, cpu::narrow<Result>(Fold::result(*total++, count)));
    });
  });
}

extern "C" WT_FLAT_ENTRY void fold_columns(FOLD_PARAMETERS, i64 parts, float* partials) {
#if STEPS == 1
  fold_strips(y, x, batch, m, n, 1, m);
#else
  fold_strips(partials, x, batch, m, n, parts, 1);
#endif
}

#if STEPS == 2
extern "C" WT_FLAT_ENTRY void fold_parts(FOLD_PARAMETERS, i64 parts, const float* partials) {
  fold_strips(y, partials, batch, parts, n, 1, m);
}
#endif
