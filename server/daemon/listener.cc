#include "server/daemon/listener.h"

#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file_identity.h"
#include "server/daemon/services.h"

namespace warptune {
namespace {

// gRPC's log function takes no context.
std::atomic<Log*> grpc_log_target = nullptr;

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
      : handler_(parts, std::move(trusted)), warptune_(parts, handler_), fleet_(parts, handler_) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    builder_.RegisterService(&warptune_).RegisterService(&fleet_);
    builder_.SetMaxReceiveMessageSize(parts.config.limits.message_mb << 20);
    builder_.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(parts.config.limits.threads));
  }

  ~GrpcListener() override { Shutdown(std::chrono::system_clock::now()); }

  void Open(const fs::path& socket, fs::perms mode) {
    std::error_code error;
    if (fs::exists(socket, error) && !fs::is_socket(socket, error)) {
      throw Failed("cannot listen on {}: something else has that name", socket.native());
    }
    // At shutdown gRPC deletes the name that it has bound, even if that has become a successor's.
    // So it binds another, which is no shorter, and fails if the real one is too long.
    const size_t length = socket.filename().native().size();
    const fs::path bound = socket.parent_path() / fmt::format("{:~<{}x}", getpid(), length);
    address_ = UnixAddress(bound);
    // Whoever can connect may be able to run code as this user, so it is never more open than this.
    const mode_t usual_mask = umask(0077);
    const int started = Start(grpc::InsecureServerCredentials());
    umask(usual_mask);
    if (started == 0) throw Failed("cannot listen on {}", socket.native());
    fs::permissions(bound, mode, error);
    if (!error) fs::rename(bound, socket, error);
    if (error) throw Failed("cannot listen on {}: {}", socket.native(), error.message());
    socket_.emplace(socket);
    address_ = UnixAddress(socket);
  }

  void Open(const std::string& address, const TlsConfig& tls) {
    builder_.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder_.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 10'000);
    builder_.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
    builder_.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder_.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
    auto credentials = grpc::InsecureServerCredentials();
    if (!tls.cert_file.empty()) {
      credentials = TlsCredentials(tls);
      credentials->SetAuthMetadataProcessor(std::make_shared<Authenticator>(handler_));
    }
    address_ = address;
    const int port = Start(credentials);
    if (port == 0)
      throw Failed("cannot listen on {}: is it this host's address, and free?", address);
    address_ = fmt::format("{}:{}", HostOf(address), port);
  }

  const std::string& address() const override { return address_; }
  int streams() const override { return handler_.streams(); }

  void Shutdown(std::chrono::system_clock::time_point deadline) override {
    std::error_code ignored;
    if (socket_ && !socket_->IsGone()) fs::remove(socket_->path(), ignored);
    socket_.reset();
    if (server_) server_->Shutdown(deadline);
  }

 private:
  // Gives the port, or 1 for a Unix socket; 0 if it failed.
  int Start(const std::shared_ptr<grpc::ServerCredentials>& credentials) {
    int port = 0;
    server_ = builder_.AddListeningPort(address_, credentials, &port).BuildAndStart();
    if (!server_) return 0;
    server_->GetHealthCheckService()->SetServingStatus(v1::Warptune::service_full_name(), true);
    server_->GetHealthCheckService()->SetServingStatus(v1::Fleet::service_full_name(), true);
    return port;
  }

  CallHandler handler_;
  WarptuneService warptune_;
  FleetService fleet_;
  grpc::ServerBuilder builder_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
  std::optional<FileIdentity> socket_;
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
  gpr_set_log_function([](gpr_log_func_args* entry) {
    if (Log* target = grpc_log_target) target->WarnSparingly("gRPC", {{"error", entry->message}});
  });
}

GrpcLogCapture::~GrpcLogCapture() { grpc_log_target = nullptr; }

}  // namespace warptune
