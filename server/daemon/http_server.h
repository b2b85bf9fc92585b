#pragma once

#include <functional>
#include <future>
#include <list>
#include <map>
#include <optional>
#include <string>

#include "server/daemon/acceptor.h"
#include "server/daemon/config.h"

namespace warptune {

struct HttpRequest {
  std::string path, host, authorization;
  std::multimap<std::string, std::string> parameters;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  std::map<std::string, std::string> headers;
};

// Answers GET and HEAD until it is destroyed, one request for each connection, and reads no body.
// docs/access.md has its limits.
class HttpServer {
 public:
  // It is called from other threads. What it throws is answered with status 500.
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  // With TLS if there is a certificate. `what` it serves is for the message if it throws Failed.
  HttpServer(std::string_view what, const std::string& address, TlsConfig tls, Handler handler);
  ~HttpServer();

  // With the real port, and a slash at the end.
  const std::string& url() const { return url_; }

 private:
  void Admit(UniqueFd socket);

  const TlsConfig tls_;
  const Handler handler_;
  std::string url_;
  std::stop_source stopping_;
  std::list<std::future<void>> connections_;  // Each waits for its thread when it is destroyed.
  std::optional<Acceptor> acceptor_;
};

}  // namespace warptune
