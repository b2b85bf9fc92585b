#pragma once

#include <string>

#include "runtime/backend.h"
#include "tuner/search/space.h"

namespace warptune {

// The text that a build puts before a kernel's source: the prelude, the types and the macros.
// `known` holds what is fixed at compile time. Only numbers and checked names get into the text.
std::string Preamble(const Problem& problem, const Kernel& kernel, const KernelSpace& space,
                     const v1::LaunchPlan& plan, const Scope& known);

// The text after it: a check of each entry's parameters, and on the CPU the launcher.
std::string Postamble(const Backend& backend, const v1::LaunchPlan& plan);

// The kernel's sources, less the `#pragma unroll` of each unroll factor that is 0. The digest
// stays, since the preamble holds those values.
std::shared_ptr<const Snapshot> WithoutIdleUnrolls(const Kernel& kernel, const Scope& known);

}  // namespace warptune
