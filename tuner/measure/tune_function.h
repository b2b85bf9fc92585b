#pragma once

#include "tuner/build/compile_pool.h"
#include "tuner/measure/caller.h"
#include "tuner/measure/session.h"

namespace warptune {

// The program whose function is tuned.
struct FunctionCaller {
  AskCaller ask;
  bool warm = false;  // whether the search starts from the function's other problems
  bool sure = false;  // whether a model of those is sure of its first choices

  // How a candidate has killed a process on another problem, if it has.
  std::function<std::optional<v1::Failure>(const v1::Candidate&)> crash_elsewhere;
};

// RunSession() on a function, whose device the caller of this has leased. The request has its
// time-outs. If it has no limits, the search is a short one, since an application waits for it.
v1::Race TuneFunction(const Space& space, Strategy& strategy, v1::TuneRequest request,
                      const History& history, const FunctionCaller& caller, CompilePool& pool,
                      const Listener& listener, const std::stop_token& stop);

}  // namespace warptune
