#pragma once

#include <cstdint>

namespace warptune {

// SplitMix64. Unlike the distributions of <random>, it gives the same numbers with every standard
// library, so a seed means the same on every host.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  // In [0, bound).
  uint64_t Below(uint64_t bound) { return static_cast<__uint128_t>(Next()) * bound >> 64; }

  // In [0, 1).
  double Unit() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

 private:
  uint64_t state_;
};

}  // namespace warptune
