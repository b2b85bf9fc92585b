#pragma once

#include <functional>
#include <stop_token>

#include "tuner/build/compile_pool.h"
#include "tuner/measure/session.h"

namespace warptune {

// The request, with what it leaves open taken from the manifest's [search] or else from the
// defaults. Throws InvalidInput.
v1::TuneRequest WithDefaults(v1::TuneRequest request, const Space& space);

// RunSession() on a template's kernels, under the device's lease. It also throws Cancelled.
v1::Race Tune(const Space& space, Strategy& strategy, const v1::TuneRequest& request,
              const std::function<History()>& history, CompilePool& pool, const Listener& listener,
              const std::stop_token& stop);

}  // namespace warptune
