#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <thread>

#include "server/daemon/listening_sockets.h"

namespace warptune {

// Accepts connections until it is destroyed, and closes at once those that are past its limit.
class Acceptor {
 public:
  struct Limit {
    size_t connections;

    // Also refuse a connection once the process has opened three quarters of the files that it may.
    bool spares_descriptors = true;

    std::function<void(const std::string& reason)> on_refusal;  // may be empty
  };

  // Gets each connection, which does not block, on the acceptor's thread. The connection counts
  // until its descriptor is closed, by whomever. It must be quick, and must not throw.
  using Handler = std::function<void(int listener, UniqueFd connection)>;

  Acceptor(ListeningSockets listening, Limit limit, Handler handler);

 private:
  void Run(const std::stop_token& stop);
  void Accept(int listener);

  // Why a new connection with this descriptor cannot be kept; empty if it can.
  std::string Objection(int connection);

  const ListeningSockets listening_;
  const Limit limit_;
  const Handler handler_;
  const UniqueFd wake_;

  // gRPC does not say when it closes a connection. But then the descriptor leads to another inode,
  // or to none.
  std::map<int, ino_t> connections_;

  std::jthread thread_;
};

}  // namespace warptune
