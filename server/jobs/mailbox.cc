#include "server/jobs/mailbox.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "base/clock.h"
#include "tuner/build/failure.h"

namespace warptune {
namespace {

// Nothing can stop a caller's run. But its job holds the device, so it ends this long after the
// time-out.
constexpr double kGraceS = 600;

// Only the stream shows it, so only the job's own caller can answer.
uint64_t SecretId() {
  std::random_device source;
  return uint64_t{source()} << 32 | source();
}

void CheckToldFailure(const v1::Failure& failure) {
  if (failure.kind() != v1::Failure::KIND_UNSPECIFIED &&
      v1::Failure::Kind_IsValid(failure.kind())) {
    return;
  }
  throw InvalidInput("the failure is of no known kind");
}

void CheckAnswer(const v1::Ask& ask, const v1::TellRequest& told) {
  for (const v1::TellRequest::Built& built : told.built()) {
    if (built.has_failure()) CheckToldFailure(built.failure());
    if (!std::isfinite(built.compile_ms())) throw InvalidInput("a compile time is no number");
  }
  if (told.has_failure()) return CheckToldFailure(told.failure());
  if (ask.kind() == v1::Ask::TIME && told.times_us().empty()) {
    throw InvalidInput("the ask is for times, and there are none");
  }
  for (const double time_us : told.times_us()) {
    if (!(time_us >= 0 && time_us < 1e15)) throw InvalidInput("{} us is no time", time_us);
  }
}

}  // namespace

void OpenAsks::Tell(const v1::TellRequest& told) {
  const std::lock_guard lock(mutex_);
  const auto entry = open_.find(told.ask());
  if (entry == open_.end()) throw NotFound("that ask is not open: its job may have ended");
  Mailbox& mailbox = *entry->second;
  Mailbox::Exchange& exchange = mailbox.exchange_.value();
  CheckAnswer(exchange.ask, told);
  exchange.told = told;
  open_.erase(entry);
  mailbox.told_.notify_one();
}

v1::TellRequest Mailbox::Ask(v1::Ask ask, double timeout_s, const std::function<void()>& announce,
                             const std::stop_token& stop) {
  const uint64_t id = SecretId();
  ask.set_id(id);
  std::unique_lock lock(asks_.mutex_);
  const Exchange& open = exchange_.emplace(Exchange{std::move(ask), stop});
  asks_.open_[id] = this;
  lock.unlock();
  announce();

  const Stopwatch waited;
  lock.lock();
  told_.wait_for(lock, stop, std::chrono::duration<double>(timeout_s + kGraceS),
                 [&] { return open.told.has_value(); });
  asks_.open_.erase(id);
  Exchange exchange = std::exchange(exchange_, std::nullopt).value();

  const bool late = exchange.taken && waited.elapsed_s() > timeout_s;
  const v1::Failure timeout =
      MakeFailure(v1::Failure::TIMEOUT, fmt::format("it ran for over {} s", timeout_s), timeout_s);
  if (exchange.told) {
    if (late && !exchange.told->has_failure()) *exchange.told->mutable_failure() = timeout;
    return *std::move(exchange.told);
  }
  if (late) throw CallerLost(timeout);
  if (!exchange.caller_died) throw Cancelled();
  throw CallerLost(MakeFailure(v1::Failure::CRASH, "the process died while it ran"));
}

std::optional<v1::Ask> Mailbox::TakeAsk() {
  const std::lock_guard lock(asks_.mutex_);
  if (!exchange_ || std::exchange(exchange_->taken, true)) return std::nullopt;
  return exchange_->ask;
}

// A caller that gives up cancels its job first.
void Mailbox::NoteHangUp() {
  const std::lock_guard lock(asks_.mutex_);
  if (exchange_) exchange_->caller_died = exchange_->taken && !exchange_->stop.stop_requested();
}

}  // namespace warptune
