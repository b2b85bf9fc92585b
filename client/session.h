#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "client/cache/call_cache.h"
#include "client/cache/follower.h"
#include "client/transport/ask_and_tell.h"
#include "proto/api.h"

namespace warptune::client {

struct Kernel::State {
  uint64_t id;  // unique in the process
  Client::State& client;
  Problem problem;  // what the caller chose of it
  bool wait;
  v1::Signature signature;  // for no device in particular
  std::vector<Parameter> parameters = {};
  std::vector<uint8_t> structural = {};  // one for each of those
};

// All that a client does off the hot path. Thread-safe.
struct Client::State : std::enable_shared_from_this<Client::State> {
 public:
  explicit State(ClientOptions options);

  const Kernel::State& Open(const std::string& template_name, const KernelOptions& options);

  // Finds the layout in which the kernel takes these arguments.
  Binding Understand(const Kernel::State& kernel, Arguments arguments);

  // For a call that the thread's own cache lacks.
  CallPointer Prepare(const Kernel::State& kernel, Arguments arguments, bool allow_provisional);

  // Whether a thread of this process fetches better kernels. Prepare starts one.
  bool follows() const { return follower_ && follower_->runs_here(); }

  Choice Lookup(const Problem& problem);
  bool NeedsTuning(const Problem& problem, const TuneOptions& options);
  Tuned Tune(const Problem& problem, const TuneOptions& options);

  // The same for requests that are whole but for their device, and may hold a function or a
  // capture. If a template's capture brings no answers and the daemon cannot use it, the problem is
  // tuned without it, and the result's last note says why.
  v1::LookupResponse Lookup(v1::LookupRequest request, std::optional<Device> device);
  v1::Job Tune(
      v1::TuneRequest request, std::optional<Device> device, const Responder& respond,
      const JobWatcher& watch = [](const v1::Job&) {});
  Api& daemon();  // Throws if the client is pinned to a snapshot.

  std::vector<v1::Device> Devices() { return source_->Devices(); }
  bool is_pinned() const { return daemon_ == nullptr; }
  void WriteSnapshot(const fs::path& path);
  DeviceContext& ContextOf(Device device) { return DeviceContext::Of(device, prefix_); }

 private:
  using KernelKey = std::tuple<std::string, Settings, std::string, std::map<std::string, int64_t>,
                               bool, bool, std::string>;
  using SignatureKey = std::tuple<std::string, Settings, std::string>;

  // What a new call waits for, from the least to the most.
  enum class Wait { kAnyKernel, kBestKernel, kTuning };

  // What `make` gave the first time. It runs outside the lock.
  template <class Map, class Make>
  const Map::mapped_type& Remember(Map& map, const Map::key_type& key, const Make& make);

  // The source's device that is this one, or of its kind.
  const std::string& UuidOf(Device device);
  v1::Query QueryOf(const Problem& problem);
  void SetDevice(v1::Query& query, std::optional<Device> device);
  v1::Job RunJob(const v1::TuneRequest& request, const Responder& respond, const JobWatcher& watch);
  void NoteFunctionAnswer(const v1::LookupResponse& answer);
  std::shared_ptr<const v1::Signature> SignatureOf(const Problem& problem);

  // From the shared cache, after loading any successor. Null if the call is not there.
  std::shared_ptr<Use> Recall(const CallCache::Key& key);

  std::shared_ptr<const Request> NewRequest(const Kernel::State& kernel, Arguments arguments,
                                            DeviceContext& device_context,
                                            const CallCache::Key& key);

  // A call that is not provisional, which replaces any that is. Null if the daemon is lost.
  std::shared_ptr<Use> AwaitBest(const CallCache::Key& key,
                                 const std::shared_ptr<const Request>& request);

  // These two also give the epoch that the answer belongs to. The second is for a request that
  // keeps its first plan.
  std::pair<CallPointer, uint64_t> Obtain(const std::shared_ptr<const Request>& request, Wait wait);
  std::pair<CallPointer, uint64_t> ObtainOnce(const std::shared_ptr<const Request>& request,
                                              Wait wait);
  CallPointer Fetch(const std::shared_ptr<const Request>& request, Wait wait);
  CallPointer Borrow(const std::shared_ptr<const Request>& request);
  CallPointer Load(const std::shared_ptr<const Request>& request, const v1::LookupResponse& answer);
  void BlameLayout(const Request& request, const std::string& reason);

  fs::path prefix_;  // of the program
  std::unique_ptr<Source> source_;
  Daemon* daemon_ = nullptr;  // the source, unless that is a snapshot
  CallCache cache_;

  // ForkLock::kClient guards these, which only grow.
  std::map<KernelKey, Kernel::State> kernels_;
  std::map<SignatureKey, std::shared_ptr<const v1::Signature>> signatures_;
  std::map<std::string, std::string> uuids_;                    // by DeviceName
  std::map<std::string, v1::LookupResponse> function_answers_;  // the last for each problem

  std::optional<Follower> follower_;  // last, so that its thread ends first
};

}  // namespace warptune::client
