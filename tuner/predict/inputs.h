#pragma once

#include <array>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "expr/value.h"
#include "tuner/search/launch_size.h"
#include "warptune/v1/facts.pb.h"

// What a model knows of a trial. Names only tell which numbers of two trials correspond.
namespace warptune {

struct NamedInput {
  std::string name;
  float value;
};

// Stands for an input that a trial lacks.
inline constexpr float kAbsent = std::numeric_limits<float>::lowest();

std::vector<NamedInput> InputsOf(const v1::Context& context);

// Of a configuration.
NamedInput KernelInput(const std::string& kernel);
NamedInput ParameterInput(const std::string& parameter, const Value& value);

// What depends on both the problem and the configuration.
struct Pairing {
  static constexpr float kOtherKernel = 1000;

  std::optional<LaunchSize> launch;
  float from_default = kAbsent;  // the parameters in which it differs, or kOtherKernel
};

// These have no names, and are the first of every model.
inline constexpr size_t kInputsOfPairing = 6;
std::array<float, kInputsOfPairing> InputsOf(const Pairing& pairing);

// The logarithm of a speed that is assumed before any trial: idle units cost time, and a template's
// author has chosen its default with some care.
float AssumedScore(const Pairing& pairing);

}  // namespace warptune
