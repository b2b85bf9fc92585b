#include "server/daemon/http_server.h"

// Boost 1.74's Asio uses std::exchange without this.
#include <utility>
// clang-format off
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http.hpp>
// clang-format on

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <charconv>
#include <sstream>

#include "base/text.h"

namespace warptune {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

constexpr size_t kMostHttpConnections = 64;
constexpr size_t kMostHeadBytes = 16 << 10;
constexpr std::chrono::seconds kHeadLimit(5), kResponseLimit(60), kHangUpLimit(1);

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  for (const char *next = text.data(), *end = next + text.size(); next < end; ++next) {
    auto byte = static_cast<unsigned char>(*next);
    if (unsigned char escaped = 0;
        byte == '%' && end - next > 2 &&
        std::from_chars(next + 1, next + 3, escaped, 16).ptr == next + 3) {
      byte = escaped;
      next += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

HttpRequest RequestOf(const http::request_header<>& head) {
  const std::string target(head.target());
  const size_t path_end = std::min(target.find('?'), target.size());
  HttpRequest request{PercentDecoded(target.substr(0, path_end)),
                      std::string(head[http::field::host]),
                      std::string(head[http::field::authorization])};
  for (std::string& pair : Split(target.substr(std::min(path_end + 1, target.size())), "&")) {
    std::ranges::replace(pair, '+', ' ');
    const size_t equals = pair.find('=');
    request.parameters.emplace(
        PercentDecoded(pair.substr(0, equals)),
        equals == std::string::npos ? "" : PercentDecoded(pair.substr(equals + 1)));
  }
  return request;
}

std::string Gzipped(const std::string& text) {
  std::string packed;
  google::protobuf::io::StringOutputStream bytes(&packed);
  google::protobuf::io::GzipOutputStream gzip(&bytes);
  google::protobuf::io::CodedOutputStream(&gzip).WriteString(text);
  std::ignore = gzip.Close();
  return packed;
}

std::string Serialised(const HttpResponse& response, bool with_body = true) {
  http::response<http::empty_body> head;
  head.result(response.status);
  head.keep_alive(false);
  head.content_length(response.body.size());
  head.set(http::field::content_type, response.type);
  for (const auto& [name, value] : response.headers) head.set(name, value);
  std::ostringstream text;
  text << head.base();
  if (with_body) text << response.body;
  return std::move(text).str();
}

// One caller's socket, for one request.
class HttpConnection {
 public:
  HttpConnection(UniqueFd socket, const HttpServer::Handler& handler, std::stop_token stop)
      : socket_(io_, socket.get()), handler_(handler), stop_(std::move(stop)) {
    socket.Release();
  }

  // Throws if the caller is too slow or hangs up, and after a stop. The certificate is read now, so
  // a renewed one needs no restart.
  void Serve(const TlsConfig& tls) {
    const std::stop_callback on_stop(stop_, [&] { io_.stop(); });
    Allow(kHeadLimit);
    if (tls.cert_file.empty()) {
      Exchange(socket_, /*may_compress=*/false);  // That pays only off this host.
    } else {
      asio::ssl::context context(asio::ssl::context::tls_server);
      context.set_options(asio::ssl::context::no_tlsv1 | asio::ssl::context::no_tlsv1_1);
      context.use_certificate_chain_file(tls.cert_file);
      context.use_private_key_file(tls.key_file, asio::ssl::context::pem);
      asio::ssl::stream<asio::posix::stream_descriptor&> stream(socket_, context);
      if (Await([&](auto done) { stream.async_handshake(asio::ssl::stream_base::server, done); }))
        return;
      Exchange(stream, /*may_compress=*/true);
      Await([&](auto done) { stream.async_shutdown(done); });
    }
    // To close with bytes unread would reset the connection, and could take the response with it.
    shutdown(socket_.native_handle(), SHUT_WR);
    std::array<char, 4096> unwanted;
    while (!Await([&](auto done) { socket_.async_read_some(asio::buffer(unwanted), done); })) {
    }
  }

 private:
  template <class Stream>
  void Exchange(Stream& stream, bool may_compress) {
    std::string head;
    const error_code error = Await([&](auto done) {
      asio::async_read_until(stream, asio::dynamic_buffer(head, kMostHeadBytes), "\r\n\r\n", done);
    });
    if (error && error != asio::error::not_found) throw Cancelled();
    const std::string response = error ? Serialised({431}) : Respond(head, may_compress);
    Allow(kResponseLimit);
    Await([&](auto done) { asio::async_write(stream, asio::buffer(response), done); });
    Allow(kHangUpLimit);
  }

  std::string Respond(const std::string& head, bool may_compress) const {
    http::request_parser<http::empty_body> parser;
    parser.header_limit(kMostHeadBytes);
    parser.body_limit(UINT64_MAX);  // A body is never read, whatever size it claims.
    error_code error;
    parser.put(asio::buffer(head), error);
    if (error) return Serialised({400});

    const http::request_header<>& request = parser.get();
    HttpResponse response = Answer(request);
    if (may_compress && request[http::field::accept_encoding].find("gzip") != std::string::npos) {
      response.body = Gzipped(response.body);
      response.headers["Content-Encoding"] = "gzip";
    }
    return Serialised(response, request.method() != http::verb::head);
  }

  HttpResponse Answer(const http::request_header<>& request) const try {
    if (request.method() != http::verb::get && request.method() != http::verb::head) {
      return {.status = 405, .body = "this is read-only\n", .headers = {{"Allow", "GET, HEAD"}}};
    }
    return handler_(RequestOf(request));
  } catch (const std::exception& error) {
    return {500, Printable(error.what()) + "\n"};
  }

  // For all operations from now on together, however slowly their bytes come.
  void Allow(std::chrono::seconds limit) { deadline_ = std::chrono::steady_clock::now() + limit; }

  // Runs the operation that `start` begins. Throws at the deadline, and after a stop.
  template <class Start>
  error_code Await(const Start& start) {
    std::optional<error_code> result;
    start([&](const error_code& error, size_t /*bytes*/ = 0) { result = error; });
    io_.restart();
    if (!stop_.stop_requested()) io_.run_until(deadline_);
    if (!result) throw Cancelled();
    return *result;
  }

  asio::io_context io_;
  asio::posix::stream_descriptor socket_;
  const HttpServer::Handler& handler_;
  std::stop_token stop_;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace

HttpServer::HttpServer(std::string_view what, const std::string& address, TlsConfig tls,
                       Handler handler)
    : tls_(std::move(tls)), handler_(std::move(handler)) {
  const std::string host = HostOf(address);
  ListeningSockets listening = ListeningSockets::OnTcp(host, PortOf(address));
  if (listening.sockets.empty()) {
    throw Failed("cannot serve {} on {}: is it this host's address, and free?", what, address);
  }
  url_ =
      fmt::format("{}://{}:{}/", tls_.cert_file.empty() ? "http" : "https", host, listening.port);
  acceptor_.emplace(std::move(listening), Acceptor::Limit{kMostHttpConnections},
                    [this](int /*listener*/, UniqueFd socket) { Admit(std::move(socket)); });
}

HttpServer::~HttpServer() { stopping_.request_stop(); }

void HttpServer::Admit(UniqueFd socket) try {
  std::erase_if(connections_, [](const std::future<void>& connection) {
    return connection.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  const auto serve = [this](UniqueFd own) {
    HttpConnection(std::move(own), handler_, stopping_.get_token()).Serve(tls_);
  };
  connections_.push_back(std::async(std::launch::async, serve, std::move(socket)));
} catch (const std::system_error&) {
  return;  // There is no thread to be had, so the connection is closed.
}

}  // namespace warptune
