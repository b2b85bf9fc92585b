#include "warptune/client.h"

#include "client/convert.h"
#include "client/session.h"

namespace warptune::client {
namespace {

CallPointer FindInThread(const Kernel::State& kernel, Arguments arguments) {
  if (arguments.size() > kernel.structural.size()) return nullptr;
  CallPointer call =
      ThreadCache::OfThisThread().Find(CallKey(kernel.id, kernel.structural.data(), arguments));
  // A forked child inherits provisional calls, but not the thread that would replace them.
  if (call && call->provisional() && !kernel.client.follows()) call.reset();
  return call;
}

}  // namespace

const std::string& Kernel::name() const { return state_->signature.name(); }

const std::vector<Parameter>& Kernel::parameters() const { return state_->parameters; }

Call Kernel::Prepare(Arguments arguments) const {
  if (CallPointer call = FindInThread(*state_, arguments)) return Call(std::move(call));
  return Public([&] { return Call(state_->client.Prepare(*state_, arguments, true)); });
}

Call Kernel::PrepareBest(Arguments arguments) const {
  CallPointer call = FindInThread(*state_, arguments);
  if (call && !call->provisional()) return Call(std::move(call));
  return Public([&] { return Call(state_->client.Prepare(*state_, arguments, false)); });
}

std::optional<Call> Kernel::Cached(Arguments arguments) const {
  if (CallPointer call = FindInThread(*state_, arguments)) return Call(std::move(call));
  return std::nullopt;
}

Inference Kernel::Infer(Arguments arguments) const {
  return Public([&] { return Inference(state_->client.Understand(*state_, arguments).inference); });
}

Client::Client(ClientOptions options)
    : state_(Public([&] { return std::make_shared<State>(std::move(options)); })) {}

Kernel Client::Open(const std::string& template_name, const KernelOptions& options) const {
  return Public([&] { return Kernel({state_, &state_->Open(template_name, options)}); });
}

Choice Client::Lookup(const Problem& problem) const {
  return Public([&] { return state_->Lookup(problem); });
}

bool Client::NeedsTuning(const Problem& problem, const TuneOptions& options) const {
  return Public([&] { return state_->NeedsTuning(problem, options); });
}

Tuned Client::Tune(const Problem& problem, const TuneOptions& options) const {
  return Public([&] { return state_->Tune(problem, options); });
}

void Client::WriteSnapshot(const std::string& path) const {
  Public([&] { state_->WriteSnapshot(path); });
}

void Client::Synchronize(Device device, void* stream) const {
  Public([&] { state_->ContextOf(device).Synchronize(stream); });
}

}  // namespace warptune::client
