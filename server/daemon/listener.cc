#include "server/daemon/listener.h"

#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>

#if GRPC_CPP_VERSION_MINOR >= 65
#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log_sink_registry.h>
#endif

#include "base/file_identity.h"
#include "server/daemon/acceptor.h"
#include "server/daemon/services.h"

namespace warptune {
namespace {

// gRPC's log function takes no context.
std::atomic<Log*> grpc_log_target = nullptr;

void ForwardGrpcLog(std::string_view message) {
  if (Log* log = grpc_log_target) log->WarnSparingly("gRPC", {{"error", std::string(message)}});
}

#if GRPC_CPP_VERSION_MINOR >= 65
void RedirectGrpcLog() {
  static struct Sink : absl::LogSink {
    Sink() {
      absl::InitializeLog();
      absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
      absl::AddLogSink(this);
    }
    ~Sink() override { absl::RemoveLogSink(this); }
    void Send(const absl::LogEntry& entry) override { ForwardGrpcLog(entry.text_message()); }
  } sink;
}
#else
void RedirectGrpcLog() {
  gpr_set_log_function([](gpr_log_func_args* entry) { ForwardGrpcLog(entry->message); });
}
#endif

class Authenticator final : public grpc::AuthMetadataProcessor {
 public:
  explicit Authenticator(CallHandler& handler) : handler_(handler) {}

  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& headers, grpc::AuthContext* connection,
                       OutputMetadata* /*consumed*/, OutputMetadata* /*response*/) override {
    return handler_.Screen(headers, connection);
  }

 private:
  CallHandler& handler_;
};

std::shared_ptr<grpc::ServerCredentials> TlsCredentials(const TlsConfig& tls) {
  namespace api = grpc::experimental;
  constexpr unsigned kRereadS = 2;  // so that a renewed certificate needs no restart
  api::TlsServerCredentialsOptions options(std::make_shared<api::FileWatcherCertificateProvider>(
      tls.key_file, tls.cert_file, tls.client_ca_file, kRereadS));
  options.watch_identity_key_cert_pairs();
  if (!tls.client_ca_file.empty()) {
    options.watch_root_certs();
    // Requested but not required, as a caller may have a token instead.
    options.set_cert_request_type(GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return api::TlsServerCredentials(options);
}

class GrpcListener final : public RpcListener {
 public:
  GrpcListener(const DaemonParts& parts, std::optional<Caller> trusted)
      : log_(parts.log),
        limit_{.connections = static_cast<size_t>(parts.config.limits.connections),
               .spares_descriptors = !trusted || trusted->role != Role::kAdmin},
        handler_(parts, std::move(trusted)),
        warptune_(parts, handler_),
        fleet_(parts, handler_),
        control_(parts, handler_) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    builder_.RegisterService(&warptune_).RegisterService(&fleet_).RegisterService(&control_);
    builder_.SetMaxReceiveMessageSize(parts.config.limits.message_mb << 20);
    builder_.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(parts.config.limits.threads));
  }

  ~GrpcListener() override { Shutdown(std::chrono::system_clock::now()); }

  void Open(const fs::path& socket, fs::perms mode) {
    ListeningSockets listening = ListeningSockets::OnPath(socket, mode);
    socket_.emplace(socket);
    address_ = UnixAddress(socket);
    Start(std::move(listening), grpc::InsecureServerCredentials());
  }

  void Open(const std::string& address, const TlsConfig& tls) {
    builder_.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 10'000);
    builder_.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
    builder_.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder_.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
    auto credentials = grpc::InsecureServerCredentials();
    if (!tls.cert_file.empty()) {
      credentials = TlsCredentials(tls);
      credentials->SetAuthMetadataProcessor(std::make_shared<Authenticator>(handler_));
    }
    // As is usual with gRPC, 0.0.0.0 takes IPv6 too, and [::] works without it.
    const std::string host = HostOf(address);
    const bool wildcard = host == "0.0.0.0" || host == "[::]";
    ListeningSockets listening = ListeningSockets::OnTcp(wildcard ? "" : host, PortOf(address));
    if (listening.sockets.empty()) {
      throw Failed("cannot listen on {}: is it this host's address, and free?", address);
    }
    address_ = fmt::format("{}:{}", host, listening.port);
    Start(std::move(listening), credentials);
  }

  const std::string& address() const override { return address_; }
  int streams() const override { return handler_.streams(); }

  void Shutdown(std::chrono::system_clock::time_point deadline) override {
    std::error_code ignored;
    if (socket_ && !socket_->IsGone()) fs::remove(socket_->path(), ignored);
    socket_.reset();
    acceptor_.reset();
    if (server_) server_->Shutdown(deadline);
  }

 private:
  // gRPC would accept any number of connections, so it is handed those that are within the limit.
  void Start(ListeningSockets listening,
             const std::shared_ptr<grpc::ServerCredentials>& credentials) {
    using grpc::experimental::ExternalConnectionAcceptor;
    const std::shared_ptr<ExternalConnectionAcceptor> intake =
        builder_.experimental().AddExternalConnectionAcceptor(
            grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials);
    server_ = builder_.BuildAndStart();
    if (!server_) throw Failed("cannot listen on {}", address_);
    server_->GetHealthCheckService()->SetServingStatus(v1::Warptune::service_full_name(), true);
    server_->GetHealthCheckService()->SetServingStatus(v1::Fleet::service_full_name(), true);

    limit_.on_refusal = [this](const std::string& reason) {
      log_.WarnSparingly("connection refused", {{"address", address_}, {"error", reason}});
    };
    acceptor_.emplace(std::move(listening), limit_, [intake](int listener, UniqueFd connection) {
      ExternalConnectionAcceptor::NewConnectionParameters parameters{listener, connection.get()};
      connection.Release();
      intake->HandleNewConnection(&parameters);
    });
  }

  Log& log_;
  Acceptor::Limit limit_;
  CallHandler handler_;
  WarptuneService warptune_;
  FleetService fleet_;
  ControlService control_;
  grpc::ServerBuilder builder_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
  std::optional<FileIdentity> socket_;
  std::optional<Acceptor> acceptor_;
};

}  // namespace

std::unique_ptr<RpcListener> RpcListener::OnSocket(const DaemonParts& parts, const fs::path& path,
                                                   fs::perms mode, Caller caller) {
  auto listener = std::make_unique<GrpcListener>(parts, std::move(caller));
  listener->Open(path, mode);
  return listener;
}

std::unique_ptr<RpcListener> RpcListener::OnTcp(const DaemonParts& parts) {
  auto listener = std::make_unique<GrpcListener>(parts, std::nullopt);
  listener->Open(parts.config.listen, parts.config.tls);
  return listener;
}

GrpcLogCapture::GrpcLogCapture(Log& log) {
  grpc_log_target = &log;
  RedirectGrpcLog();
}

GrpcLogCapture::~GrpcLogCapture() { grpc_log_target = nullptr; }

}  // namespace warptune
