#include "server/race_order.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "base/digest.h"
#include "server/identity.h"

namespace warptune {
namespace {

std::tuple<double, std::string, int64_t> Merit(const v1::Fact& fact) {
  const auto& entrants = fact.race().entrants();
  const auto usual = std::ranges::find_if(entrants, &v1::Race::Entrant::is_default);
  const double time_us = entrants[0].timing().median_us();
  const double gain = usual == entrants.end() ? 0 : usual->timing().median_us() / time_us;
  return {gain > 0 ? gain : 0,
          Digest(Identity(WinnerOf(fact.race()))) + fact.id().SerializeAsString(),
          fact.recorded_unix_ms()};
}

// A restored home can use an id again.
std::vector<const v1::Fact*> SortedById(std::span<const v1::Fact> races) {
  std::vector<const v1::Fact*> sorted;
  for (const v1::Fact& race : races) sorted.push_back(&race);
  std::ranges::sort(sorted, [](const v1::Fact* a, const v1::Fact* b) {
    if (KeyOf(a->id()) != KeyOf(b->id())) return KeyOf(a->id()) < KeyOf(b->id());
    return Merit(*a) < Merit(*b);
  });
  return sorted;
}

}  // namespace

// A depth-first walk, which drops the link that would close a cycle: reused ids can make one.
RaceOrder::RaceOrder(std::span<const v1::Fact> races) {
  const std::vector<const v1::Fact*> sorted = SortedById(races);
  const auto named_by = [&](const v1::Fact* race) {
    std::vector<const v1::Fact*> named;
    for (const v1::FactId& id : race->race().supersedes()) {
      const auto same = std::ranges::equal_range(
          sorted, KeyOf(id), {}, [](const auto* each) { return KeyOf(each->id()); });
      named.insert(named.end(), same.begin(), same.end());
    }
    return named;
  };

  std::set<const v1::Fact*> entered;
  std::map<const v1::Fact*, size_t> placed;
  std::map<std::string, size_t> numbers;
  std::vector<std::pair<const v1::Fact*, bool>> stack;  // true once its parents are above it
  stack.reserve(sorted.size());
  for (const v1::Fact* race : sorted) stack.emplace_back(race, false);
  while (!stack.empty()) {
    const auto [race, ready] = stack.back();
    stack.pop_back();
    if (ready) {
      Node& node = nodes_.emplace_back(Node{race});
      for (const v1::Fact* parent : named_by(race)) {
        if (placed.contains(parent)) node.parents.push_back(placed[parent]);
      }
      placed[race] = nodes_.size() - 1;
      if (races.size() == 1) break;  // the usual case, with nothing to compare
      for (const v1::Race::Entrant& entrant : race->race().entrants()) {
        node.entrants.push_back(
            numbers.try_emplace(Identity(entrant.candidate()), numbers.size()).first->second);
      }
    } else if (entered.insert(race).second) {
      stack.emplace_back(race, true);
      for (const v1::Fact* parent : named_by(race)) stack.emplace_back(parent, false);
    }
  }
  candidates_ = numbers.size();
}

const v1::Fact* RaceOrder::Decide(const Counts& counts, const Excuses& excuses) const {
  std::vector<Indices> leaders_after(nodes_.size());
  for (size_t race = 0; race < nodes_.size(); ++race) {
    const Node& node = nodes_[race];
    Indices& leaders = leaders_after[race] = Leaders(node.parents, leaders_after);
    if (!counts(*node.fact)) continue;
    const Node* incumbent = leaders.empty() ? nullptr : &nodes_[Best(leaders)];
    if (incumbent == nullptr || HasBeaten(race, incumbent->entrants[0]) ||
        excuses(*node.fact, *incumbent->fact)) {
      leaders = {race};
    }
  }
  Indices all(nodes_.size());
  std::iota(all.begin(), all.end(), 0);
  const Indices leaders = Leaders(all, leaders_after);
  return leaders.empty() ? nullptr : nodes_[Best(leaders)].fact;
}

bool RaceOrder::Follows(const v1::Fact& later, const v1::Fact& earlier) const {
  const auto index = [&](const v1::Fact& fact) -> size_t {
    return std::ranges::find(nodes_, &fact, &Node::fact) - nodes_.begin();
  };
  return Before({index(later)})[index(earlier)];
}

// For each race, whether one of these follows it.
std::vector<bool> RaceOrder::Before(const Indices& races) const {
  std::vector<bool> before(nodes_.size());
  for (Indices open = races; !open.empty();) {
    const Node& node = nodes_[open.back()];
    open.pop_back();
    for (const size_t parent : node.parents) {
      if (!before[parent]) open.push_back(parent);
      before[parent] = true;
    }
  }
  return before;
}

// Those that are not displaced, among these races and all before them.
RaceOrder::Indices RaceOrder::Leaders(const Indices& races,
                                      const std::vector<Indices>& leaders_after) const {
  std::set<size_t> merged;
  for (const size_t race : races) {
    merged.insert(leaders_after[race].begin(), leaders_after[race].end());
  }
  Indices leaders(merged.begin(), merged.end());
  if (leaders.size() > 1) {
    const std::vector<bool> displaced = Before(leaders);
    std::erase_if(leaders, [&](size_t race) { return displaced[race]; });
  }
  return leaders;
}

size_t RaceOrder::Best(const Indices& leaders) const {
  if (leaders.size() == 1) return leaders.front();
  std::map<size_t, std::set<size_t>> lost_to;
  for (const size_t race : leaders) {
    const Indices& entrants = nodes_[race].entrants;
    for (const size_t entrant : entrants) lost_to[entrant].insert(entrants[0]);
  }
  return std::ranges::max(leaders, {}, [&](size_t race) {
    const size_t winner = nodes_[race].entrants[0];
    const bool holds_its_own = std::ranges::all_of(
        lost_to.at(winner), [&](size_t rival) { return lost_to.at(rival).contains(winner); });
    return std::pair(holds_its_own, Merit(*nodes_[race].fact));
  });
}

bool RaceOrder::HasBeaten(size_t race, size_t candidate) const {
  if (std::ranges::count(nodes_[race].entrants, candidate) > 0) return true;
  std::vector<bool> beaten(candidates_);
  const std::vector<bool> before = Before({race});
  for (size_t each = race + 1; each-- > 0;) {
    if (each != race && !(before[each] && beaten[nodes_[each].entrants[0]])) continue;
    for (const size_t entrant : nodes_[each].entrants) beaten[entrant] = true;
  }
  return beaten[candidate];
}

}  // namespace warptune
