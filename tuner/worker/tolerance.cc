#include "tuner/worker/tolerance.h"

namespace warptune {
namespace {

// Among few elements, chance alone can make a large share imprecise.
constexpr int64_t kImpreciseByChance = 4;

// A few huge elements, such as a mask's -1e30, must not turn all the others into noise.
constexpr double kMostNoise = 1e-3;

// Even formulas without a long sum cancel, as 1 + erf(x) does. They keep the absolute error of the
// arithmetic, which is f32 for all but f64.
double UsualNoise(const DType& dtype, double root_mean_square) {
  return std::min((dtype.bytes == 8 ? 1e-12 : 1e-6) * root_mean_square, kMostNoise);
}

// By how much two results that underflow can differ through rounding alone.
double SmallestStep(const DType& dtype) {
  const uint64_t lowest_bit = 1;
  return dtype.Load(reinterpret_cast<const std::byte*>(&lowest_bit));
}

}  // namespace

void Summary::Add(const Summary& more) {
  elements += more.elements, finite += more.finite, nonzero += more.nonzero;
  squares += more.squares;
  lowest = std::min(lowest, more.lowest), highest = std::max(highest, more.highest);
}

double Summary::RootMeanSquare() const {
  if (finite == 0) return 0;
  // Where the squares overflow, the largest gives a lower bound.
  return (std::isinf(squares) ? Peak() : std::sqrt(squares)) / std::sqrt(finite);
}

Tolerance Tolerance::Of(const internal::BufferRule& rule, const DType& dtype,
                        const Summary& answer) {
  const double relative = rule.relative_tolerance();
  if (rule.has_absolute_tolerance()) return {rule.absolute_tolerance(), relative};
  // A user's inputs may cancel altogether, and then the answer has no size to go by.
  if (rule.confidential() && answer.finite > 0 && answer.nonzero == 0) return {relative, relative};

  // Let errors be normal and as large as `absolute` admits, a quarter of it in deviation. Then the
  // share of normal sums that are imprecise is `coarse` / 6. Three times that is allowed.
  const double scale = answer.RootMeanSquare(), coarse = std::sqrt(relative);
  const double share = std::min(coarse / 2, 1.0);
  const double noise = rule.has_noise() ? rule.noise() * scale : UsualNoise(dtype, scale);
  return {.absolute = relative * scale,
          .relative = relative,
          .noise = std::max(noise, SmallestStep(dtype)),
          .coarse = std::max(coarse, relative),
          .most_imprecise = kImpreciseByChance +
                            static_cast<int64_t>(share * static_cast<double>(answer.nonzero))};
}

}  // namespace warptune
