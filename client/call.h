#pragma once

#include "client/bind/binding.h"
#include "client/device_context.h"

namespace warptune::client {

using CallPointer = std::shared_ptr<const Call::State>;

// What a call is for, whichever kernel serves it.
struct Request {
  // See deterministic.h.
  bool keeps_first_plan() const { return query.deterministic() && !binding.empty; }

  Binding binding;
  v1::Query query;
  DeviceContext& device_context;
  bool waits_for_tuning;  // Such a call is never provisional.

  // Gives this request's call that is not provisional; null if its client or the daemon is gone.
  std::function<CallPointer(const std::shared_ptr<const Request>& self)> await_best;
};

// Destroying one may unload code, so no ForkLock may be held then.
struct Call::State {
  bool provisional() const { return answer.has_preferred() && !request->keeps_first_plan(); }

  std::shared_ptr<const Request> request;
  v1::LookupResponse answer = {};  // without its plan
  Choice choice = {};

  // Not set if the outputs are empty.
  std::shared_ptr<const Program> program = {};
  std::optional<BoundPlan> plan = {};
};

// Loads the answer's binary, which `fetch` gives if need be, and binds its plan. On a GPU that may
// wait for all the work in the context, so it is only for threads of the application. Throws if
// the answer has no evidence.
CallPointer MakeCall(std::shared_ptr<const Request> request, v1::LookupResponse answer,
                     const std::function<std::string()>& fetch);

}  // namespace warptune::client
