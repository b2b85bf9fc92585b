#include "server/daemon/listening_sockets.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <memory>
#include <set>

#include "base/text.h"

namespace warptune {
namespace {

constexpr int kStreamSocket = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;

void SetSocketOption(const UniqueFd& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

// In network order.
in_port_t& PortIn(sockaddr* address) {
  if (address->sa_family == AF_INET) return reinterpret_cast<sockaddr_in*>(address)->sin_port;
  return reinterpret_cast<sockaddr_in6*>(address)->sin6_port;
}

}  // namespace

ListeningSockets ListeningSockets::OnTcp(const std::string& host, int port) {
  const std::string bare = Join(Split(host, "[]"));
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(host.empty() ? nullptr : bare.c_str(), "0", &hints, &first) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);

  ListeningSockets result{.port = port};
  std::set<std::string> seen;  // A name can be listed twice with one address.
  for (addrinfo* each = first; each != nullptr; each = each->ai_next) {
    if (!seen.emplace(reinterpret_cast<char*>(each->ai_addr), each->ai_addrlen).second) continue;
    UniqueFd socket(::socket(each->ai_family, kStreamSocket, 0));
    SetSocketOption(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    SetSocketOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    // [::] takes IPv4 too, unless that has a socket of its own.
    SetSocketOption(socket, IPPROTO_IPV6, IPV6_V6ONLY, first->ai_next != nullptr ? 1 : 0);
    PortIn(each->ai_addr) = htons(result.port);
    if (bind(socket.get(), each->ai_addr, each->ai_addrlen) != 0 ||
        listen(socket.get(), SOMAXCONN) != 0) {
      if (errno == EADDRINUSE) return {};
      continue;  // Such as an IPv6 address, where that is turned off.
    }
    getsockname(socket.get(), each->ai_addr, &each->ai_addrlen);
    result.port = ntohs(PortIn(each->ai_addr));
    result.sockets.push_back(std::move(socket));
  }
  return result;
}

ListeningSockets ListeningSockets::OnPath(const fs::path& path, fs::perms mode) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof address.sun_path) {
    throw Failed("cannot listen on {}: that is too long a path for a socket", path.native());
  }
  path.native().copy(address.sun_path, sizeof address.sun_path);
  if (std::error_code ignored; fs::is_socket(path, ignored)) {
    fs::remove(path, ignored);
  } else if (fs::exists(path, ignored)) {
    throw Failed("cannot listen on {}: something else has that name", path.native());
  }
  // Whoever can connect may be able to run code as this user, and nobody can before listen().
  ListeningSockets result;
  const int socket = result.sockets.emplace_back(::socket(AF_UNIX, kStreamSocket, 0)).get();
  if (bind(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      chmod(path.c_str(), static_cast<mode_t>(mode)) != 0 || listen(socket, SOMAXCONN) != 0) {
    throw SystemError("listen on", path.native());
  }
  return result;
}

}  // namespace warptune
