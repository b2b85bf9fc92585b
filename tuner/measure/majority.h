#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "tuner/search/domain.h"
#include "warptune/v1/facts.pb.h"

namespace warptune {

// Whether a failure says only that the outputs were not the ones held to be right.
bool IsDissent(const v1::Failure& failure);

// Finds the outputs that most of a space's configurations give, where no reference tells the right
// ones. It polls a few, and more only once some disagree. The voters are a fixed sample, since the
// points that a search prefers are often fast because they are wrong.
class Majority {
 public:
  static constexpr size_t kMostVoters = 33;

  struct Voters {
    std::vector<Point> points;
    // It won a vote of more configurations than these. While it runs, no other is asked.
    std::optional<Point> elected;
  };

  struct Runs {
    std::function<void(const std::vector<Point>&)> prepare;  // these will be run
    // Each runs the point once. The first takes its outputs for the right ones, and the second
    // compares them with those.
    std::function<std::optional<v1::Failure>(const Point&)> learn, check;
  };

  // What the outputs that were learnt last are.
  enum class Verdict {
    kMajority,
    kFirstVoters,  // There is no majority, but that voter at least agrees with itself.
    kNone,
  };

  // The second verdict is given only if `first_breaks_ties`.
  Majority(Voters voters, bool first_breaks_ties, Runs runs)
      : voters_(std::move(voters.points)),
        elected_(std::move(voters.elected)),
        first_breaks_ties_(first_breaks_ties),
        runs_(std::move(runs)) {}

  // Polls, unless it has.
  Verdict Settle();

  // Some point has disagreed with them. Returns whether that has led to a wider poll.
  bool Doubt();

  // How a voter failed, other than by disagreeing; null if it did not.
  const v1::Failure* FailureOf(const Point& point) const;

 private:
  using Group = std::vector<Point>;  // of voters that agree

  void Poll();
  std::vector<Group> Partition(size_t voters);
  bool Learn(const Point& point);

  std::vector<Point> voters_;
  std::optional<Point> elected_;
  bool first_breaks_ties_;
  Runs runs_;
  std::map<Point, v1::Failure> failures_;
  std::optional<Point> learnt_;
  size_t polls_ = 0;
  Verdict verdict_ = Verdict::kNone;
};

}  // namespace warptune
