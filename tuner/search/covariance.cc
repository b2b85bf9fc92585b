#include "tuner/search/covariance.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace warptune {
namespace {

constexpr double kExpectedSignal = 1;
constexpr double kExpectedNoise = 0.005;
constexpr double kOffsetVariance = 0.5;  // of all kernels together, and again of each
constexpr double kLogWeightVariance = 3;

// Inputs are compared a register at a time, as this is where a warm search spends its time.
using Lanes = float __attribute__((vector_size(kInputLanes * sizeof(float))));

// A kernel's inputs start at any index, so these cannot count on a register's alignment.
Lanes LanesAt(const std::vector<float>& values, size_t first) {
  Lanes lanes;
  std::memcpy(&lanes, &values[first], sizeof lanes);
  return lanes;
}

void AddAt(std::vector<float>& values, size_t first, Lanes more) {
  more += LanesAt(values, first);
  std::memcpy(&values[first], &more, sizeof more);
}

Lanes Apart(const Features& a, const Features& b, size_t first) {
  const Lanes difference = LanesAt(a.inputs, first) - LanesAt(b.inputs, first);
  const Lanes square = difference * difference;
  return square < 1 ? square : 1;
}

double ExpectedWeight(Encoder::Kind kind) {
  switch (kind) {
    case Encoder::Kind::kRank:
      return 0.5;
    case Encoder::Kind::kIdentity:
      return 0.03;
    case Encoder::Kind::kLaunch:
      return 4;
    default:
      return 0.1;
  }
}

}  // namespace

Covariance::Covariance(const std::vector<Encoder::Kind>& inputs) {
  for (const Encoder::Kind kind : inputs) expected_.push_back(ExpectedWeight(kind));
  expected_.insert(expected_.end(), {kExpectedSignal, kExpectedNoise});
  SetWeights(expected_);
}

void Covariance::SetWeights(std::vector<double> weights) {
  weights_ = std::move(weights);
  input_weights_.assign(weights_.begin(), weights_.end());
  input_weights_.resize(weights_.size() + kInputLanes);
}

float Covariance::Distance(const Features& a, const Features& b) const {
  Lanes sums = {};
  for (size_t i = 0; i < a.inputs.size(); i += kInputLanes) {
    sums += LanesAt(input_weights_, a.first_input + i) * Apart(a, b, i);
  }
  return std::sqrt((sums[0] + sums[2]) + (sums[1] + sums[3]));
}

double Covariance::operator()(const Features& a, const Features& b) const {
  const double shared = kOffsetVariance + Dot(a.trends, b.trends);
  if (a.kernel != b.kernel) return shared;
  const float distance = Distance(a, b);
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
  std::vector<float> by_input(input_weights_.size());
  double by_signal = 0, by_noise = 0;
  for (size_t i = 0; i < points.size(); ++i) {
    const Features& a = points[i];
    by_signal += (alpha[i] * alpha[i] - inverse[i][i]) / 2;
    by_noise += (alpha[i] * alpha[i] - inverse[i][i]) / 2;
    for (size_t j = 0; j < i; ++j) {
      const Features& b = points[j];
      if (a.kernel != b.kernel) continue;
      const float distance = Distance(a, b);
      const double pull = (alpha[i] * alpha[j] - inverse[i][j]) * std::exp(-distance);
      by_signal += pull * (1 + distance);
      const auto by_square = static_cast<float>(-pull * signal() / 2);
      for (size_t k = 0; k < a.inputs.size(); k += kInputLanes) {
        AddAt(by_input, a.first_input + k, by_square * Apart(a, b, k));
      }
    }
  }
  std::vector<double> gradient(by_input.begin(), by_input.begin() + weights_.size() - 2);
  gradient.insert(gradient.end(), {by_signal, by_noise});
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
    std::vector<double> moved = weights_;
    for (size_t k = 0; k < moved.size(); ++k) {
      if (step > 0) strides[k] *= gradient[k] * last[k] > 0 ? 1.2 : 0.5;
      moved[k] *= std::exp(std::copysign(strides[k], gradient[k]));
    }
    SetWeights(std::move(moved));
    last = gradient;
  }
}

void Covariance::Expect(const std::vector<const Covariance*>& others) {
  for (size_t k = 0; k + 2 < expected_.size(); ++k) {
    double logs = std::log(expected_[k]);
    for (const Covariance* other : others) logs += std::log(other->weights_[k]);
    expected_[k] = std::exp(logs / static_cast<double>(others.size() + 1));
  }
  SetWeights(expected_);
}

}  // namespace warptune
