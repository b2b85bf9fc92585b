#pragma once

#include "tuner/manifest/problem.h"
#include "tuner/search/config_space.h"

namespace warptune {

// The configurations of those of a template's kernels that can take a problem, which must outlive
// it. Throws InvalidInput if none can.
class Space : public ConfigSpace {
 public:
  explicit Space(const Problem& problem);

  const Problem& problem() const { return *problem_; }

  // The whole of one of kernels(), with its source and its launch.
  const Kernel& kernel(uint32_t index) const {
    return static_cast<const Kernel&>(kernels()[index].kernel());
  }

 private:
  const Problem* problem_;
};

// Why the kernel cannot take the problem, such as "is for cuda"; nothing if it can.
std::optional<std::string> Objection(const Kernel& kernel, const Problem& problem);

}  // namespace warptune
