#include <warptune/normalize/operands.cuh>

#define ROW_PARAMETERS                                                    \
  T *__restrict__ y, T *__restrict__ summed, const T *__restrict__ x,     \
      const Weight *__restrict__ weight, const Weight *__restrict__ bias, \
      const T *__restrict__ residual, float eps, i64 m, i64 n
#define ROW_OPERANDS {m, n, y, x, summed, residual, weight, bias, eps}

// Squares are taken about the mean, so a large mean does not cancel a small variance away. The
// mean is `origin + drift`, where the drift makes up for the origin's rounding errors.
struct Statistics {
  float count, origin, drift, squares;

  template <class Values>
  static WT_INLINE Statistics of(Values& values) {
    const float count = values.count(), divisor = fmaxf(count, 1);  // A last tile can be empty.
    const float origin = values.reduce(wt::Sum{}, Identity{}) / divisor;
    const auto deviation = [=](auto x) { return x - origin; };
    // A short sum of narrow values has digits to spare, and needs no correction.
    const float drift =
        DTYPE_F32 || count > 8192 ? values.reduce(wt::Sum{}, deviation) / divisor : 0;
    const float squares =
        values.reduce(wt::Sum{}, [=](auto x) { return deviation(x) * deviation(x); });
    return {count, origin, drift, wt::Max{}(squares - count * drift * drift, 0.0f)};
  }

  template <class Pieces>
  static WT_INLINE Statistics merge(Pieces& pieces, float n) {
    const auto sum = [&](auto term) { return pieces.reduce(wt::Sum{}, term); };
    const float origin = sum([](Statistics piece) { return piece.count * piece.origin; }) / n;
    const auto offset = [=](Statistics piece) { return piece.origin - origin + piece.drift; };
    const float drift = sum([=](Statistics piece) { return piece.count * offset(piece); }) / n;
    return {n, origin, drift, sum([=](Statistics piece) {
              const float distance = offset(piece) - drift;
              return piece.squares + piece.count * distance * distance;
            })};
  }

  template <class Value>
  WT_INLINE Value kept(Value x) const {
    return x;
  }

  WT_INLINE Scaling scaling(float n, float eps) const {
    const float scale = rsqrtf(squares / n + eps);
    return {scale, origin, -drift * scale};
  }
};

#include <warptune/normalize/kernels.cuh>
