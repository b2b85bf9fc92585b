#pragma once

#include <functional>
#include <span>
#include <vector>

#include "warptune/v1/facts.pb.h"

namespace warptune {

// A fact's id, for sets and sorting. The fact must outlive it.
using FactKey = std::pair<std::string_view, uint64_t>;
inline FactKey KeyOf(const v1::FactId& id) { return {id.origin(), id.sequence()}; }

// One context's races, each after those that it supersedes. Nothing here depends on the order in
// which they are given. They must outlive it.
class RaceOrder {
 public:
  using Counts = std::function<bool(const v1::Fact& race)>;
  using Excuses = std::function<bool(const v1::Fact& race, const v1::Fact& incumbent)>;

  explicit RaceOrder(std::span<const v1::Fact> races);

  // The race that decides among those that count, or null.
  //
  // A race's incumbent is the one that decides among those before it. A race displaces them all if
  // it has beaten the incumbent's winner, directly or through other races, or if it is excused from
  // that. Otherwise it changes nothing.
  //
  // Of races that ran apart, one whose winner lost to another's, and never beat it, is out. Then
  // the greatest gain over the default decides, and then a digest. Times from different races are
  // never compared.
  const v1::Fact* Decide(const Counts& counts, const Excuses& excuses) const;

  // Whether `later` supersedes `earlier`, directly or through others.
  bool Follows(const v1::Fact& later, const v1::Fact& earlier) const;

 private:
  using Indices = std::vector<size_t>;

  struct Node {
    const v1::Fact* fact;
    Indices parents;   // all less than its own index
    Indices entrants;  // a number for each candidate, the winner's first
  };

  std::vector<bool> Before(const Indices& races) const;
  Indices Leaders(const Indices& races, const std::vector<Indices>& leaders_after) const;
  size_t Best(const Indices& leaders) const;
  bool HasBeaten(size_t race, size_t candidate) const;

  std::vector<Node> nodes_;
  size_t candidates_ = 0;
};

}  // namespace warptune
