#include "server/daemon/call_handler.h"

#include <grpc/grpc_security_constants.h>

namespace warptune {
namespace {

using GrpcHeaders = std::multimap<grpc::string_ref, grpc::string_ref>;

std::string_view HeaderValue(const GrpcHeaders& headers, const char* name) {
  const auto found = headers.find(name);
  if (found == headers.end()) return {};
  return {found->second.data(), found->second.size()};
}

Proof ProofIn(const GrpcHeaders& headers, const grpc::AuthContext* connection) {
  Proof proof{HeaderValue(headers, "authorization")};
  if (connection == nullptr) return proof;
  for (const char* property : {GRPC_X509_SAN_PROPERTY_NAME, GRPC_X509_CN_PROPERTY_NAME}) {
    for (const grpc::string_ref& name : connection->FindPropertyValues(property)) {
      proof.certificate_names.emplace_back(name.data(), name.size());
    }
  }
  return proof;
}

}  // namespace

grpc::Status CallHandler::Screen(const GrpcHeaders& headers, const grpc::AuthContext* connection) {
  const std::string_view path = HeaderValue(headers, ":path");
  if (path == "/grpc.health.v1.Health/Check") return grpc::Status::OK;
  grpc::Status status = ToStatus([&] { parts_.keyring.Identify(ProofIn(headers, connection)); });
  if (!status.ok()) {
    // A stranger's own words must not become a metric's label.
    const Method* method = FindMethod(path.substr(path.rfind('/') + 1));
    RecordFailure(method == nullptr ? "other" : method->name, status, "", "");
  }
  return status;
}

void CallHandler::Reconfirm(const Caller& caller, const grpc::ServerContext& context) const {
  if (trusted_) return;
  if (const Role role = Identify(context).role; role < caller.role) {
    throw Denied("this caller's role has been lowered from {} to {}", NameOf(caller.role),
                 NameOf(role));
  }
}

Caller CallHandler::Identify(const grpc::ServerContext& context) const {
  return parts_.keyring.Identify(ProofIn(context.client_metadata(), context.auth_context().get()));
}

Caller CallHandler::IdentifyAndMeter(const grpc::ServerContext& context) {
  Caller caller = Identify(context);
  // By host too, since a whole fleet may share one token.
  const std::string peer = context.peer();
  if (rate_.Allow(caller.name + peer.substr(0, peer.rfind(':')))) return caller;
  throw Exhausted("this caller ({}) is over its limit of {} calls a second", caller.name,
                  rate_.per_s());
}

void CallHandler::LogCall(std::string_view method, const Caller& caller,
                          const grpc::ServerContext& context,
                          const google::protobuf::Message& request) {
  std::string shown = request.ShortDebugString();
  // A call's scalars are a user's data, and a function's list of configurations is long.
  if (const auto* tune = dynamic_cast<const v1::TuneRequest*>(&request)) {
    v1::TuneRequest brief = *tune;
    brief.clear_capture();
    brief.mutable_query()->clear_scalars();
    brief.mutable_query()->clear_function();
    brief.mutable_query()->clear_launches();
    shown = brief.ShortDebugString();
  }
  parts_.log.Write(
      Log::kInfo, "call",
      {{"method", method}, {"caller", caller.name}, {"peer", context.peer()}, {"request", shown}});
}

void CallHandler::RecordFailure(std::string_view method, const grpc::Status& status,
                                std::string_view caller, std::string_view peer) {
  const grpc::StatusCode code = status.error_code();
  parts_.metrics.CountError(method, code);
  const std::string error = status.error_message();
  const std::vector<Log::Field> fields = {
      {"method", method}, {"caller", caller}, {"peer", peer}, {"error", error}};
  if (code == grpc::UNAUTHENTICATED || code == grpc::PERMISSION_DENIED ||
      code == grpc::RESOURCE_EXHAUSTED) {
    parts_.log.WarnSparingly("call refused", fields);
  } else {
    parts_.log.Write(code == grpc::INTERNAL ? Log::kError : Log::kDebug, "call failed", fields);
  }
}

}  // namespace warptune
