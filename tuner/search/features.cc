#include "tuner/search/features.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace warptune {
namespace {

// Zero counts too, as it usually means "off".
bool IsPowerOfTwo(double number) {
  int exponent = 0;
  return number == 0 || std::frexp(number, &exponent) == 0.5;
}

constexpr size_t kLaunchInputs = 4;

std::array<double, kLaunchInputs> InputsOf(const LaunchSize& launch) {
  constexpr double kDoublingsApart = 8;  // launches that differ by more are simply unlike
  const double shared_bytes = std::max(launch.shared_bytes, 1.0);
  std::array inputs = {launch.waves, launch.waves * launch.threads, shared_bytes,
                       launch.shared_bytes > 0 ? shared_bytes / launch.threads : 1};
  for (double& input : inputs) input = std::log2(input) / kDoublingsApart;
  return inputs;
}

}  // namespace

Encoder::Encoder(const std::vector<Axes>& kernels, LaunchOf launch_of)
    : launch_of_(std::move(launch_of)), first_inputs_{0} {
  for (const Axes& axes : kernels) {
    for (size_t i = 0; i < axes.size(); ++i) AddInputs(i, axes[i]);
    for (size_t i = 0; launch_of_ && i < kLaunchInputs; ++i) inputs_.push_back({Kind::kLaunch, i});
    first_inputs_.push_back(inputs_.size());
  }
}

void Encoder::AddInputs(size_t parameter, const Axis& axis) {
  if (axis.size() < 2) return;
  std::vector<double> digits(axis.size());
  std::iota(digits.begin(), digits.end(), 0);
  // Words have no order, and two values need none.
  if (axis.size() == 2 || std::count(axis.begin(), axis.end(), std::nullopt) > 0) {
    inputs_.push_back({Kind::kRank, parameter, digits});
    return;
  }
  inputs_.push_back({Kind::kIdentity, parameter, digits});

  Axis sorted = axis;
  std::sort(sorted.begin(), sorted.end());
  std::vector<double> ranks, powers;
  for (const std::optional<double>& number : axis) {
    const auto below = std::lower_bound(sorted.begin(), sorted.end(), number) - sorted.begin();
    ranks.push_back(static_cast<double>(below) / static_cast<double>(axis.size() - 1));
    powers.push_back(IsPowerOfTwo(*number) ? 1 : 0);
  }
  inputs_.push_back({Kind::kRank, parameter, ranks, true});
  if (std::count(powers.begin(), powers.end(), powers.front()) < std::ssize(powers)) {
    inputs_.push_back({Kind::kPowerOfTwo, parameter, powers});
  }
}

Features Encoder::Encode(const Point& point) const {
  Features features{point.kernel, first_inputs_[point.kernel]};
  const size_t count = first_inputs_[point.kernel + 1] - features.first_input;
  features.inputs.resize((count + kInputLanes - 1) / kInputLanes * kInputLanes);
  const std::optional<LaunchSize> launch = launch_of_ ? launch_of_(point) : std::nullopt;
  const auto of_launch = launch ? InputsOf(*launch) : std::array<double, kLaunchInputs>();
  for (size_t i = 0; i < count; ++i) {
    const Input& input = inputs_[features.first_input + i];
    features.inputs[i] = static_cast<float>(input.kind == Kind::kLaunch
                                                ? of_launch[input.parameter]
                                                : input.by_digit[point.digits[input.parameter]]);
  }
  return features;
}

int Encoder::CountUnpreferred(const Point& point, ValuePreference preference) const {
  int count = 0;
  for (uint32_t i = first_inputs_[point.kernel]; i < first_inputs_[point.kernel + 1]; ++i) {
    const Input& input = inputs_[i];
    if (input.kind == Kind::kLaunch) break;
    const double value = input.by_digit[point.digits[input.parameter]];
    count += preference == ValuePreference::kPowersOfTwo
                 ? input.kind == Kind::kPowerOfTwo && value == 0
                 : input.has_middle && (value == 0 || value == 1);
  }
  return count;
}

std::vector<Encoder::Kind> Encoder::kinds() const {
  std::vector<Kind> kinds;
  kinds.reserve(inputs_.size());
  for (const Input& input : inputs_) kinds.push_back(input.kind);
  return kinds;
}

}  // namespace warptune
