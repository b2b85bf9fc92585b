#pragma once

#include <grpcpp/server_context.h>

#include "base/clock.h"
#include "proto/rpc_status.h"
#include "server/daemon/gate.h"
#include "server/daemon/listener.h"

namespace warptune {

// The way of every call on one listener: it is identified, admitted, run, counted and logged.
class CallHandler {
 public:
  // With a `trusted` caller, every call is taken to be from that one.
  CallHandler(const DaemonParts& parts, std::optional<Caller> trusted)
      : parts_(parts), trusted_(std::move(trusted)), gate_(parts.config.limits, parts.catalog) {}

  // Runs `action(caller)` if the call may go ahead.
  template <class Request, class Action>
  grpc::Status Handle(std::string_view name, const grpc::ServerContext& context,
                      const Request& request, const Action& action) {
    const Stopwatch stopwatch;
    const Method* method = FindMethod(name);
    const Activity::Call active(parts_.activity, method != nullptr && method->is_use);
    Caller caller;
    grpc::Status status = ToStatus([&] {
      if (method == nullptr) throw Denied("no role may call {}", name);
      caller = trusted_ ? *trusted_ : IdentifyAndMeter(context);
      const Slots::Slot slot = gate_.Admit(*method, caller, request);
      if (method->logged) LogCall(name, caller, context, request);
      action(caller);
      parts_.activity.NoteDevices(request);
      if (!slot) parts_.metrics.CountLatency(*method, stopwatch.elapsed_s());
    });
    if (!status.ok()) RecordFailure(name, status, caller.name, context.peer());
    return status;
  }

  // Turns away a stranger on TLS at its headers, before it has a thread or its request is read.
  // This also guards reflection, which does not pass through Handle.
  grpc::Status Screen(const std::multimap<grpc::string_ref, grpc::string_ref>& headers,
                      const grpc::AuthContext* connection);

  // For a call that lasts. Throws if the caller's token has been withdrawn, or its role lowered.
  void Reconfirm(const Caller& caller, const grpc::ServerContext& context) const;

  int streams() const { return gate_.streams(); }

 private:
  Caller Identify(const grpc::ServerContext& context) const;
  Caller IdentifyAndMeter(const grpc::ServerContext& context);
  void LogCall(std::string_view method, const Caller& caller, const grpc::ServerContext& context,
               const google::protobuf::Message& request);
  void RecordFailure(std::string_view method, const grpc::Status& status, std::string_view caller,
                     std::string_view peer);

  const DaemonParts parts_;
  const std::optional<Caller> trusted_;
  Gate gate_;
  RateLimit rate_{parts_.config.limits.calls_per_s};
};

}  // namespace warptune
