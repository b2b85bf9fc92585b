#include "server/standings.h"

#include <algorithm>

#include "tuner/build/failure.h"

namespace warptune {
namespace {

// A winner is checked once, and once more if nodes still disagree about it. Without a limit, two
// nodes whose devices really differ would overturn each other for ever.
constexpr int kMostChecksOfAClaim = 2;

}  // namespace

Standings::Standings(std::vector<v1::Fact> facts, Observer observer)
    : observer_(std::move(observer)) {
  std::set<FactKey> disputed;
  for (const v1::Fact& fact : facts) {
    if (!fact.has_verification()) continue;
    Record& record = records_[Identity(fact.verification().candidate())];
    record.verified = true;
    record.disputed |= fact.verification().disputes_size() > 0;
    if (!IsOwn(fact)) continue;
    record.verified_here = std::max(record.verified_here, fact.id().sequence());
    record.disputed_here |= fact.verification().disputes_size() > 0;
    if (fact.verification().disputes().empty()) ++record.checks_here;
    for (const v1::FactId& id : fact.verification().disputes()) disputed.insert(KeyOf(id));
  }

  for (v1::Fact& fact : facts) {
    if (fact.has_quarantine() && (IsOwn(fact) || !disputed.contains(KeyOf(fact.id())))) {
      Record& record = records_[Identity(fact.quarantine().candidate())];
      record.quarantined_by.insert(fact.id().origin());
      record.failure = fact.quarantine().failure();
      quarantines_.push_back(std::move(fact));
    } else if (fact.trial().has_failure()) {
      AddFailure(fact);
    } else if (fact.race().entrants_size() > 0) {
      races_.push_back(std::move(fact));
    }
  }

  for (const v1::Fact& race : races_) {
    const bool later = !own_race_ || race.id().sequence() > own_race_->id().sequence();
    if (IsOwn(race) && later) own_race_ = &race;
  }
  order_.emplace(races_);
  SetAsideClaims(facts);
}

// A time-out or a lack of memory may be the moment's fault, so it condemns nothing.
void Standings::AddFailure(v1::Fact& trial) {
  const v1::Failure::Kind kind = trial.trial().failure().kind();
  const bool unusable = kind == v1::Failure::COMPILE_ERROR || kind == v1::Failure::LAUNCH_ERROR ||
                        kind == v1::Failure::EXCEPTION;
  Record& record = records_[Identity(trial.trial().candidate())];
  record.misbehaved |= IsMisbehaviour(kind);
  if (!record.failure && (unusable || IsMisbehaviour(kind))) {
    record.failure = std::move(*trial.mutable_trial()->mutable_failure());
  }
  if (!IsOwn(trial)) return;
  const auto note = [&](uint64_t& last) { last = std::max(last, trial.id().sequence()); };
  note(record.failed_here);
  if (unusable) note(record.unusable_here);
  if (IsMisbehaviour(kind)) note(record.misbehaved_here);
}

void Standings::SetAsideClaims(const std::vector<v1::Fact>& facts) {
  if (std::ranges::all_of(races_, [&](const v1::Fact& race) { return IsOwn(race); })) return;
  for (const v1::Fact& fact : facts) {
    if (fact.trial().has_timing() && IsOwn(fact)) {
      claims_.AddOwn(fact.trial().candidate(), fact.trial().timing(), fact.trial().inputs_key());
    }
  }
  for (const v1::Fact& race : races_) {
    if (!IsOwn(race)) continue;
    for (const v1::Race::Entrant& entrant : race.race().entrants()) {
      claims_.AddOwn(entrant.candidate(), entrant.timing(), race.race().inputs_key());
    }
  }
  for (const v1::Fact& race : races_) {
    if (IsOwn(race)) continue;
    if (const auto contradiction = claims_.Contradiction(race.race())) {
      set_aside_[&race] = fmt::format("node {} claims that {} takes {}", race.id().origin(),
                                      FormatCandidate(WinnerOf(race.race())), *contradiction);
    }
  }
}

Standings::Decision Standings::Decide(const Test& legal) const {
  const auto decide = [&](bool credulous) {
    return order_->Decide(
        [&](const v1::Fact& race) {
          const v1::Candidate& winner = WinnerOf(race.race());
          return (credulous || !set_aside_.contains(&race)) && !IsQuarantined(winner) &&
                 !FailsHere(winner) && legal(winner);
        },
        [&](const v1::Fact& race, const v1::Fact& incumbent) {
          // Tuning here ends a winner's staleness, even if that winner could not finish the race.
          return HasMisbehaved(WinnerOf(incumbent.race())) ||
                 (IsOwn(race) && RevokedInformant(incumbent.race()) != nullptr);
        });
  };
  const v1::Fact* deciding = decide(false);
  Decision decision{.check = QuarantineToCheck(legal)};
  const auto ask_for = [&](PendingCheck::Kind kind, const v1::Candidate& winner, int most_checks) {
    if (decision.check || RecordOf(winner).checks_here >= most_checks) return;
    decision.check = PendingCheck{kind, winner};
  };

  // What decides on a node that believes every claim. It may be an honest race that beat a false
  // one.
  const v1::Fact* claimed = set_aside_.empty() ? nullptr : decide(true);
  if (const auto reason = set_aside_.find(claimed); reason != set_aside_.end()) {
    decision.set_aside = reason->second;
  }
  if (claimed != nullptr &&
      (deciding == nullptr || !decision.set_aside.empty() ||
       Identity(WinnerOf(claimed->race())) != Identity(WinnerOf(deciding->race())))) {
    ask_for(PendingCheck::kSetAside, WinnerOf(claimed->race()), kMostChecksOfAClaim);
  }
  if (deciding == nullptr) return decision;
  decision.race = &deciding->race();
  decision.stale = RevokedInformant(*decision.race) != nullptr;
  const v1::Candidate& winner = WinnerOf(*decision.race);
  if (!decision.stale && !IsOwn(*deciding) &&
      (!own_race_ || Identity(WinnerOf(own_race_->race())) != Identity(winner))) {
    ask_for(PendingCheck::kWinner, winner, 1);
  }
  return decision;
}

// One node may have a faulty device. What two have seen go wrong, a pass here does not outweigh.
std::optional<PendingCheck> Standings::QuarantineToCheck(const Test& legal) const {
  if (quarantines_.empty()) return std::nullopt;
  std::map<std::string, const v1::Candidate*> due;  // sorted, unlike the races
  for (const v1::Fact& race : races_) {
    const v1::Candidate& winner = WinnerOf(race.race());
    const Record& record = RecordOf(winner);
    if (record.quarantined_by.size() == 1 && !record.quarantined_by.contains(origin()) &&
        (record.disputed || HasPassedHere(winner)) && !FailsHere(winner) && legal(winner)) {
      due.emplace(Identity(winner), &winner);
    }
  }
  if (due.empty()) return std::nullopt;
  return PendingCheck{PendingCheck::kQuarantine, *due.begin()->second};
}

const v1::Race* Standings::Listed(const Test& current) const {
  const v1::Fact* deciding = order_->Decide(
      [&](const v1::Fact& race) {
        const v1::Candidate& winner = WinnerOf(race.race());
        return !set_aside_.contains(&race) && !IsQuarantined(winner) && current(winner);
      },
      [&](const v1::Fact& race, const v1::Fact& incumbent) {
        return HasMisbehaved(WinnerOf(incumbent.race())) || HasMovedOn(race, incumbent);
      });
  return deciding == nullptr ? nullptr : &deciding->race();
}

// Whether the race seems to have left the incumbent out because the template no longer allows it.
bool Standings::HasMovedOn(const v1::Fact& race, const v1::Fact& incumbent) const {
  const v1::Candidate& winner = WinnerOf(incumbent.race());
  const bool edited = std::ranges::any_of(race.race().entrants(), [&](const auto& entrant) {
    return entrant.candidate().kernel() == winner.kernel() &&
           entrant.candidate().kernel_key() != winner.kernel_key();
  });
  // A quarantine that has gone since explains it too.
  const bool was_barred = RecordOf(winner).disputed_here || RevokedInformant(race.race());
  return edited || (!was_barred && (IsOwn(race) || race.id().origin() == incumbent.id().origin()));
}

const v1::Race* Standings::Deciding() const {
  return Listed([](const v1::Candidate&) { return true; });
}

Standings::Decision Standings::DecidingOrStale(const Test& current) const {
  if (const v1::Race* race = Listed(current)) return {race, RevokedInformant(*race) != nullptr};
  const v1::Race* race = Deciding();
  return {race, race != nullptr};
}

std::optional<v1::Result> Standings::StoredResult(const v1::Context& context) const {
  const v1::Race* race = Deciding();
  if (race == nullptr) return std::nullopt;
  v1::Result result = ResultOf(context, FactOf(*race));
  result.set_informed_by_revoked(RevokedInformant(*race) != nullptr);
  return result;
}

const v1::Fact& Standings::FactOf(const v1::Race& race) const {
  return *std::ranges::find(races_, &race, [](const v1::Fact& fact) { return &fact.race(); });
}

const std::string* Standings::WhySetAside(const v1::Fact& race) const {
  const auto reason = set_aside_.find(&race);
  return reason == set_aside_.end() ? nullptr : &reason->second;
}

// Races of older versions name only those that they supersede.
const std::string* Standings::RevokedInformant(const v1::Race& race) const {
  for (const std::string& origin : race.informed_by()) {
    if (observer_.revoked.contains(origin)) return &origin;
  }
  for (const v1::FactId& older : race.supersedes()) {
    if (observer_.revoked.contains(older.origin())) return &older.origin();
  }
  return nullptr;
}

std::vector<v1::FactId> Standings::Heads() const {
  std::set<FactKey> named;
  for (const v1::Fact& fact : races_) {
    for (const v1::FactId& older : fact.race().supersedes()) named.insert(KeyOf(older));
  }
  std::vector<v1::FactId> heads;
  for (const v1::Fact& fact : races_) {
    if (!named.contains(KeyOf(fact.id()))) heads.push_back(fact.id());
  }
  return heads;
}

bool Standings::Believes(const v1::Fact& trial) const {
  if (IsOwn(trial) || !trial.trial().has_timing()) return true;
  return !claims_.Contradiction(trial.trial()) &&
         std::ranges::none_of(set_aside_, [&](const auto& entry) {
           return entry.first->id().origin() == trial.id().origin();
         });
}

const Standings::Record& Standings::RecordOf(const v1::Candidate& candidate) const {
  static const Record none{};
  const auto record = records_.empty() ? records_.end() : records_.find(Identity(candidate));
  return record == records_.end() ? none : record->second;
}

std::set<std::string> Standings::QuarantinedBy(const v1::Candidate& candidate) const {
  return RecordOf(candidate).quarantined_by;
}

bool Standings::IsQuarantined(const v1::Candidate& candidate) const {
  return !quarantines_.empty() && !RecordOf(candidate).quarantined_by.empty();
}

bool Standings::HasMisbehaved(const v1::Candidate& candidate) const {
  const Record& record = RecordOf(candidate);
  return record.misbehaved && !record.disputed_here;
}

const v1::Failure* Standings::FailureOf(const v1::Candidate& candidate) const {
  const std::optional<v1::Failure>& failure = RecordOf(candidate).failure;
  return failure ? &*failure : nullptr;
}

bool Standings::HasPassed(const v1::Candidate& candidate) const {
  return RecordOf(candidate).verified || std::ranges::any_of(races_, [&](const v1::Fact& race) {
           return FindEntrant(race.race(), candidate) != nullptr;
         });
}

uint64_t Standings::LastPassHere(const v1::Candidate& candidate) const {
  uint64_t last = RecordOf(candidate).verified_here;
  for (const v1::Fact& race : races_) {
    if (IsOwn(race) && race.id().sequence() > last && FindEntrant(race.race(), candidate)) {
      last = race.id().sequence();
    }
  }
  return last;
}

// After a pass, a failure to build or to finish counts only if a race then went on without it.
bool Standings::FailsHere(const v1::Candidate& candidate) const {
  const Record& record = RecordOf(candidate);
  if (record.failed_here == 0) return false;
  const uint64_t passed = LastPassHere(candidate);
  const bool left_out = own_race_ != nullptr && own_race_->id().sequence() > record.failed_here;
  return record.misbehaved_here > passed || (record.unusable_here > 0 && passed == 0) ||
         (record.failed_here > passed && left_out);
}

std::string DefaultKernelOf(const v1::Race& race) {
  const auto usual = std::ranges::find_if(race.entrants(), &v1::Race::Entrant::is_default);
  return usual == race.entrants().end() ? "" : usual->candidate().kernel();
}

v1::Result ResultOf(const v1::Context& context, const v1::Race& race) {
  v1::Result result;
  *result.mutable_context() = context;
  *result.mutable_candidate() = race.entrants(0).candidate();
  *result.mutable_timing() = race.entrants(0).timing();
  result.set_flops(race.flops());
  result.set_bytes(race.bytes());
  result.set_unverified(race.unverified());
  for (const v1::Race::Entrant& entrant : race.entrants()) {
    if (entrant.is_default()) result.set_default_time_us(entrant.timing().median_us());
  }
  return result;
}

v1::Result ResultOf(const v1::Context& context, const v1::Fact& fact) {
  v1::Result result = ResultOf(context, fact.race());
  result.set_raced_unix_ms(fact.recorded_unix_ms());
  return result;
}

bool IsLater(const v1::Result& result, const v1::Result& other) {
  const auto rank = [](const v1::Result& each) {
    return std::pair(each.raced_unix_ms(), std::string_view(each.context().toolchain()));
  };
  return rank(result) > rank(other);
}

}  // namespace warptune
