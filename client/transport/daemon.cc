#include "client/transport/daemon.h"

#include <algorithm>
#include <thread>

#include "base/clock.h"
#include "runtime/fork.h"

namespace warptune::client {
namespace {

// The daemon is there and says nothing, so connecting again would only double the wait.
struct Silence : std::exception {};

// The watcher has had enough.
struct HangUp : std::exception {};

template <class Message>
Message ParseReply(const std::string& bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) throw Failed("the daemon's answer is malformed");
  return message;
}

}  // namespace

#define X(name)                                                                                \
  v1::name##Response Daemon::name(const v1::name##Request& request) {                          \
    v1::name##Response response;                                                               \
    Call(#name, request,                                                                       \
         [&](const std::string& bytes) { response = ParseReply<v1::name##Response>(bytes); }); \
    return response;                                                                           \
  }
WARPTUNE_UNARY_METHODS(X)
#undef X

void Daemon::Tune(const v1::TuneRequest& request, const JobObserver& observer) {
  Call("Tune", request, [&](const std::string& bytes) {
    const auto job = ParseReply<v1::Job>(bytes);
    const bool wanted = observer(job);
    if (job.state() == v1::Job::DONE || job.state() == v1::Job::FAILED) return;
    if (!wanted || job.state() == v1::Job::CANCELLED) throw Cancelled();
  });
}

void Daemon::Watch(const v1::WatchRequest& request, const Watcher& watcher) try {
  Call("Watch", request, [&](const std::string& bytes) {
    if (!watcher(ParseReply<v1::WatchEvent>(bytes))) throw HangUp();
  });
} catch (const HangUp&) {
  return;
}

void Daemon::CallOther(std::string_view method, const google::protobuf::MessageLite& request,
                       google::protobuf::MessageLite& response) {
  Call(method, request, [&](const std::string& bytes) {
    if (!response.ParseFromString(bytes)) throw Failed("the daemon's answer is malformed");
  });
}

void Daemon::Call(std::string_view method, const google::protobuf::MessageLite& request,
                  const Receiver& receiver) {
  const char* service = method.find('/') == std::string_view::npos ? "Warptune/" : "";
  const std::string path = fmt::format("/warptune.v1.{}{}", service, method);
  bool repeatable = std::ranges::count(kRepeatableMethods, method) > 0;
  const Receiver receive = [&](const std::string& bytes) {
    repeatable = false;
    receiver(bytes);
  };
  // A channel that has failed backs off, so each try is on a new one. A daemon that is on its way
  // out may still accept the second.
  const int tries = settings_.starts_local ? 4 : 2;
  for (int tried = 1;; ++tried) {
    const std::shared_ptr<Wire> reused = CurrentWire();
    try {
      CallOn(reused ? *reused : *Connect(), path, request.SerializeAsString(), receive);
      return;
    } catch (const Silence&) {
      Disconnect();
      throw Unavailable("{} has not answered for {} s", name(), settings_.deadline_s);
    } catch (const warptune::Error& error) {
      using enum warptune::Error::Code;
      if (error.code() != kUnavailable && error.code() != kUnauthenticated) throw;
      Disconnect();
      const bool again = repeatable && tried < tries;
      if (error.code() == kUnauthenticated) {
        // A new channel reads the token's file again, and it may have been renewed.
        if (again && reused) continue;
        throw;
      }
      if (!again) throw Unavailable("{}: {}", name(), error.what());
    }
    if (settings_.starts_local) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100 * (tried - 1)));
      settings_.local->Start([&] { ThrowIfInterrupted(); });
    }
  }
}

void Daemon::CallOn(Wire& wire, const std::string& path, const std::string& request,
                    const Receiver& receiver) {
  Stopwatch silent;
  wire.Call(path, request, [&](const std::string* message) {
    ThrowIfInterrupted();
    if (message != nullptr) {
      receiver(*message);
    } else if (silent.elapsed_s() > settings_.deadline_s / 4) {
      // It may be compiling or tuning, and then it still answers others. The check has a clock of
      // its own, since it may be this process that was suspended.
      const Stopwatch checking;
      wire.Call("/grpc.health.v1.Health/Check", "", [&](const std::string* health) {
        ThrowIfInterrupted();
        if (health == nullptr && checking.elapsed_s() > settings_.deadline_s * 3 / 4) {
          throw Silence();
        }
      });
    } else {
      return;
    }
    silent = {};
  });
}

void Daemon::ThrowIfInterrupted() const {
  if (settings_.interrupted && settings_.interrupted()) throw Cancelled();
}

Endpoint Daemon::CurrentEndpoint() const {
  Endpoint endpoint = settings_.endpoint;
  if (settings_.local) endpoint.address = settings_.local->Socket();
  return endpoint;
}

std::shared_ptr<Wire> Daemon::CurrentWire() const {
  const auto lock = Hold(ForkLock::kClient);
  return wire_generation_ == ForkGeneration() ? wire_ : nullptr;
}

std::shared_ptr<Wire> Daemon::Connect() {
  const Endpoint endpoint = CurrentEndpoint();
  std::shared_ptr<Wire> wire = OpenGrpcWire(endpoint);
  if (!wire) wire = OpenRelayWire(settings_.program, endpoint.address);
  std::shared_ptr<Wire> old;
  const auto lock = Hold(ForkLock::kClient);
  old = std::exchange(wire_, wire);
  wire_generation_ = ForkGeneration();
  return wire;
}

void Daemon::Disconnect() {
  std::shared_ptr<Wire> old;
  const auto lock = Hold(ForkLock::kClient);
  old.swap(wire_);
}

}  // namespace warptune::client
