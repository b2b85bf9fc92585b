#include "server/daemon/acceptor.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

namespace warptune {
namespace {

// 0 unless the descriptor is an open socket.
ino_t SocketInode(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

}  // namespace

Acceptor::Acceptor(ListeningSockets listening, Limit limit, Handler handler)
    : listening_(std::move(listening)),
      limit_(std::move(limit)),
      handler_(std::move(handler)),
      wake_(eventfd(0, EFD_CLOEXEC)) {
  if (!wake_) throw SystemError("create", "an eventfd");
  thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

void Acceptor::Run(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [&] { eventfd_write(wake_.get(), 1); });
  std::vector<pollfd> events = {{wake_.get(), POLLIN}};
  for (const UniqueFd& socket : listening_.sockets) events.push_back({socket.get(), POLLIN});
  for (;;) {
    poll(events.data(), events.size(), -1);
    if (stop.stop_requested()) return;
    for (const pollfd& event : events) {
      if (event.revents != 0) Accept(event.fd);
    }
  }
}

void Acceptor::Accept(int listener) {
  UniqueFd connection(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!connection) {
    // The caller stays in the queue, so poll() would return at once.
    if (errno == EMFILE || errno == ENFILE) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    return;
  }
  if (const std::string reason = Objection(connection.get()); !reason.empty()) {
    if (limit_.on_refusal) limit_.on_refusal(reason);
    return;
  }
  connections_[connection.get()] = SocketInode(connection.get());
  handler_(listener, std::move(connection));
}

std::string Acceptor::Objection(int connection) {
  // A new descriptor is the lowest that was free, so all below it are in use.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  if (limit_.spares_descriptors && static_cast<rlim_t>(connection) >= files.rlim_cur / 4 * 3) {
    return fmt::format("the daemon is near its limit of {} open files", files.rlim_cur);
  }
  if (connections_.size() < limit_.connections) return "";
  std::erase_if(connections_,
                [](const auto& entry) { return SocketInode(entry.first) != entry.second; });
  if (connections_.size() < limit_.connections) return "";
  return fmt::format("the daemon has reached its limit of {} connections", limit_.connections);
}

}  // namespace warptune
