#include "server/daemon/report_site.h"

#include <arpa/inet.h>
#include <openssl/evp.h>

#include <algorithm>

#include "base/text.h"
#include "server/pages/document.h"
#include "server/pages/report.h"
#include "server/pages/surveyor.h"
#include "server/service.h"

namespace warptune {
namespace {

// By its spelling alone. What a name resolves to is for whoever owns that name to say.
bool IsLoopback(const std::string& host) {
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  if (host.starts_with('[') && host.ends_with(']')) {
    const std::string bare = host.substr(1, host.size() - 2);
    return inet_pton(AF_INET6, bare.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
  }
  return Lower(host) == "localhost";
}

std::string WithoutPort(const std::string& host) {
  const size_t last = host.find_last_not_of("0123456789");
  return last != std::string::npos && host[last] == ':' ? host.substr(0, last) : host;
}

bool HasTokens(const AccessConfig& access) {
  return std::ranges::any_of(access.token_files,
                             [](const auto& entry) { return !entry.second.empty(); });
}

// A browser asks its user for a name and a password, and the token is the password.
std::string AsBearer(const std::string& authorization) {
  constexpr std::string_view kScheme = "basic ";
  if (!Lower(authorization).starts_with(kScheme)) return authorization;
  const std::string_view base64 = Trim(std::string_view(authorization).substr(kScheme.size()));
  std::string decoded(base64.size(), '\0');
  EVP_DecodeBlock(reinterpret_cast<unsigned char*>(decoded.data()),
                  reinterpret_cast<const unsigned char*>(base64.data()),
                  static_cast<int>(base64.size()));
  decoded.erase(decoded.find_last_not_of('\0') + 1);
  return "Bearer " + decoded.substr(decoded.find(':') + 1);
}

class Site {
 public:
  Site(const DaemonParts& parts, const Home& home, Store& store)
      : parts_(parts),
        surveyor_(home, ParseMissPolicy(parts.config.misses)),
        report_({parts.service, &parts.service, store, pages::InstalledTemplates(parts.catalog),
                 pages::CeilingStore(home),
                 [this](const v1::Device& device) { return surveyor_.Request(device); },
                 std::bind_front(&Models::Latest, &parts.service.models())}) {}

  HttpResponse Answer(const HttpRequest& request) {
    std::optional<HttpResponse> response = Refusal(request);
    if (!response) response = Content(request);
    response->headers.insert(
        {{"Content-Security-Policy", page_.policy + "; frame-ancestors 'none'"},
         {"Cache-Control", "no-store"},
         {"Cross-Origin-Resource-Policy", "same-origin"},
         {"Referrer-Policy", "no-referrer"},
         {"X-Content-Type-Options", "nosniff"}});
    return *std::move(response);
  }

 private:
  std::optional<HttpResponse> Refusal(const HttpRequest& request) const {
    // A foreign page can point its own name at 127.0.0.1, but its requests still carry that name.
    if (on_loopback_ && !IsLoopback(WithoutPort(request.host))) {
      return HttpResponse{403, "on loopback, ask for this page as localhost or 127.0.0.1\n"};
    }
    if (on_loopback_ && !HasTokens(parts_.config.access)) return std::nullopt;
    try {
      parts_.keyring.Identify({AsBearer(request.authorization)});
      return std::nullopt;
    } catch (const Error& error) {
      // A browser's first request has none, as a matter of course.
      if (!request.authorization.empty()) {
        parts_.log.WarnSparingly("a page was refused", {{"error", error.what()}});
      }
      return HttpResponse{
          .status = 401,
          .body = "this page needs a token: give it as the password, with any name\n",
          .headers = {{"WWW-Authenticate", R"(Basic realm="warptune: the password is a token")"}}};
    }
  }

  HttpResponse Content(const HttpRequest& request) try {
    constexpr std::string_view kProblem = "/data/problem/";
    const Activity::Call call(parts_.activity);
    const auto json = [](std::string text) {
      return HttpResponse{200, std::move(text), "application/json"};
    };
    if (request.path == "/") return {200, page_.html, "text/html; charset=utf-8"};
    if (request.path == "/data/status") return json(report_.Status());
    if (request.path == "/data/problems") {
      const auto filter = request.parameters.find("filter");
      const pages::Choice choice{.filter =
                                     filter == request.parameters.end() ? "" : filter->second};
      return json(pages::Report::Problems(choice, report_.List(choice)));
    }
    if (request.path.starts_with(kProblem)) {
      return json(report_.Problem(request.path.substr(kProblem.size())));
    }
    throw NotFound("there is no such page");
  } catch (const Error& error) {
    return {error.code() == Error::Code::kNotFound ? 404 : 500, Printable(error.what()) + "\n"};
  }

  const DaemonParts parts_;
  const bool on_loopback_ = !IsPageOnNetwork(parts_.config);
  const pages::Document page_ = pages::MakeDocument();
  pages::Surveyor surveyor_;
  pages::Report report_;
};

}  // namespace

bool IsPageOnNetwork(const DaemonConfig& config) {
  return !config.http.empty() && !IsLoopback(HostOf(config.http));
}

void RequireGuardedHttp(const DaemonConfig& config) {
  if (config.tls.cert_file.empty() != config.tls.key_file.empty()) {
    throw InvalidInput("--tls-cert and --tls-key go together");
  }
  if (!IsPageOnNetwork(config)) return;
  if (config.tls.cert_file.empty() && !config.allow_plaintext) {
    throw InvalidInput(
        "--http off loopback needs --tls-cert and --tls-key; or else --allow-plaintext, which lets "
        "the network read tokens");
  }
  if (!HasTokens(config.access) && config.access.anonymous == Role::kNone) {
    throw InvalidInput(
        "--http off loopback needs tokens (--access-read-tokens FILE); or else --access-anonymous "
        "read, which shows the page to anyone");
  }
}

HttpServer::Handler ReportSite(const DaemonParts& parts, const Home& home, Store& store) {
  return [site = std::make_shared<Site>(parts, home, store)](const HttpRequest& request) {
    return site->Answer(request);
  };
}

}  // namespace warptune
