#include "tuner/measure/majority.h"

#include <algorithm>
#include <utility>

namespace warptune {
namespace {

// The first poll counts only if it is unanimous.
constexpr size_t kPollSizes[] = {5, 11, Majority::kMostVoters};

// A lead that chance is unlikely to give the smaller of two groups.
constexpr size_t kClearLead = 7;

}  // namespace

bool IsDissent(const v1::Failure& failure) {
  return failure.kind() == v1::Failure::WRONG_RESULT ||
         failure.kind() == v1::Failure::INCOMPLETE_OUTPUT;
}

Majority::Verdict Majority::Settle() {
  if (polls_ == 0 && elected_) {
    runs_.prepare({*elected_});
    if (Learn(*elected_)) {
      polls_ = std::size(kPollSizes);
      verdict_ = Verdict::kMajority;
    }
  }
  if (polls_ == 0) Poll();
  return verdict_;
}

bool Majority::Doubt() {
  if (polls_ > 1) return false;
  Poll();
  return true;
}

const v1::Failure* Majority::FailureOf(const Point& point) const {
  const auto failure = failures_.find(point);
  return failure == failures_.end() ? nullptr : &failure->second;
}

void Majority::Poll() {
  const size_t wanted = kPollSizes[polls_++];
  const std::vector<Group> groups = Partition(wanted);
  size_t votes = 0;
  for (const Group& group : groups) votes += group.size();
  const size_t first = groups.empty() ? 0 : groups[0].size();
  const size_t second = groups.size() < 2 ? 0 : groups[1].size();

  const bool clear = polls_ == 1 ? first == wanted : first >= second + kClearLead;
  const bool contested = polls_ == 1 || second > 1 || votes < kPollSizes[0];
  if (!clear && contested && wanted < voters_.size()) return Poll();

  // Broken configurations seldom agree with each other, so a lone pair outvotes them all.
  if (first > 1 && (2 * first > votes || second == 1) && Learn(groups[0].front())) {
    verdict_ = Verdict::kMajority;
    return;
  }
  const auto voter =
      std::ranges::find_if(voters_, [&](const Point& each) { return !FailureOf(each); });
  const bool steady =
      first_breaks_ties_ && voter != voters_.end() && Learn(*voter) && !runs_.check(*voter);
  verdict_ = steady ? Verdict::kFirstVoters : Verdict::kNone;
}

// The largest first.
std::vector<Majority::Group> Majority::Partition(size_t voters) {
  Group rest(voters_.begin(), voters_.begin() + std::min(voters, voters_.size()));
  runs_.prepare(rest);
  std::vector<Group> groups;
  while (!rest.empty()) {
    Group others = std::exchange(rest, {}), group;
    for (Point& point : others) {
      if (failures_.contains(point)) continue;
      if (group.empty()) {
        if (Learn(point)) group.push_back(std::move(point));
      } else if (const std::optional<v1::Failure> failure = runs_.check(point); !failure) {
        group.push_back(std::move(point));
      } else if (IsDissent(*failure)) {
        rest.push_back(std::move(point));
      } else {
        failures_[point] = *failure;
      }
    }
    if (!group.empty()) groups.push_back(std::move(group));
  }
  std::ranges::stable_sort(groups, std::greater(), &Group::size);
  return groups;
}

bool Majority::Learn(const Point& point) {
  if (learnt_ == point) return true;
  learnt_.reset();
  if (const std::optional<v1::Failure> failure = runs_.learn(point)) {
    failures_[point] = *failure;
    return false;
  }
  learnt_ = point;
  return true;
}

}  // namespace warptune
