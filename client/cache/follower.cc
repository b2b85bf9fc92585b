#include "client/cache/follower.h"

#include "base/clock.h"
#include "client/convert.h"
#include "runtime/fork.h"

namespace warptune::client {
namespace {

constexpr size_t kBatchSize = 100;

bool IsOutage(const warptune::Error& error) {
  using enum warptune::Error::Code;
  return error.code() == kUnavailable || error.code() == kCancelled || error.code() == kExhausted;
}

using Binaries = std::map<std::string, std::shared_ptr<const std::string>>;  // by build key

// Null if nothing is to change.
SuccessorPointer SuccessorOf(const Call::State& call, const v1::LookupResponse& answer,
                             Daemon& daemon, Binaries& fetched) {
  if (answer.plan().SerializeAsString() == call.program->plan.SerializeAsString() &&
      answer.evidence().SerializeAsString() == call.answer.evidence().SerializeAsString() &&
      ToChoice(answer) == call.choice) {
    return nullptr;
  }
  try {
    const std::string& build_key = answer.plan().build_key();
    std::shared_ptr<const std::string>& code = fetched[build_key];
    if (!code) code = std::make_shared<const std::string>(daemon.Binary(build_key));
    return std::make_shared<const Successor>(answer.SerializeAsString(), code);
  } catch (const warptune::Error& error) {
    if (IsOutage(error)) throw;
    return nullptr;
  }
}

void ReportMisses(CallCache& cache, Daemon& daemon) {
  v1::LookupBatchRequest batch;
  for (const CallPointer& call : cache.TakeMisses(kBatchSize)) {
    *batch.add_requests()->mutable_query() = call->request->query;
  }
  if (batch.requests_size() > 0) daemon.LookupBatch(batch);
}

}  // namespace

void Refresh(CallCache& cache, Daemon& daemon) {
  const uint64_t epoch = cache.epoch();
  const std::vector<CallCache::Held> stale = cache.Stale();
  Binaries fetched;
  for (size_t first = 0; first < stale.size(); first += kBatchSize) {
    const auto some = std::span(stale).subspan(first, std::min(kBatchSize, stale.size() - first));
    v1::LookupBatchRequest batch;
    for (const CallCache::Held& held : some) {
      v1::LookupRequest& request = *batch.add_requests();
      *request.mutable_query() = held.call->request->query;
      request.set_uncounted(true);
      request.set_prove(true);
    }
    const v1::LookupBatchResponse found = daemon.LookupBatch(batch);
    for (size_t index = 0; index < std::min<size_t>(some.size(), found.answers_size()); ++index) {
      const CallCache::Held& held = some[index];
      const auto& answer = found.answers(index);
      SuccessorPointer successor;
      if (answer.has_response()) {
        successor = SuccessorOf(*held.call, answer.response(), daemon, fetched);
      }
      cache.Update(held, std::move(successor), epoch);
    }
  }
}

Follower::~Follower() {
  if (generation_ == ForkGeneration()) delete thread_;
}

void Follower::Start() {
  const auto lock = Hold(ForkLock::kClient);
  if (thread_ != nullptr && generation_ == ForkGeneration()) return;
  generation_ = ForkGeneration();
  thread_ = new std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

void Follower::Run(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kShortestPause(50), kLongestPause(2000);
  const Daemon::Settings& shared = daemon_.settings();
  Daemon daemon({.endpoint = shared.endpoint,
                 .program = shared.program,
                 .deadline_s = shared.deadline_s,
                 .interrupted = [&] { return stop.stop_requested(); }});
  for (std::chrono::milliseconds pause(0); !stop.stop_requested();) {
    try {
      SleepFor(std::exchange(pause, std::clamp(2 * pause, kShortestPause, kLongestPause)), stop);
      daemon.Watch([&](const v1::WatchEvent& event) {
        lost_ = false;
        if (event.everything()) cache_.NoteChange("");
        for (const v1::Context& context : event.changed())
          cache_.NoteChange(context.template_name());
        Refresh(cache_, daemon);
        ReportMisses(cache_, daemon);
        pause = kShortestPause;
      });
    } catch (const std::exception&) {
      continue;  // Nobody waits for this thread, and what is prepared keeps working.
    }
  }
}

}  // namespace warptune::client
