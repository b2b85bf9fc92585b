#include "client/constant.h"

#include <algorithm>
#include <atomic>
#include <list>
#include <numeric>

#include "runtime/fork.h"

namespace warptune::client {
namespace {

uint64_t NewVersion() {
  static constinit std::atomic<uint64_t> latest = 0;
  return ++latest;
}

}  // namespace

struct Preparation {
  std::string key;
  const DeviceContext* device_context;
  std::vector<uint64_t> inputs;  // each one's word, and a tensor's version
  std::shared_ptr<std::byte[]> memory;
  size_t bytes;
  std::weak_ptr<const Program> latest_user = {};
  bool captured = false;
};

struct Constant::State {
  // Those that a graph may use are spared. The rest are freed by the caller, outside the lock.
  template <class Predicate>
  std::list<Preparation> Remove(const Predicate& is_useless) {
    std::list<Preparation> removed;
    for (auto next = kept.begin(); next != kept.end();) {
      const auto one = next++;
      if (!one->captured && is_useless(*one)) removed.splice(removed.end(), kept, one);
    }
    return removed;
  }

  std::atomic<uint64_t> version = NewVersion();
  std::list<Preparation> kept;  // under ForkLock::kClient
};

Constant::Constant() : state_(std::make_shared<State>()) {}

void Constant::Changed() const {
  state_->version = NewVersion();
  std::list<Preparation> outdated;
  const auto lock = Hold(ForkLock::kClient);
  outdated = state_->Remove([](const Preparation&) { return true; });
}

size_t Constant::bytes() const {
  const auto lock = Hold(ForkLock::kClient);
  return std::transform_reduce(state_->kept.begin(), state_->kept.end(), size_t{0}, std::plus(),
                               std::mem_fn(&Preparation::bytes));
}

std::shared_ptr<std::byte[]> KeptPreparation(const Call::State& call, Arguments arguments,
                                             std::span<uint64_t> words, const WorkQueue& queue) {
  const BoundPlan& plan = *call.plan;
  const std::vector<Slot>& slots = call.request->binding.slots;
  DeviceContext& device_context = call.request->device_context;

  Constant::State* owner = nullptr;
  thread_local std::vector<uint64_t> inputs;  // so that a hit allocates nothing
  inputs.clear();
  for (const uint32_t argument : plan.preparation_inputs()) {
    inputs.push_back(words[argument]);
    const auto slot = std::ranges::find(slots, argument, &Slot::argument);
    if (slot == slots.end() || slot->role != Slot::kInput) continue;
    const Constant* constant = arguments[slot - slots.begin()].tensor().constant;
    if (constant == nullptr) return nullptr;
    if (owner == nullptr) owner = &constant->state();
    inputs.push_back(constant->state().version);
  }
  if (owner == nullptr) return nullptr;

  const bool capturing = device_context.IsCapturing(queue.stream);
  const auto same_kind = [&](const Preparation& one) {
    return one.key == plan.preparation_key() && one.device_context == &device_context;
  };
  const auto use = [&](Preparation& one) {
    one.latest_user = call.program;
    one.captured |= capturing;
    return one.memory;
  };
  {
    const auto lock = Hold(ForkLock::kClient);
    for (Preparation& one : owner->kept) {
      if (same_kind(one) && one.inputs == inputs) return use(one);
    }
  }

  Preparation fresh{plan.preparation_key(), &device_context, inputs,
                    device_context.Prepare(plan, words, queue),
                    static_cast<size_t>(plan.workspace_bytes() - plan.scratch_bytes())};
  std::list<Preparation> replaced;
  const auto lock = Hold(ForkLock::kClient);
  if (!capturing) {  // Freeing a GPU's memory would spoil the capture.
    replaced = owner->Remove(
        [&](const Preparation& one) { return same_kind(one) || one.latest_user.expired(); });
  }
  return use(owner->kept.emplace_back(std::move(fresh)));
}

}  // namespace warptune::client
