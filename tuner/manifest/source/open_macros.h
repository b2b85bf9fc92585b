#pragma once

#include <string>
#include <vector>

#include "tuner/manifest/source/parsed_sources.h"

namespace warptune::source {

// A name that the sources leave for whoever compiles them to define.
struct OpenMacro {
  enum class Role { kNumber, kCondition, kType };

  std::string name;
  Role role;
  std::optional<int64_t> fallback;  // what an `#ifndef` gives it
};

// Those of the author's own files, in order of first use. It goes by the look of a name and of its
// neighbours, so it may be wrong either way.
std::vector<OpenMacro> FindOpenMacros(const ParsedSources& sources);

}  // namespace warptune::source
