#include "tuner/search/covariance.h"

#include <algorithm>
#include <cmath>

namespace warptune {
namespace {

constexpr double kExpectedSignal = 1;
constexpr double kExpectedNoise = 0.005;
constexpr double kOffsetVariance = 0.5;  // of all kernels together, and again of each
constexpr double kLogWeightVariance = 3;

double Apart(double a, double b) { return std::min(1.0, (a - b) * (a - b)); }

double ExpectedWeight(Encoder::Kind kind) {
  switch (kind) {
    case Encoder::Kind::kRank:
      return 0.5;
    case Encoder::Kind::kIdentity:
      return 0.03;
    default:
      return 0.1;
  }
}

}  // namespace

Covariance::Covariance(const std::vector<Encoder::Kind>& inputs) {
  for (const Encoder::Kind kind : inputs) expected_.push_back(ExpectedWeight(kind));
  expected_.insert(expected_.end(), {kExpectedSignal, kExpectedNoise});
  weights_ = expected_;
}

double Covariance::Distance(const Features& a, const Features& b) const {
  double sum = 0;
  for (size_t i = 0; i < a.inputs.size(); ++i) {
    sum += weights_[a.first_input + i] * Apart(a.inputs[i], b.inputs[i]);
  }
  return std::sqrt(sum);
}

double Covariance::operator()(const Features& a, const Features& b) const {
  const double shared = kOffsetVariance + Dot(a.trends, b.trends);
  if (a.kernel != b.kernel) return shared;
  const double distance = Distance(a, b);
  return shared + kOffsetVariance + signal() * (1 + distance) * std::exp(-distance);
}

void Covariance::Extend(Cholesky& factor, const std::vector<Features>& points) const {
  std::vector<double> row(factor.size() + 1);
  for (size_t i = 0; i < row.size(); ++i) row[i] = (*this)(points[factor.size()], points[i]);
  row.back() += noise();
  factor.Append(std::move(row));
}

std::vector<double> Covariance::Gradient(const std::vector<Features>& points,
                                         const std::vector<double>& costs) const {
  Cholesky factor;
  while (factor.size() < points.size()) Extend(factor, points);
  const std::vector<double> alpha = factor.Solve(costs);
  const std::vector<std::vector<double>> inverse = factor.Inverse();

  // Half the trace of (α αᵀ - K⁻¹) ∂K.
  std::vector<double> gradient(weights_.size());
  double &by_signal = gradient[gradient.size() - 2], &by_noise = gradient.back();
  for (size_t i = 0; i < points.size(); ++i) {
    const Features& a = points[i];
    by_signal += (alpha[i] * alpha[i] - inverse[i][i]) / 2;
    by_noise += (alpha[i] * alpha[i] - inverse[i][i]) / 2;
    for (size_t j = 0; j < i; ++j) {
      const Features& b = points[j];
      if (a.kernel != b.kernel) continue;
      const double distance = Distance(a, b);
      const double pull = (alpha[i] * alpha[j] - inverse[i][j]) * std::exp(-distance);
      by_signal += pull * (1 + distance);
      const double by_square = -pull * signal() / 2;
      for (size_t k = 0; k < a.inputs.size(); ++k) {
        gradient[a.first_input + k] += by_square * Apart(a.inputs[k], b.inputs[k]);
      }
    }
  }
  for (size_t k = 0; k < gradient.size(); ++k) {
    gradient[k] =
        gradient[k] * weights_[k] - std::log(weights_[k] / expected_[k]) / kLogWeightVariance;
  }
  return gradient;
}

void Covariance::Fit(const std::vector<Features>& points, const std::vector<double>& costs,
                     int steps) {
  // Rprop: each weight follows its gradient's sign, with a stride that shrinks when that flips.
  std::vector<double> strides(weights_.size(), 0.4), last(weights_.size());
  for (int step = 0; step < steps; ++step) {
    const std::vector<double> gradient = Gradient(points, costs);
    for (size_t k = 0; k < weights_.size(); ++k) {
      if (step > 0) strides[k] *= gradient[k] * last[k] > 0 ? 1.2 : 0.5;
      weights_[k] *= std::exp(std::copysign(strides[k], gradient[k]));
    }
    last = gradient;
  }
}

void Covariance::Expect(const std::vector<const Covariance*>& others) {
  for (size_t k = 0; k + 2 < expected_.size(); ++k) {
    double logs = std::log(expected_[k]);
    for (const Covariance* other : others) logs += std::log(other->weights_[k]);
    weights_[k] = expected_[k] = std::exp(logs / static_cast<double>(others.size() + 1));
  }
}

}  // namespace warptune
