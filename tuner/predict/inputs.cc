#include "tuner/predict/inputs.h"

#include <algorithm>
#include <bit>

namespace warptune {
namespace {

constexpr int kMostTwos = 7;
constexpr double kAssumedWeightOfFill = 0.15;
constexpr double kAssumedCostOfChange = 0.03;
constexpr float kMostChangesCounted = 3;
constexpr double kLargestInput = 1e30;

// A word has no order, so each is an input of its own.
NamedInput SettingInput(std::string name, const Value& value) {
  if (!value.is_number()) return {std::move(name) + "=" + value.Text(), 1};
  return {std::move(name),
          static_cast<float>(std::clamp(value.AsFloat(), -kLargestInput, kLargestInput))};
}

}  // namespace

std::vector<NamedInput> InputsOf(const v1::Context& context) {
  const v1::Problem& problem = context.problem();
  std::vector<NamedInput> inputs = {{"device=" + context.device_key(), 1},
                                    {"dtype=" + problem.dtype(), 1},
                                    {"tag=" + problem.tag(), 1},
                                    {"alignment", static_cast<float>(problem.alignment())},
                                    {"cache", static_cast<float>(problem.cache())}};
  for (const auto& [name, size] : problem.shape()) {
    const int twos = std::min(std::countr_zero(static_cast<uint64_t>(size)), kMostTwos);
    inputs.push_back({"size " + name, std::log2(static_cast<float>(size))});
    inputs.push_back({"twos " + name, static_cast<float>(twos)});
  }
  for (const auto& [name, value] : problem.options()) {
    inputs.push_back(SettingInput("option " + name, Value(value)));
  }
  return inputs;
}

NamedInput KernelInput(const std::string& kernel) { return {"kernel=" + kernel, 1}; }

NamedInput ParameterInput(const std::string& parameter, const Value& value) {
  return SettingInput("parameter " + parameter, value);
}

std::array<float, kInputsOfPairing> InputsOf(const Pairing& pairing) {
  if (!pairing.launch) return {kAbsent, kAbsent, kAbsent, kAbsent, kAbsent, pairing.from_default};
  const auto log = [](double value) { return static_cast<float>(std::log2(value)); };
  const auto& [waves, threads, shared_bytes] = *pairing.launch;
  return {log(waves),
          static_cast<float>(pairing.launch->fill()),
          log(waves * threads),
          log(1 + shared_bytes),
          log(1 + shared_bytes / threads),
          pairing.from_default};
}

float AssumedScore(const Pairing& pairing) {
  const double of_fill =
      pairing.launch ? kAssumedWeightOfFill * std::log(pairing.launch->fill()) : 0;
  return static_cast<float>(
      of_fill - kAssumedCostOfChange * std::clamp(pairing.from_default, 0.0F, kMostChangesCounted));
}

}  // namespace warptune
