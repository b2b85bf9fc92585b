#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/home.h"
#include "client/source.h"
#include "client/transport/wire.h"

namespace warptune::client {

// A connection that mends itself. A call may take as long as it needs, but throws Unavailable if
// the daemon shows no sign of life for the deadline.
class Daemon final : public Source {
 public:
  struct Settings {
    Endpoint endpoint;
    std::optional<Home> on_demand;  // where to start one, if none answers
    fs::path program;
    std::vector<std::string> environment;
    double deadline_s;
    std::function<bool()> interrupted;  // may be empty
  };

  explicit Daemon(Settings settings) : settings_(std::move(settings)) {}

  const Settings& settings() const { return settings_; }

  std::string name() const override { return "the daemon at " + settings_.endpoint.address; }
  std::vector<v1::Device> Devices() override;
  v1::Signature Describe(const v1::Query& query) override;
  v1::LookupResponse Lookup(const v1::LookupRequest& request) override;
  std::string Binary(const std::string& build_key) override;

  v1::LookupBatchResponse LookupBatch(const v1::LookupBatchRequest& request);

  // Gives the job as it ended.
  v1::Job Tune(const v1::TuneRequest& request);

  // Ends only by throwing, or when the daemon stops.
  void Watch(const std::function<void(const v1::WatchEvent&)>& watcher);

 private:
  using Receiver = std::function<void(const std::string&)>;

  template <class Response>
  Response Ask(const char* method, const google::protobuf::MessageLite& request);
  void Call(const char* method, const std::string& request, const Receiver& receiver);
  void CallOn(Wire& wire, const std::string& path, const std::string& request,
              const Receiver& receiver);
  void ThrowIfInterrupted() const;

  std::shared_ptr<Wire> Connect();
  void Disconnect();

  const Settings settings_;

  // ForkLock::kClient guards these.
  std::shared_ptr<Wire> wire_;
  uint32_t wire_generation_ = 0;
};

}  // namespace warptune::client
