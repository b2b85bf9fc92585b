#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tuner/search/space.h"

namespace warptune {

// All that a build needs. The key digests all of it, and the toolchain.
struct Recipe {
  std::string key;
  std::string backend, arch;
  bool native = false;  // for this host's very CPU
  std::vector<std::string> flags;
  std::string before, after;  // generated text around the kernel's source
  std::shared_ptr<const Snapshot> sources;
};

struct Planned {
  v1::LaunchPlan plan;
  Recipe recipe;
};

// Each evaluates every formula at the problem's shape first, and throws InvalidInput with its
// place. A function's plans are empty. The default stands in for a reference that there is not.
Planned PlanPoint(const Space& space, const Point& point);
Planned PlanReference(const Problem& problem);

// For the kernel that holds a GPU's stream while a timed launch is queued.
Recipe HoldRecipe(const v1::Device& device);

// For the kernels that compare buffers on a GPU.
Recipe CompareRecipe(const v1::Device& device);

}  // namespace warptune
