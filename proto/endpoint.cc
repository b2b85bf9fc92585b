#include "proto/endpoint.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/client_interceptor.h>

#include <algorithm>

#include "base/input.h"
#include "base/text.h"
#include "proto/rpc_status.h"

namespace warptune {
namespace {

namespace hooks = grpc::experimental;

// gRPC's own call credentials refuse a channel without TLS, such as one into a service mesh.
class TokenSender final : public hooks::ClientInterceptorFactoryInterface {
 public:
  explicit TokenSender(const std::string& token) : header_("Bearer " + token) {}

  hooks::Interceptor* CreateClientInterceptor(hooks::ClientRpcInfo* /*call*/) override {
    return new OneCall(header_);
  }

 private:
  struct OneCall final : hooks::Interceptor {
    explicit OneCall(const std::string& value) : header(value) {}

    void Intercept(hooks::InterceptorBatchMethods* batch) override {
      if (batch->QueryInterceptionHookPoint(
              hooks::InterceptionHookPoints::PRE_SEND_INITIAL_METADATA)) {
        batch->GetSendInitialMetadata()->emplace("authorization", header);
      }
      batch->Proceed();
    }

    const std::string& header;
  };

  std::string header_;
};

std::string CheckedToken(std::string_view text, const std::string& origin) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text = Trim(text);
  if (!IsToken(text)) {
    throw InvalidInput("{} must hold one token, in printable ASCII without spaces", origin);
  }
  return std::string(text);
}

std::string ReadCredential(const fs::path& path) {
  if (std::optional<std::string> text = ReadFileUpTo(path, kMaxDocumentBytes)) return *text;
  throw InvalidInput("cannot read {}", path.native());
}

std::shared_ptr<grpc::ChannelCredentials> CredentialsFor(const Endpoint& endpoint) {
  if (endpoint.is_unix() || endpoint.plaintext) return grpc::InsecureChannelCredentials();
  if (endpoint.cert_file.empty() != endpoint.key_file.empty()) {
    throw InvalidInput("a client certificate and its key go together, but only one is set");
  }
  const auto read = [](const fs::path& path) { return path.empty() ? "" : ReadPem(path); };
  return grpc::SslCredentials({.pem_root_certs = read(endpoint.ca_file),
                               .pem_private_key = read(endpoint.key_file),
                               .pem_cert_chain = read(endpoint.cert_file)});
}

}  // namespace

Endpoint Endpoint::FromEnvironment() {
  const std::string plaintext = Lower(Environment("WARPTUNE_PLAINTEXT"));
  const bool on = plaintext == "1" || plaintext == "true";
  if (!on && !plaintext.empty() && plaintext != "0" && plaintext != "false") {
    throw InvalidInput("WARPTUNE_PLAINTEXT: expected true or false, got '{}'", plaintext);
  }
  return {.address = Environment("WARPTUNE_ADDRESS"),
          .ca_file = Environment("WARPTUNE_CA_FILE"),
          .cert_file = Environment("WARPTUNE_CERT_FILE"),
          .key_file = Environment("WARPTUNE_KEY_FILE"),
          .token_file = Environment("WARPTUNE_TOKEN_FILE"),
          .token = Environment("WARPTUNE_TOKEN"),
          .plaintext = on};
}

std::shared_ptr<grpc::Channel> OpenChannel(const Endpoint& endpoint) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1600);
  // No call has a retry policy, and the machinery for one costs time on each.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);

  std::string target = endpoint.address;
  std::vector<std::unique_ptr<hooks::ClientInterceptorFactoryInterface>> interceptors;
  if (target.starts_with('/')) {
    target = UnixAddress(target);
  } else if (!endpoint.is_unix()) {
    HostOf(target);
    target = "dns:///" + target;
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 20'000);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    if (!endpoint.token_file.empty()) {
      interceptors.push_back(std::make_unique<TokenSender>(ReadToken(endpoint.token_file)));
    } else if (!endpoint.token.empty()) {
      interceptors.push_back(
          std::make_unique<TokenSender>(CheckedToken(endpoint.token, "WARPTUNE_TOKEN")));
    }
  }
  return hooks::CreateCustomChannelWithInterceptors(target, CredentialsFor(endpoint), arguments,
                                                    std::move(interceptors));
}

std::string HostOf(const std::string& address) {
  // It may hold a password, so it is not repeated.
  if (address.find_first_of("@=") != std::string::npos) {
    throw InvalidInput("an address is HOST:PORT, and holds no user, password or token");
  }
  const size_t colon = address.rfind(':');
  const std::string host = address.substr(0, colon);
  const int64_t port =
      colon == std::string::npos ? -1 : ParseInteger(address.substr(colon + 1)).value_or(-1);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (port < 0 || port > 65535 || host.empty() ||
      host.find_first_of(bracketed ? "/ " : "/ :[]") != std::string::npos) {
    throw InvalidInput("expected HOST:PORT, such as hub.example:7433 or [::1]:7433, got '{}'",
                       address);
  }
  return host;
}

int PortOf(const std::string& address) {
  return static_cast<int>(*ParseInteger(address.substr(HostOf(address).size() + 1)));
}

std::string ReadPem(const fs::path& path) {
  std::string text = ReadCredential(path);
  const size_t start = text.find("-----BEGIN ");
  if (start == std::string::npos) throw InvalidInput("{} is not a PEM file", path.native());
  return text.substr(start);
}

bool IsToken(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

std::string ReadToken(const fs::path& path) {
  return CheckedToken(ReadCredential(path), path.native());
}

}  // namespace warptune
