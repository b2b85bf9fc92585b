#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tuner/predict/inputs.h"

namespace warptune {

// The trials of many problems, packed for fitting a model to them.
class Examples {
 public:
  using Inputs = std::vector<std::pair<uint32_t, float>>;  // by their places in input_names()

  struct Trial {
    uint32_t config;
    float speed;  // as a share of its problem's best; 0 for a failure
    Pairing pairing;
  };

  struct Problem {
    std::string key;
    std::string context;  // serialised, which takes a tenth of the memory
    bool is_own;          // it is of the device that the model is for
    double best_us;
    Inputs inputs;
    std::vector<Trial> trials;  // the fastest first
  };

  struct Config {
    Inputs inputs;
    std::string candidate;  // serialised; only if it is among the leaders of some problem

    uint32_t kernel() const { return inputs.front().first; }  // the input that stands for it
  };

  // So many of a problem's fastest configurations are offered to other problems.
  static constexpr size_t kLeaders = 4;

  explicit Examples(std::string device_key) : device_key_(std::move(device_key)) {}

  // There is one trial for each configuration. A problem with fewer than two, or with no time,
  // teaches nothing and is left out. The order of problems and trials changes no model. The
  // race, if it has entrants, tells the default, and overrules the trials on which is the fastest.
  void Add(const v1::Context& context, const std::vector<v1::Trial>& trials,
           const v1::Race& race = {});

  const std::string& device_key() const { return device_key_; }
  const std::vector<Problem>& problems() const { return problems_; }
  const std::vector<Config>& configs() const { return configs_; }
  const std::map<std::string, uint32_t>& input_names() const { return input_names_; }

 private:
  uint32_t ConfigOf(const v1::Candidate& candidate, const std::string& text);
  void Append(const NamedInput& input, Inputs& inputs);

  std::string device_key_;
  std::vector<Problem> problems_;
  std::vector<Config> configs_;
  std::unordered_map<size_t, uint32_t> config_places_;  // by the hash of its text
  std::map<std::string, uint32_t> input_names_;
};

}  // namespace warptune
