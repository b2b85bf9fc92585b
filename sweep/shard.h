#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sweep/item.h"

namespace warptune {

// One of `count` parts of a sweep. Its functions throw InvalidInput.
struct Shard {
  int64_t index = 0;
  int64_t count = 1;

  // "I/N". N/N is 0/N, so that counting from 0 and from 1 both cover every part.
  static Shard Parse(const std::string& text);

  // That of a Slurm array task or of a pod of an Indexed Job; otherwise the whole sweep. `count` is
  // what the user said, or 0.
  static Shard FromEnvironment(int64_t count);

  // A run of similar problems, so that they warm each other. It depends only on which problems
  // there are: not on their order, the host or what is known. Sizes differ by one at most.
  std::vector<SweepItem> Slice(const std::vector<SweepItem>& items) const;

  // For a list that each shard sees differently: a problem's shard depends on its bucket alone.
  std::vector<SweepItem> Filter(std::vector<SweepItem> items) const;
};

}  // namespace warptune
