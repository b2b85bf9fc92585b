#pragma once

#include <map>
#include <string>

#include "tuner/manifest/source/parsed_sources.h"

namespace warptune::source {

// NVRTC refuses any host function or variable, even one that nothing uses. So those are blanked
// out, along with the types, constants and headers that only they need. Every line keeps its
// number.
struct HostCodeRemoval {
  std::map<std::string, std::string> files;  // the new text of those that change
  bool is_program = false;  // the host code has a `main`, launches a kernel or calls the runtime

  // `mentioned` is text outside the sources whose words may name things in them.
  static HostCodeRemoval Of(const ParsedSources& sources, std::string_view mentioned);
};

}  // namespace warptune::source
