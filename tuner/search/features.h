#pragma once

#include <vector>

#include "tuner/search/launch_size.h"

namespace warptune {

inline constexpr size_t kInputLanes = 4;

// A point as the model sees it. Zeros fill its inputs up to a multiple of kInputLanes.
struct Features {
  uint32_t kernel = 0;
  uint32_t first_input = 0;    // where `inputs` starts among those of all kernels
  std::vector<float> inputs;   // two points are min(1, difference²) apart in each
  std::vector<double> trends;  // the cost is expected to rise in step with each
};

// Which values to expect to be good, before anything is known.
enum class ValuePreference {
  kPowersOfTwo,   // on a GPU, where warps, banks and transactions all come in those
  kMiddleValues,  // elsewhere, since a list of values is usually written to bracket the best
};

// Turns points into inputs, from their values and the sizes of their launches.
class Encoder {
 public:
  enum class Kind {
    kRank,        // the value's place in ascending order, from 0 to 1
    kIdentity,    // which value it is: any two are as far apart as any others
    kPowerOfTwo,  // 0 or 1
    kLaunch,      // the logarithm of something that the launch has
  };

  explicit Encoder(const std::vector<Axes>& kernels, LaunchOf launch_of = {});

  // With no trends.
  Features Encode(const Point& point) const;

  // How many of the point's values go against the preference, where their axis offers both sorts.
  int CountUnpreferred(const Point& point, ValuePreference preference) const;

  // Of each input of each kernel.
  std::vector<Kind> kinds() const;

 private:
  struct Input {
    Kind kind;
    size_t parameter;  // or which of the launch's inputs it is
    std::vector<double> by_digit;
    bool has_middle = false;  // a rank among three numbers or more
  };

  void AddInputs(size_t parameter, const Axis& axis);

  LaunchOf launch_of_;
  std::vector<Input> inputs_;
  std::vector<uint32_t> first_inputs_;  // for each kernel, and one past the last
};

}  // namespace warptune
