#include "client/cache/call_cache.h"

#include <bit>

#include "runtime/fork.h"

namespace warptune::client {
namespace {

// A call is hot if it is still in use at this age. A count of hits would not tell, as in decoding
// every layer runs each length, which then never comes again.
constexpr double kHotAgeS = 0.5;

std::string PreferredKey(const Call::State& call) {
  return call.provisional() ? call.answer.preferred().build_key() : "";
}

}  // namespace

v1::LookupResponse Successor::Answer() const {
  v1::LookupResponse answer;
  if (!answer.ParseFromString(answer_bytes)) throw Failed("the daemon's answer is malformed");
  return answer;
}

bool CallCache::Entry::CountHits(Garbage& garbage) {
  const uint64_t before = hits;
  for (auto& [weak, counted] : uses) {
    if (std::shared_ptr<Use> use = weak.lock()) {
      const uint64_t now = use->hits.load(std::memory_order_relaxed);
      hits += now - std::exchange(counted, now);
      garbage.push_back(std::move(use));
    }
  }
  return hits != before;
}

void CallCache::Entry::RetireUses(Garbage& garbage) {
  for (const auto& [weak, counted] : uses) {
    if (std::shared_ptr<Use> use = weak.lock()) {
      use->retired = true;
      garbage.push_back(std::move(use));
    }
  }
}

std::shared_ptr<Use> CallCache::Entry::NewUse(const Key& key) {
  auto use = std::make_shared<Use>(key, call);
  use->retired = successor != nullptr;
  std::erase_if(uses, [](const auto& old) { return old.first.expired(); });
  uses.emplace_back(use, 0);
  return use;
}

std::pair<std::shared_ptr<Use>, SuccessorPointer> CallCache::Find(const Key& key) {
  const auto lock = Hold(ForkLock::kClient);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return {};
  NoteUse(found->second);
  return {found->second.NewUse(key), found->second.successor};
}

std::shared_ptr<Use> CallCache::Add(const Key& key, CallPointer call, uint64_t epoch) {
  Garbage garbage{call};
  const auto lock = Hold(ForkLock::kClient);
  if (entries_.size() >= capacity_ && !entries_.contains(key)) Evict(garbage);
  Entry& entry = entries_[key];
  if (!entry.call || (entry.call->provisional() && !call->provisional())) {
    entry.RetireUses(garbage);
    garbage.push_back(std::exchange(entry.call, std::move(call)));
    entry.epoch = epoch;
    entry.successor = nullptr;
    entry.preferred_key = PreferredKey(*entry.call);
    if (!entry.preferred_key.empty()) NoteDemand(entry);
  }
  NoteUse(entry);
  return entry.NewUse(key);
}

void CallCache::NoteUse(Entry& entry) {
  entry.last_active = ++clock_;
  entry.used = true;
}

// A binary that a second shape prefers is worth building even if no shape comes twice. One hot call
// gets it built for all, and another is tried each time that the shapes double.
void CallCache::NoteDemand(Entry& entry) {
  if (demands_.size() >= capacity_) demands_.clear();
  Demand& demand = demands_[entry.preferred_key];
  const Shape& shape = entry.call->request->binding.inference.problem.shape;
  if (std::exchange(demand.last_shape, shape) == shape) return;
  ++demand.shapes;
  entry.hot = demand.shapes > 1 && std::has_single_bit(demand.shapes);
}

// An eighth at a time, so that the cost of counting is spread.
void CallCache::Evict(Garbage& garbage) {
  std::vector<decltype(entries_)::iterator> order;
  for (auto each = entries_.begin(); each != entries_.end(); ++each) {
    if (each->second.CountHits(garbage)) NoteUse(each->second);
    order.push_back(each);
  }
  std::ranges::sort(order, {}, [](const auto& each) { return each->second.last_active; });
  for (const auto& idle : std::span(order).first(order.size() / 8 + 1)) {
    idle->second.RetireUses(garbage);
    garbage.push_back(std::move(idle->second.call));
    entries_.erase(idle);
  }
}

std::vector<CallCache::Held> CallCache::All() const {
  std::vector<Held> calls;
  const auto lock = Hold(ForkLock::kClient);
  for (const auto& [key, entry] : entries_) {
    if (entry.call->plan) calls.push_back({key, entry.call, entry.successor});
  }
  return calls;
}

uint64_t CallCache::epoch() const {
  const auto lock = Hold(ForkLock::kClient);
  return epoch_;
}

void CallCache::NoteChange(const std::string& template_name) {
  const auto lock = Hold(ForkLock::kClient);
  changes_[template_name] = ++epoch_;
}

std::vector<CallCache::Held> CallCache::Stale() const {
  std::multimap<uint64_t, Held, std::greater<>> stale;
  auto lock = Hold(ForkLock::kClient);
  for (const auto& [key, entry] : entries_) {
    if (entry.epoch == epoch_ || !entry.call->plan) continue;
    if (entry.call->request->keeps_first_plan()) continue;
    const auto changed_since = [&, since = entry.epoch](const std::string& name) {
      const auto change = changes_.find(name);
      return change != changes_.end() && change->second > since;
    };
    if (changed_since("") || changed_since(entry.call->request->binding.signature->name())) {
      stale.emplace(entry.last_active, Held{key, entry.call, entry.successor});
    }
  }
  lock.unlock();
  std::vector<Held> ordered;
  ordered.reserve(stale.size());
  for (auto& [last_active, held] : stale) ordered.push_back(std::move(held));
  return ordered;
}

void CallCache::Update(const Held& stale, SuccessorPointer successor, uint64_t epoch) {
  Garbage garbage;
  const auto lock = Hold(ForkLock::kClient);
  const auto found = entries_.find(stale.key);
  if (found == entries_.end() || found->second.epoch >= epoch) return;
  Entry& entry = found->second;
  // The answer was compared with a call that has since been replaced, so the entry is still stale.
  if (!successor && entry.call != stale.call) return;
  entry.epoch = epoch;
  entry.preferred_key = successor ? successor->preferred_key : PreferredKey(*entry.call);
  entry.successor = std::move(successor);
  if (entry.successor) entry.RetireUses(garbage);
}

void CallCache::Survey() {
  Garbage garbage;
  const auto lock = Hold(ForkLock::kClient);
  for (auto& [key, entry] : entries_) {
    if (entry.CountHits(garbage)) NoteUse(entry);
    entry.hot = !entry.preferred_key.empty() && (entry.hot || (entry.used && entry.old));
    entry.used = false;
    entry.old = entry.old || entry.age.elapsed_s() >= kHotAgeS;
  }
}

std::optional<CallCache::Held> CallCache::TakeHot() {
  const auto lock = Hold(ForkLock::kClient);
  const auto urgency = [](const auto& each) {
    const Entry& entry = each.second;
    return entry.hot && !entry.preferred_key.empty() ? entry.last_active : 0;
  };
  const auto first = std::ranges::max_element(entries_, {}, urgency);
  if (first == entries_.end() || urgency(*first) == 0) return std::nullopt;
  first->second.hot = false;
  return Held{first->first, first->second.call, first->second.successor};
}

void CallCache::Upgrade(const Key& key, SuccessorPointer successor, uint64_t epoch) {
  Garbage garbage;
  const auto lock = Hold(ForkLock::kClient);
  const auto found = entries_.find(key);
  if (found == entries_.end() || found->second.epoch > epoch) return;
  Entry& entry = found->second;
  if (std::exchange(entry.preferred_key, {}).empty() || !successor) return;
  entry.epoch = epoch;
  entry.successor = std::move(successor);
  entry.RetireUses(garbage);
}

void CallCache::Promote(const Key& key, const SuccessorPointer& successor, CallPointer made) {
  Garbage garbage{made};
  const auto lock = Hold(ForkLock::kClient);
  const auto found = entries_.find(key);
  if (found == entries_.end() || found->second.successor != successor) return;
  found->second.successor = nullptr;
  if (made) garbage.push_back(std::exchange(found->second.call, std::move(made)));
}

std::vector<CallPointer> CallCache::TakeMisses(size_t limit) {
  std::vector<CallPointer> misses;
  const auto lock = Hold(ForkLock::kClient);
  for (auto& [key, entry] : entries_) {
    if (!entry.call->plan || entry.call->choice.match == Match::kExact) continue;
    while (misses.size() < limit && entry.hits >> entry.doublings_reported != 0) {
      ++entry.doublings_reported;
      misses.push_back(entry.call);
    }
  }
  return misses;
}

}  // namespace warptune::client
