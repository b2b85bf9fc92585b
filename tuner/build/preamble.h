#pragma once

#include <string>

#include "runtime/backend.h"
#include "tuner/search/space.h"

namespace warptune {

// The text that a build puts before a kernel's source: the prelude, the types and the macros.
// `known` holds what is fixed at compile time. Only numbers and checked names get into the text.
std::string Preamble(const Problem& problem, const Kernel& kernel, const KernelSpace& space,
                     const v1::LaunchPlan& plan, const Scope& known);

// The text after it: a check of each entry's parameters, and what lets the runtime find the entry.
std::string Postamble(const Backend& backend, const Kernel& kernel, const KernelSpace& space,
                      const v1::LaunchPlan& plan, const Scope& known);

// The sources as this configuration is compiled from them; see DeviceCode for `needs_qualifiers`.
// The digest stays, since the preamble holds all else that they depend on.
std::shared_ptr<const Snapshot> SourcesToCompile(const Kernel& kernel, const KernelSpace& space,
                                                 const Scope& known, bool needs_qualifiers);

}  // namespace warptune
