#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "client/transport/on_demand.h"
#include "client/transport/wire.h"
#include "proto/api.h"
#include "warptune/client.h"

namespace warptune::client {

// The service over gRPC, for the libraries and the command line alike. It connects at the first
// call, and again after a failure or a fork.
//
// A call may take as long as it needs, but throws Unavailable if the daemon shows no sign of life
// for the deadline. A call that loses its connection is sent again only if it is one of
// kRepeatableMethods and no part of its answer has come.
class Daemon final : public Api {
 public:
  struct Settings {
    Endpoint endpoint;
    std::optional<LocalDaemon> local;  // instead of the endpoint's address
    bool starts_local = false;         // if it does not answer
    fs::path program;
    double deadline_s = ClientOptions().deadline_s;
    std::function<bool()> interrupted;  // may be empty
  };

  explicit Daemon(Settings settings) : settings_(std::move(settings)) {}

  const Settings& settings() const { return settings_; }

  std::string name() const override { return "the daemon at " + CurrentEndpoint().address; }

#define X(name) v1::name##Response name(const v1::name##Request& request) override;
  WARPTUNE_UNARY_METHODS(X)
#undef X
  void Tune(const v1::TuneRequest& request, const JobObserver& observer) override;
  void Watch(const v1::WatchRequest& request, const Watcher& watcher) override;

  // A unary method of another of the daemon's services, such as "Control/Stop". It is sent once.
  void CallOther(std::string_view method, const google::protobuf::MessageLite& request,
                 google::protobuf::MessageLite& response);

 private:
  using Receiver = std::function<void(const std::string&)>;

  void Call(std::string_view method, const google::protobuf::MessageLite& request,
            const Receiver& receiver);
  void CallOn(Wire& wire, const std::string& path, const std::string& request,
              const Receiver& receiver);
  void ThrowIfInterrupted() const;

  Endpoint CurrentEndpoint() const;
  std::shared_ptr<Wire> CurrentWire() const;  // null if this process has none
  std::shared_ptr<Wire> Connect();
  void Disconnect();

  const Settings settings_;

  // ForkLock::kClient guards these.
  std::shared_ptr<Wire> wire_;
  uint32_t wire_generation_ = 0;
};

}  // namespace warptune::client
