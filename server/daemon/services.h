// gRPC's generated interfaces, each method handed to a CallHandler.
#pragma once

#include "server/daemon/call_handler.h"
#include "server/daemon/control.h"
#include "server/fleet/hub.h"
#include "server/service.h"
#include "warptune/v1/control.grpc.pb.h"
#include "warptune/v1/fleet.grpc.pb.h"
#include "warptune/v1/service.grpc.pb.h"

namespace warptune {

class WarptuneService final : public v1::Warptune::Service {
 public:
  WarptuneService(const DaemonParts& parts, CallHandler& handler)
      : service_(parts.service), metrics_(parts.metrics), handler_(handler) {}

#define X(name)                                                                     \
  grpc::Status name(grpc::ServerContext* context, const v1::name##Request* request, \
                    v1::name##Response* response) override {                        \
    return Reply(#name, *context, *request, *response,                              \
                 [&](const Caller&) { return service_.name(*request); });           \
  }
  WARPTUNE_PROMPT_METHODS(X)
#undef X

  grpc::Status Lookup(grpc::ServerContext* context, const v1::LookupRequest* request,
                      v1::LookupResponse* response) override {
    return Reply("Lookup", *context, *request, *response, [&](const Caller& caller) {
      return service_.AnswerTo(*request, PresenceOf(caller, *context))->ForSending();
    });
  }

  grpc::Status LookupBatch(grpc::ServerContext* context, const v1::LookupBatchRequest* request,
                           v1::LookupBatchResponse* response) override {
    return Reply("LookupBatch", *context, *request, *response, [&](const Caller& caller) {
      return service_.LookupBatch(*request, PresenceOf(caller, *context));
    });
  }

  grpc::Status Tune(grpc::ServerContext* context, const v1::TuneRequest* request,
                    grpc::ServerWriter<v1::Job>* writer) override {
    return handler_.Handle("Tune", *context, *request, [&](const Caller& caller) {
      service_.Tune(*request, Sender(caller, *context, writer));
    });
  }

  grpc::Status Watch(grpc::ServerContext* context, const v1::WatchRequest* request,
                     grpc::ServerWriter<v1::WatchEvent>* writer) override {
    return handler_.Handle("Watch", *context, *request, [&](const Caller& caller) {
      service_.Watch(*request, Sender(caller, *context, writer));
    });
  }

 private:
  template <class Request, class Response, class Call>
  grpc::Status Reply(std::string_view name, const grpc::ServerContext& context,
                     const Request& request, Response& response, const Call& call) {
    return handler_.Handle(name, context, request, [&](const Caller& caller) {
      response = call(caller);
      metrics_.CountAnswer(response);
    });
  }

  // A call that lasts asks this at least once a second, and ends with what Reconfirm throws.
  warptune::Service::Presence PresenceOf(const Caller& caller, const grpc::ServerContext& context) {
    return [&] {
      handler_.Reconfirm(caller, context);
      return !context.IsCancelled();
    };
  }

  template <class Message>
  std::function<bool(const Message&)> Sender(const Caller& caller,
                                             const grpc::ServerContext& context,
                                             grpc::ServerWriter<Message>* writer) {
    return [present = PresenceOf(caller, context), writer](const Message& message) {
      return present() && writer->Write(message);
    };
  }

  warptune::Service& service_;
  Metrics& metrics_;
  CallHandler& handler_;
};

class FleetService final : public v1::Fleet::Service {
 public:
  FleetService(const DaemonParts& parts, CallHandler& handler)
      : hub_(parts.hub), handler_(handler) {}

  grpc::Status Push(grpc::ServerContext* context, const v1::PushRequest* request,
                    v1::PushResponse* response) override {
    return handler_.Handle("Push", *context, *request, [&](const Caller& caller) {
      *response = hub_.Push(*request, caller.role == Role::kAdmin);
    });
  }

  grpc::Status Pull(grpc::ServerContext* context, const v1::PullRequest* request,
                    v1::PullResponse* response) override {
    return handler_.Handle("Pull", *context, *request,
                           [&](const Caller&) { *response = hub_.Pull(*request); });
  }

 private:
  Hub& hub_;
  CallHandler& handler_;
};

class ControlService final : public v1::Control::Service {
 public:
  ControlService(const DaemonParts& parts, CallHandler& handler)
      : control_(parts.control), handler_(handler) {}

  grpc::Status GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest* request,
                         v1::GetStatusResponse* response) override {
    return handler_.Handle("GetStatus", *context, *request,
                           [&](const Caller&) { *response = control_.GetStatus(); });
  }

  grpc::Status Diagnose(grpc::ServerContext* context, const v1::DiagnoseRequest* request,
                        v1::DiagnoseResponse* response) override {
    return handler_.Handle("Diagnose", *context, *request,
                           [&](const Caller&) { *response = control_.Diagnose(); });
  }

  grpc::Status Stop(grpc::ServerContext* context, const v1::StopRequest* request,
                    v1::StopResponse* /*response*/) override {
    return handler_.Handle("Stop", *context, *request, [&](const Caller&) { control_.Stop(); });
  }

 private:
  warptune::Control& control_;
  CallHandler& handler_;
};

}  // namespace warptune
