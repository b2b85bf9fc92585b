#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace warptune {

// Whether the name ends as that of a CUDA or HIP source does.
bool IsCudaSource(const fs::path& file);

// A first manifest for a kernel that has none. A signature does not tell sizes, so those are
// guesses.
struct ManifestDraft {
  std::string toml;                // each guess has a comment that starts with TODO
  std::vector<std::string> notes;  // for whoever asked

  // `entry` may be empty if the source has only one kernel. The manifest is to lie in `folder`.
  // Throws InvalidInput if the source cannot be read, or has no such kernel.
  static ManifestDraft Of(const fs::path& file, const std::string& entry, const fs::path& folder);
};

}  // namespace warptune
