#include "client/cache/follower.h"

#include "base/clock.h"
#include "client/convert.h"
#include "runtime/fork.h"

namespace warptune::client {
namespace {

constexpr size_t kBatchSize = 100;

// News of a wrong result must not queue behind compiles. So they start only after an event that the
// follower had to wait for, which shows that it has read all the others, and only for a while.
constexpr double kCaughtUpS = 0.05;
constexpr double kUpgradeRoundS = 1;

bool IsOutage(const warptune::Error& error) {
  using enum warptune::Error::Code;
  return error.code() == kUnavailable || error.code() == kCancelled || error.code() == kExhausted;
}

using Binaries = std::map<std::string, std::shared_ptr<const std::string>>;  // by build key

bool IsNews(const v1::LookupResponse& answer, const Call::State& call) {
  const auto differ = [](const auto& a, const auto& b) {
    return a.SerializeAsString() != b.SerializeAsString();
  };
  return differ(answer.plan(), call.program->plan) ||
         differ(answer.evidence(), call.answer.evidence()) ||
         differ(answer.preferred(), call.answer.preferred()) || ToChoice(answer) != call.choice;
}

// Null if its binary cannot be had.
SuccessorPointer SuccessorOf(const Call::State& call, const v1::LookupResponse& answer,
                             Daemon& daemon, Binaries& fetched) try {
  const std::string& build_key = answer.plan().build_key();
  std::shared_ptr<const std::string>& code = fetched[build_key];
  if (!code) {
    const bool loaded = build_key == call.program->plan.build_key();
    code = std::make_shared<const std::string>(loaded ? call.program->binary->code
                                                      : daemon.Binary(build_key));
  }
  return std::make_shared<const Successor>(answer.SerializeAsString(), code,
                                           answer.preferred().build_key());
} catch (const warptune::Error& error) {
  if (IsOutage(error)) throw;
  return nullptr;
}

// One at a time, so that a client keeps at most one compiler busy.
void UpgradeHotCalls(CallCache& cache, Daemon& daemon) {
  Binaries fetched;
  for (const Stopwatch round; round.elapsed_s() < kUpgradeRoundS;) {
    const uint64_t epoch = cache.epoch();
    const std::optional<CallCache::Held> hot = cache.TakeHot();
    if (!hot) return;
    SuccessorPointer successor;
    try {
      successor = SuccessorOf(*hot->call, daemon.Lookup(LookupAgain(*hot->call)), daemon, fetched);
    } catch (const warptune::Error& error) {
      if (IsOutage(error)) return;
    }
    cache.Upgrade(hot->key, std::move(successor), epoch);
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

v1::LookupRequest LookupAgain(const Call::State& call) {
  v1::LookupRequest request;
  *request.mutable_query() = call.request->query;
  request.set_uncounted(true);
  request.set_prove(true);
  return request;
}

void Refresh(CallCache& cache, Daemon& daemon) {
  const uint64_t epoch = cache.epoch();
  const std::vector<CallCache::Held> stale = cache.Stale();
  Binaries fetched;
  for (size_t first = 0; first < stale.size(); first += kBatchSize) {
    const auto some = std::span(stale).subspan(first, std::min(kBatchSize, stale.size() - first));
    v1::LookupBatchRequest batch;
    for (const CallCache::Held& held : some) {
      v1::LookupRequest& request = *batch.add_requests() = LookupAgain(*held.call);
      request.set_allow_provisional(!held.call->request->waits_for_tuning);
      *request.mutable_held() = held.call->answer.candidate();
    }
    const v1::LookupBatchResponse found = daemon.LookupBatch(batch);
    for (size_t index = 0; index < std::min<size_t>(some.size(), found.answers_size()); ++index) {
      const CallCache::Held& held = some[index];
      const auto& answer = found.answers(index);
      SuccessorPointer successor;
      if (answer.has_response() && IsNews(answer.response(), *held.call)) {
        successor = SuccessorOf(*held.call, answer.response(), daemon, fetched);
      }
      cache.Update(held, std::move(successor), epoch);
    }
  }
}

Follower::~Follower() {
  if (runs_here()) delete thread_;
}

void Follower::Start() {
  const auto lock = Hold(ForkLock::kClient);
  if (runs_here()) return;
  thread_ = new std::jthread([this](const std::stop_token& stop) { Run(stop); });
  generation_ = ForkGeneration();
}

void Follower::Run(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kShortestPause(50), kLongestPause(2000);
  const Daemon::Settings& shared = daemon_.settings();
  Daemon daemon({.endpoint = shared.endpoint,
                 .local = shared.local,
                 .program = shared.program,
                 .deadline_s = shared.deadline_s,
                 .interrupted = [&] { return stop.stop_requested(); }});
  for (std::chrono::milliseconds pause(0); !stop.stop_requested();) {
    try {
      SleepFor(std::exchange(pause, std::clamp(2 * pause, kShortestPause, kLongestPause)), stop);
      Stopwatch waiting;
      daemon.Watch({}, [&](const v1::WatchEvent& event) {
        const bool caught_up = waiting.elapsed_s() >= kCaughtUpS;
        lost_ = false;
        if (event.everything()) cache_.NoteChange("");
        for (const v1::Context& context : event.changed())
          cache_.NoteChange(context.template_name());
        Refresh(cache_, daemon);
        cache_.Survey();
        ReportMisses(cache_, daemon);
        if (caught_up) UpgradeHotCalls(cache_, daemon);
        waiting = {};
        pause = kShortestPause;
        return true;
      });
    } catch (const std::exception&) {
      continue;  // Nobody waits for this thread, and what is prepared keeps working.
    }
  }
}

}  // namespace warptune::client
