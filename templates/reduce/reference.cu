// The definition of reduce, in double. A line is the elements that give one result.
#include <warptune/row_share.cuh>

using wt::i64;

#define PARAMETERS \
  T *y, const T *x, i64 batch, i64 m, i64 n, i64 lines, i64 length, double *partials

WT_INLINE double fold(double a, double b) {
  if (OPTION_OP_SUM || OPTION_OP_MEAN || a != a || b != b) return a + b;
  return OPTION_OP_MAX ? ::fmax(a, b) : ::fmin(a, b);
}

extern "C" __global__ void fold_shares(PARAMETERS) {
  const wt::RowShare share(lines, length);
  if (share.empty()) return;
  const i64 stride = OPTION_OVER_COLUMNS ? n : 1;
  x += share.row / stride * stride * length + share.row % stride;
  double total = float(x[share.begin * stride]);
  for (i64 i = share.begin + 1; i < share.end; ++i) total = fold(total, float(x[i * stride]));
  partials[share.slot] = total;
}

extern "C" __global__ void fold_lines(PARAMETERS) {
  const wt::RowShare share(lines, length);
  if (share.empty() || share.begin > 0) return;
  const double total = share.total(partials, [](double a, double b) { return fold(a, b); });
  y[share.row] = float(OPTION_OP_MEAN ? total / length : total);
}
