#pragma once

#include "server/catalog.h"
#include "server/daemon/keyring.h"
#include "server/daemon/throttle.h"
#include "warptune/v1/service.pb.h"

namespace warptune {

// Decides which calls on one listener go ahead. Thread-safe.
class Gate {
 public:
  Gate(const Limits& limits, Catalog& catalog)
      : catalog_(catalog), jobs_(limits.jobs), streams_(limits.streams) {}

  // Throws Denied or Exhausted. What the call holds, if anything, lasts as long as the result.
  template <class Request>
  Slots::Slot Admit(const Method& method, const Caller& caller, const Request& request) {
    Require(caller, method.role, method.name);
    return Take(Inspect(caller, request) ? Hold::kJob : method.hold);
  }

  int streams() const { return streams_.taken(); }

 private:
  // Goes by a request's fields and not by its type, so that it covers a new method too. Returns
  // whether the request waits for tuning.
  template <class Request>
  bool Inspect(const Caller& caller, const Request& request) {
    bool waits = false;
    if constexpr (requires { request.requests(); }) {
      for (const auto& each : request.requests()) waits |= Inspect(caller, each);
    }
    if constexpr (requires { request.template_path(); }) {
      if (!request.template_path().empty()) RequireTemplate(caller, request.template_path());
    }
    if constexpr (requires { request.query().template_name(); }) {
      // A function runs in its caller, so it brings the daemon no code.
      if (!request.query().has_function()) RequireTemplate(caller, request.query().template_name());
      if constexpr (requires { request.wait(); }) waits = request.wait();
      if (waits) Require(caller, Role::kTune, "a lookup that waits for tuning");
    }
    if constexpr (requires { request.capture(); }) {
      if (request.has_capture()) Require(caller, Role::kAdmin, "a capture, which names a file,");
    }
    return waits;
  }

  static void Require(const Caller& caller, Role role, std::string_view what);
  void RequireTemplate(const Caller& caller, const std::string& name);
  Slots::Slot Take(Hold hold);

  Catalog& catalog_;
  Slots jobs_, streams_;
};

}  // namespace warptune
