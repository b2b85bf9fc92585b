// The definition of layernorm, in double.
#include <warptune/row_share.cuh>

using wt::i64;

#define PARAMETERS                                                                            \
  T *y, T *summed, const T *x, const T_weight *weight, const T_bias *bias, const T *residual, \
      float eps, i64 m, i64 n, double *sums, double *squares

extern "C" __global__ void find_sums(PARAMETERS) {
  const wt::RowShare share(m, n);
  if (share.empty()) return;
  double sum = 0;
  for (i64 at = share.row * n + share.begin; at < share.row * n + share.end; ++at) {
    if (OPTION_RESIDUAL) summed[at] = float(x[at]) + float(residual[at]);
    sum += float(OPTION_RESIDUAL ? summed[at] : x[at]);
  }
  sums[share.slot] = sum;
}

extern "C" __global__ void find_squares(PARAMETERS) {
  const wt::RowShare share(m, n);
  if (share.empty()) return;
  const T* const row = (OPTION_RESIDUAL ? summed : x) + share.row * n;
  const double mean = share.sum(sums) / n;
  double sum = 0;
  for (i64 i = share.begin; i < share.end; ++i) {
    sum += (float(row[i]) - mean) * (float(row[i]) - mean);
  }
  squares[share.slot] = sum;
}

extern "C" __global__ void rescale(PARAMETERS) {
  const wt::RowShare share(m, n);
  if (share.empty()) return;
  const T* const row = (OPTION_RESIDUAL ? summed : x) + share.row * n;
  const double mean = share.sum(sums) / n, scale = 1 / ::sqrt(share.sum(squares) / n + eps);
  for (i64 i = share.begin; i < share.end; ++i) {
    const double scaled = (float(row[i]) - mean) * scale * (OPTION_WEIGHT ? float(weight[i]) : 1);
    y[share.row * n + i] = float(scaled + (OPTION_BIAS ? float(bias[i]) : 0));
  }
}
