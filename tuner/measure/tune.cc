#include "tuner/measure/tune.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "tuner/measure/held_failures.h"
#include "tuner/measure/lease.h"
#include "tuner/measure/template_evaluator.h"

namespace warptune {
namespace {

// A function's first run may build what it runs.
constexpr double kCallerTimeoutS = 120;

// The manifest's [search] stands in for what the request leaves open.
v1::TuneRequest WithTemplatesSearch(v1::TuneRequest request, const Space& space) {
  const SearchSpec& search = space.problem().source().search;
  if (request.strategy().empty()) request.set_strategy(search.strategy);
  if (request.budget() != 0 || request.time_s() != 0) return request;
  request.set_time_s(search.time_s);
  double budget = search.budget;
  if (search.fraction > 0) {
    double share = 0;
    for (const KernelSpace& each : space.kernels())
      share += search.fraction * each.CountLegal().value;
    budget = budget == 0 ? share : std::min(budget, share);
  }
  request.set_budget(std::min<double>(std::ceil(budget), INT32_MAX));
  return request;
}

}  // namespace

v1::TuneRequest WithDefaults(v1::TuneRequest request, const Space& space) {
  request = WithTemplatesSearch(std::move(request), space);
  for (const double seconds : {request.time_s(), request.timeout_s(), request.reference_timeout_s(),
                               request.compile_timeout_s()}) {
    if (!(seconds >= 0 && seconds < 1e8)) throw InvalidInput("{} s is no usable duration", seconds);
  }
  request.set_strategy(request.strategy().empty() ? "auto" : Lower(request.strategy()));
  if (space.problem().source().function) {
    if (request.timeout_s() == 0 && !request.has_capture()) request.set_timeout_s(kCallerTimeoutS);
  } else if (request.time_s() == 0 && request.budget() == 0 && request.strategy() != "exhaustive") {
    request.set_time_s(kDefaultSearchS);
  }
  if (request.rerace()) request.set_retune(true);
  const Timeouts timeouts(space.problem().device(), request.timeout_s(),
                          request.reference_timeout_s());
  request.set_timeout_s(timeouts.candidate_s);
  request.set_reference_timeout_s(timeouts.reference_s);
  if (request.compile_timeout_s() == 0) request.set_compile_timeout_s(kDefaultCompileTimeoutS);
  return request;
}

v1::Race Tune(const Space& space, Strategy& strategy, const v1::TuneRequest& request,
              const std::function<History()>& history, CompilePool& pool, const Listener& listener,
              const std::stop_token& stop, const FunctionCaller& caller, RealInputs* real) {
  v1::Progress latest;
  const auto report = [&](const v1::Progress& progress) { listener.progress(latest = progress); };
  const auto waiting_for = [&](const std::string& what) {
    return [&, what] {
      latest.set_phase("waiting for " + what);
      listener.progress(latest);
    };
  };
  const UniqueFd lease = LeaseDevice(space.problem().device(), waiting_for("the device"), stop);
  // Only now is the history read, since the lease's last holder may have added to it.
  const History known = history();
  const Listener reporting{listener.fact, report};
  if (space.problem().source().function) {
    return TuneFunction(space, strategy, request, known, caller, pool, reporting, stop);
  }
  TemplateEvaluator evaluator(space, pool, request, waiting_for("memory"), stop, real);
  // A caller's inputs or answers may be what is wrong.
  HeldFailures facts(listener,
                     real == nullptr || std::ranges::any_of(known.trials, &v1::Trial::has_timing));
  return RunSession(space, strategy, evaluator, request, WithDefaults({}, space), known,
                    {std::bind_front(&HeldFailures::Add, &facts), report});
}

}  // namespace warptune
