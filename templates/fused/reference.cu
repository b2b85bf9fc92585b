// The definition of fused: the same generated function as the kernels', but in double.
#include <warptune/row_share.cuh>

#include "parameters.cuh"

WT_INLINE double fold(double a, double b) {
  if (OPTION_REDUCE_SUM || OPTION_REDUCE_MEAN || a != a || b != b) return a + b;
  return OPTION_REDUCE_MAX ? ::fmax(a, b) : ::fmin(a, b);
}

// An element of the K x L x M x N result.
struct Place {
  i64 sizes[4], indices[4];

  template <class Element>
  WT_INLINE double in(Input<Element> input, int axes) const {
    if (axes <= 0) return input.number;
    i64 offset = 0;
    for (int axis = 0; axis < 4; ++axis) {
      if (axes >> axis & 1) offset = offset * sizes[axis] + indices[axis];
    }
    return float(input.tensor[offset]);
  }

  template <int... kAxes, class... Inputs>
  WT_INLINE double value(Inputs... inputs) const {
    return option_expression<double>(in(inputs, kAxes)...);
  }
};

extern "C" __global__ void evaluate(FUSED_PARAMETERS, double* partials) {
  const wt::RowShare share(k * l * m, n);
  if (share.empty()) return;
  double total = 0;
  Place at{{k, l, m, n}, {share.row / m / l, share.row / m % l, share.row % m}};
  for (i64 i = share.begin; i < share.end; ++i) {
    at.indices[3] = i;
    const double value = at.value<OPTION_EXPRESSION_AXES>(FUSED_INPUTS);
    if (OPTION_REDUCE_NONE) y[share.row * n + i] = float(value);
    total = i == share.begin ? value : fold(total, value);
  }
  if (!OPTION_REDUCE_NONE) partials[share.slot] = total;
}

extern "C" __global__ void fold_rows(FUSED_PARAMETERS, double* partials) {
  const wt::RowShare share(k * l * m, n);
  if (share.empty() || share.begin > 0) return;
  const double total = share.total(partials, [](double a, double b) { return fold(a, b); });
  y[share.row] = float(OPTION_REDUCE_MEAN ? total / n : total);
}
