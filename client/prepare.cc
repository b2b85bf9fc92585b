// The way from a miss in a thread's cache to a call.

#include "client/cache/closest.h"
#include "client/cache/deterministic.h"
#include "client/convert.h"
#include "client/session.h"

namespace warptune::client {
namespace {

bool HasCode(const warptune::Error& error, warptune::Error::Code code) {
  return error.code() == code;
}

}  // namespace

CallPointer Client::State::Prepare(const Kernel::State& kernel, Arguments arguments,
                                   bool allow_provisional) {
  if (arguments.size() > kernel.parameters.size()) Understand(kernel, arguments);
  // This may load the driver, which the key asks for the current context.
  DeviceContext& device_context = ContextOf(DeviceOf(arguments));
  const CallKey key(kernel.id, kernel.structural.data(), arguments);
  const CallKey::Words words = key.ToWords();
  std::shared_ptr<Use> use = Recall(words);
  if (!use) {
    const auto request = NewRequest(kernel, arguments, device_context, words);
    Wait wait = allow_provisional ? Wait::kAnyKernel : Wait::kBestKernel;
    if (kernel.wait) wait = Wait::kTuning;
    auto [call, epoch] =
        request->keeps_first_plan() ? ObtainOnce(request, wait) : Obtain(request, wait);
    use = cache_.Add(words, std::move(call), epoch);
  }
  if (!allow_provisional && use->call->provisional()) {
    if (std::shared_ptr<Use> best = AwaitBest(words, use->call->request)) use = std::move(best);
  }
  if (follower_) follower_->Start();
  return ThreadCache::OfThisThread().Add(key, use);
}

std::shared_ptr<const Request> Client::State::NewRequest(const Kernel::State& kernel,
                                                         Arguments arguments,
                                                         DeviceContext& device_context,
                                                         const CallCache::Key& key) {
  Binding binding = Understand(kernel, arguments);
  v1::Query query = binding.ToQuery();
  query.set_device(UuidOf(*binding.inference.problem.device));
  // The client's cache holds the request, so this must not hold the client.
  auto await_best = [weak = weak_from_this(), key](const std::shared_ptr<const Request>& request) {
    const std::shared_ptr<State> client = weak.lock();
    const std::shared_ptr<Use> use = client ? client->AwaitBest(key, request) : nullptr;
    return use ? use->call : nullptr;
  };
  return std::make_shared<const Request>(std::move(binding), std::move(query), device_context,
                                         kernel.wait, std::move(await_best));
}

std::shared_ptr<Use> Client::State::AwaitBest(const CallCache::Key& key,
                                              const std::shared_ptr<const Request>& request) {
  if (std::shared_ptr<Use> use = Recall(key); use && !use->call->provisional()) return use;
  if (follower_->lost()) return nullptr;
  const uint64_t epoch = cache_.epoch();
  try {
    return cache_.Add(key, Fetch(request, Wait::kBestKernel), epoch);
  } catch (const warptune::Error& error) {
    if (!HasCode(error, warptune::Error::Code::kUnavailable)) throw;
    follower_->set_lost(true);
    return nullptr;
  }
}

std::shared_ptr<Use> Client::State::Recall(const CallCache::Key& key) {
  while (true) {
    const auto [use, successor] = cache_.Find(key);
    if (!successor) return use;
    try {
      const auto code = [&code = *successor->code] { return code; };
      cache_.Promote(key, successor, MakeCall(use->call->request, successor->Answer(), code));
    } catch (const warptune::Error&) {
      cache_.Promote(key, successor, nullptr);
    }
  }
}

std::pair<CallPointer, uint64_t> Client::State::Obtain(
    const std::shared_ptr<const Request>& request, Wait wait) {
  if (request->binding.empty) return {std::make_shared<const Call::State>(request), 0};
  // A borrowed plan is of epoch 0, so it is looked up when the daemon is back.
  const bool may_borrow = follower_ && wait != Wait::kTuning;
  if (may_borrow && follower_->lost()) {
    if (CallPointer call = Borrow(request)) return {call, 0};
  }
  const uint64_t epoch = cache_.epoch();
  try {
    return {Fetch(request, wait), epoch};
  } catch (const warptune::Error& error) {
    if (HasCode(error, warptune::Error::Code::kInvalidInput)) BlameLayout(*request, error.what());
    if (!may_borrow || !HasCode(error, warptune::Error::Code::kUnavailable)) throw;
    follower_->set_lost(true);
    if (CallPointer call = Borrow(request)) return {call, 0};
    throw;
  }
}

std::pair<CallPointer, uint64_t> Client::State::ObtainOnce(
    const std::shared_ptr<const Request>& request, Wait wait) {
  if (CallPointer call = WithFirstPlan(request)) return {call, 0};
  if (wait == Wait::kAnyKernel && !KeepsManyBinaries(*request)) wait = Wait::kBestKernel;
  return {KeepFirstPlan(Obtain(request, wait).first), 0};
}

CallPointer Client::State::Fetch(const std::shared_ptr<const Request>& request, Wait wait) {
  v1::LookupRequest lookup;
  *lookup.mutable_query() = request->query;
  lookup.set_wait(wait == Wait::kTuning && !IsAnsweringAnAsk());
  lookup.set_allow_provisional(wait == Wait::kAnyKernel);
  lookup.set_prove(true);
  const v1::LookupResponse answer = source_->Lookup(lookup);
  try {
    return Load(request, answer);
  } catch (const warptune::Error& error) {
    // A provisional kernel's fault need not be the best one's. And if the daemon was replaced
    // between the two calls, the new one does not know the build key.
    if (answer.has_preferred() && HasCode(error, warptune::Error::Code::kFailed)) {
      lookup.clear_allow_provisional();
    } else if (!HasCode(error, warptune::Error::Code::kNotFound)) {
      throw;
    }
    return Load(request, source_->Lookup(lookup));
  }
}

CallPointer Client::State::Borrow(const std::shared_ptr<const Request>& request) {
  const std::vector<CallCache::Held> held = cache_.All();
  std::vector<KnownAnswer> answers;
  for (const auto& [key, call, successor] : held) {
    if (call->request->binding.overload != request->binding.overload) continue;
    // These have not followed the daemon, where their evidence may have been withdrawn.
    const bool lags = successor || call->request->keeps_first_plan();
    if (lags && !call->answer.evidence().vouched()) continue;
    if (&call->request->device_context == &request->device_context)
      answers.push_back({&call->answer, &call->program->plan});
  }
  v1::Problem wanted;
  *wanted.mutable_shape() = request->query.shape();
  wanted.set_alignment(request->query.alignment());
  wanted.set_tag(request->query.tag());
  wanted.set_deterministic(request->query.deterministic() &&
                           !request->binding.signature->deterministic());
  const auto answer =
      Closest(answers, wanted, request->binding.scope, request->device_context.info());
  return answer ? Load(request, *answer) : nullptr;
}

CallPointer Client::State::Load(const std::shared_ptr<const Request>& request,
                                const v1::LookupResponse& answer) {
  return MakeCall(request, answer, [&] { return source_->Binary(answer.plan().build_key()); });
}

// Throws kLayout if there would be a kernel for dense, aligned tensors.
void Client::State::BlameLayout(const Request& request, const std::string& reason) {
  const std::vector<Slot>& slots = request.binding.slots;
  const auto odd =
      std::ranges::find_if(slots, [](const Slot& slot) { return !slot.dense || !slot.aligned; });
  if (odd == slots.end()) return;
  v1::LookupRequest plain;
  *plain.mutable_query() = request.query;
  plain.mutable_query()->clear_scalars();
  plain.mutable_query()->clear_alignment();
  plain.set_uncounted(true);
  try {
    source_->Lookup(plain);
  } catch (const warptune::Error&) {
    return;
  }
  throw BadLayout(odd - slots.begin(), "'{}' must be dense and aligned to 16 bytes: {}", *odd->name,
                  reason);
}

}  // namespace warptune::client
