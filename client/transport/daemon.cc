#include "client/transport/daemon.h"

#include <thread>

#include "base/clock.h"
#include "client/transport/on_demand.h"
#include "runtime/fork.h"

namespace warptune::client {
namespace {

// The daemon is there and says nothing, so connecting again would only double the wait.
struct Silence : std::exception {};

template <class Message>
Message ParseReply(const std::string& bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) throw Failed("the daemon's answer is malformed");
  return message;
}

}  // namespace

std::vector<v1::Device> Daemon::Devices() {
  const auto response = Ask<v1::ListDevicesResponse>("ListDevices", v1::ListDevicesRequest());
  return {response.devices().begin(), response.devices().end()};
}

v1::Signature Daemon::Describe(const v1::Query& query) {
  v1::DescribeRequest request;
  *request.mutable_query() = query;
  return Ask<v1::DescribeResponse>("Describe", request).signature();
}

v1::LookupResponse Daemon::Lookup(const v1::LookupRequest& request) {
  return Ask<v1::LookupResponse>("Lookup", request);
}

std::string Daemon::Binary(const std::string& build_key) {
  v1::GetBinaryRequest request;
  request.set_build_key(build_key);
  return Ask<v1::GetBinaryResponse>("GetBinary", request).binary();
}

v1::LookupBatchResponse Daemon::LookupBatch(const v1::LookupBatchRequest& request) {
  return Ask<v1::LookupBatchResponse>("LookupBatch", request);
}

v1::Job Daemon::Tune(const v1::TuneRequest& request) { return Ask<v1::Job>("Tune", request); }

void Daemon::Watch(const std::function<void(const v1::WatchEvent&)>& watcher) {
  Call("Watch", "", [&](const std::string& bytes) { watcher(ParseReply<v1::WatchEvent>(bytes)); });
}

template <class Response>
Response Daemon::Ask(const char* method, const google::protobuf::MessageLite& request) {
  std::string last;
  Call(method, request.SerializeAsString(), [&](const std::string& bytes) { last = bytes; });
  return ParseReply<Response>(last);
}

void Daemon::Call(const char* method, const std::string& request, const Receiver& receiver) {
  const std::string path = fmt::format("/warptune.v1.Warptune/{}", method);
  // A channel that has failed backs off, so each try is on a new one. A daemon that is on its way
  // out may still accept the second.
  const int tries = settings_.on_demand ? 4 : 2;
  for (int tried = 1;; ++tried) {
    try {
      CallOn(*Connect(), path, request, receiver);
      return;
    } catch (const Silence&) {
      Disconnect();
      throw Unavailable("{} has not answered for {} s", name(), settings_.deadline_s);
    } catch (const warptune::Error& error) {
      if (error.code() != warptune::Error::Code::kUnavailable) throw;
      Disconnect();
      if (tried == tries) throw Unavailable("{}: {}", name(), error.what());
    }
    if (settings_.on_demand) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100 * (tried - 1)));
      StartDaemon(*settings_.on_demand, settings_.program, settings_.environment,
                  [&] { ThrowIfInterrupted(); });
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
      // It may be compiling or tuning, and then it still answers others.
      wire.Call("/grpc.health.v1.Health/Check", "", [&](const std::string* health) {
        ThrowIfInterrupted();
        if (health == nullptr && silent.elapsed_s() > settings_.deadline_s) throw Silence();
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

std::shared_ptr<Wire> Daemon::Connect() {
  if (const auto lock = Hold(ForkLock::kClient); wire_ && wire_generation_ == ForkGeneration()) {
    return wire_;
  }
  std::shared_ptr<Wire> wire = OpenGrpcWire(settings_.endpoint);
  if (!wire) wire = OpenRelayWire(settings_.program, settings_.endpoint.address);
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
