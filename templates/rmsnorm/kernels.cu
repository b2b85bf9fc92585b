#include <warptune/normalize/operands.cuh>

#define ROW_PARAMETERS                                                \
  T *__restrict__ y, T *__restrict__ summed, const T *__restrict__ x, \
      const Weight *__restrict__ weight, const T *__restrict__ residual, float eps, i64 m, i64 n
#define ROW_OPERANDS {m, n, y, x, summed, residual, weight, nullptr, eps}

struct Statistics {
  float squares;

  template <class Values>
  static WT_INLINE Statistics of(Values& values) {
    return {values.reduce(wt::Sum{}, [](auto x) { return x * x; })};
  }

  template <class Pieces>
  static WT_INLINE Statistics merge(Pieces& pieces, float) {
    return {pieces.reduce(wt::Sum{}, [](Statistics piece) { return piece.squares; })};
  }

  template <class Value>
  WT_INLINE Value kept(Value x) const {
    return x;
  }

  WT_INLINE Scaling scaling(float n, float eps) const { return {rsqrtf(squares / n + eps)}; }
};

#include <warptune/normalize/kernels.cuh>
