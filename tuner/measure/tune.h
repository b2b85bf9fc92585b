#pragma once

#include <functional>
#include <stop_token>

#include "tuner/build/compile_pool.h"
#include "tuner/measure/real_inputs.h"
#include "tuner/measure/session.h"
#include "tuner/measure/tune_function.h"

namespace warptune {

// The request, with what it leaves open taken from the manifest's [search] or else from the
// defaults. Throws InvalidInput.
v1::TuneRequest WithDefaults(v1::TuneRequest request, const Space& space);

// RunSession() on a template's kernels or on a function, under the device's lease. It also throws
// Cancelled.
v1::Race Tune(const Space& space, Strategy& strategy, const v1::TuneRequest& request,
              const std::function<History()>& history, CompilePool& pool, const Listener& listener,
              const std::stop_token& stop, const FunctionCaller& caller = {},
              RealInputs* real = nullptr);

}  // namespace warptune
