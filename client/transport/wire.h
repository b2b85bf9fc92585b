#pragma once

#include <functional>
#include <memory>
#include <string>

#include "proto/endpoint.h"

namespace warptune::client {

// Carries the bytes of gRPC calls. Thread-safe.
class Wire {
 public:
  // Gets each message of the answer, and null after each tenth of a second without one. It ends the
  // call by throwing.
  using Listener = std::function<void(const std::string* message)>;

  virtual ~Wire() = default;

  // Sends one message to a method such as "/package.Service/Method". Throws unless the status is
  // OK.
  virtual void Call(const std::string& method, const std::string& request,
                    const Listener& listener) = 0;
};

inline constexpr int kListenerPeriodMs = 100;

// Null in a forked child of a process that has used gRPC, which does not survive that. Destroying
// an inherited wire leaves its channel untouched.
std::unique_ptr<Wire> OpenGrpcWire(const Endpoint& endpoint);

// Has its calls made by a child process, `program relay`, which lasts as long as the wire. The rest
// of the endpoint is taken from the environment. Destroying an inherited wire leaves it running.
std::unique_ptr<Wire> OpenRelayWire(const fs::path& program, const std::string& address);

// What that child does, until its parent has gone.
[[noreturn]] void ServeAsRelay();

}  // namespace warptune::client
