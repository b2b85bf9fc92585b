#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace warptune::bench {

// One product to time.
struct Case {
  int64_t m, n, k;
  bool transposed_b = false;
  bool fused = false;  // with a bias and GELU's tanh form, which is the one that cuBLASLt has

  // Such as "16x4096x4096:nt" or "512x512x512:nn:fused".
  std::string Name() const;
};

// Each of `names` is a suite, or a case's name, in which ":nn" may be left out.
// Throws InvalidInput for anything else.
std::vector<Case> FindCases(const std::vector<std::string>& names);

}  // namespace warptune::bench
