#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/claims.h"
#include "server/identity.h"
#include "server/race_order.h"
#include "warptune/v1/service.pb.h"

namespace warptune {

// The node for which a winner is derived. It believes its own measurements before another's.
struct Observer {
  std::string origin;
  std::set<std::string> revoked;  // origins
  SpeedLimit limit;
};

// What a node has to find out for itself about another node's word.
struct PendingCheck {
  enum Kind {
    kWinner,      // is it right, and as fast as the local one?
    kSetAside,    // the same, for one that loses because a time was not believed
    kQuarantine,  // is it wrong here too?
  };

  Kind kind;
  v1::Candidate candidate;
};

// Derives a context's winner from its facts, as a pure function of them and of the observer. Their
// order does not matter. Observers can differ while a check is pending. Its outcome is a fact, so
// they agree again once they have exchanged that.
class Standings {
 public:
  using Test = std::function<bool(const v1::Candidate&)>;

  struct Decision {
    const v1::Race* race = nullptr;
    bool stale = false;

    // Only Decide() gives these.
    std::optional<PendingCheck> check = {};
    std::string set_aside = {};  // the claim that would have decided, and why it does not
  };

  explicit Standings(std::vector<v1::Fact> facts, Observer observer = {});
  Standings(const Standings&) = delete;

  // For a caller that knows what is `legal` for the problem. A race counts if its winner is, and is
  // neither quarantined nor failing on this node, and if its time can be believed. RaceOrder
  // decides among those. The decision is stale if a revoked node informed it.
  Decision Decide(const Test& legal) const;

  // For a caller that does not. A winner that a later race left out is taken to be illegal by now,
  // if that race is this node's, or of the same node, or of another source. Null if none decides.
  const v1::Race* Deciding() const;

  // The same among the races whose winner is `current`; else, as stale, among all.
  Decision DecidingOrStale(const Test& current) const;

  // That race's result, whatever its kernel's source has become; nothing if there is none.
  std::optional<v1::Result> StoredResult(const v1::Context& context) const;

  // All the races, in the order in which they were given.
  const std::vector<v1::Fact>& races() const { return races_; }

  // These take one of those races.
  const v1::Fact& FactOf(const v1::Race& race) const;
  bool Follows(const v1::Fact& later, const v1::Fact& earlier) const {
    return order_->Follows(later, earlier);
  }
  const std::string* WhySetAside(const v1::Fact& race) const;       // null if it is not
  const std::string* RevokedInformant(const v1::Race& race) const;  // null if it has none

  // The races that no other names: what a new race supersedes.
  std::vector<v1::FactId> Heads() const;

  // Null if this node has run none.
  const v1::Race* LatestOwnRace() const { return own_race_ ? &own_race_->race() : nullptr; }

  // Whether a search may rely on a trial, from whichever node.
  bool Believes(const v1::Fact& trial) const;

  // Those that hold here: all but the foreign ones that this node has disputed.
  const std::vector<v1::Fact>& quarantines() const { return quarantines_; }

  // The nodes whose quarantines of it hold here.
  std::set<std::string> QuarantinedBy(const v1::Candidate& candidate) const;
  bool IsQuarantined(const v1::Candidate& candidate) const;

  // Whether it ran and misbehaved in a trial on any node, and this node has not cleared it.
  bool HasMisbehaved(const v1::Candidate& candidate) const;

  // What the quarantine or the trial that condemns it found; null if it is not condemned.
  const v1::Failure* FailureOf(const v1::Candidate& candidate) const;

  // Whether it is quarantined, or a trial among the facts shows it to be broken.
  bool IsCondemned(const v1::Candidate& candidate) const { return FailureOf(candidate) != nullptr; }

  // Whether any node, or this one, has checked it against the reference, in a race or apart.
  bool HasPassed(const v1::Candidate& candidate) const;
  bool HasPassedHere(const v1::Candidate& candidate) const { return LastPassHere(candidate) > 0; }

  // Whether this node's last word on it is that it does not work.
  bool FailsHere(const v1::Candidate& candidate) const;

  const std::string& origin() const { return observer_.origin; }

 private:
  // What is known of one candidate, apart from races. The numbers are this node's last sequence
  // number for each kind of outcome, or 0.
  struct Record {
    std::optional<v1::Failure> failure;
    std::set<std::string> quarantined_by;
    bool verified = false, misbehaved = false, disputed = false, disputed_here = false;
    int checks_here = 0;  // of it as a winner, which also time it
    uint64_t verified_here = 0, misbehaved_here = 0, unusable_here = 0, failed_here = 0;
  };

  bool IsOwn(const v1::Fact& fact) const { return fact.id().origin() == observer_.origin; }
  void AddFailure(v1::Fact& trial);
  void SetAsideClaims(const std::vector<v1::Fact>& facts);
  const Record& RecordOf(const v1::Candidate& candidate) const;
  uint64_t LastPassHere(const v1::Candidate& candidate) const;
  const v1::Race* Listed(const Test& current) const;
  bool HasMovedOn(const v1::Fact& race, const v1::Fact& incumbent) const;
  std::optional<PendingCheck> QuarantineToCheck(const Test& legal) const;

  Observer observer_;
  Claims claims_{observer_.limit};
  std::vector<v1::Fact> races_, quarantines_;
  std::optional<RaceOrder> order_;
  const v1::Fact* own_race_ = nullptr;
  std::map<const v1::Fact*, std::string> set_aside_;
  std::map<std::string, Record> records_;  // by candidate
};

// Empty if the default did not run.
std::string DefaultKernelOf(const v1::Race& race);

v1::Result ResultOf(const v1::Context& context, const v1::Race& race);

// The same for a race's fact, which also has its date.
v1::Result ResultOf(const v1::Context& context, const v1::Fact& fact);

// Of one problem's results with several toolchains, the latest stands for them all.
bool IsLater(const v1::Result& result, const v1::Result& other);

}  // namespace warptune
