#include "server/lookup/policy.h"

#include <algorithm>

#include "expr/substitution.h"
#include "server/read_standings.h"
#include "tuner/measure/setup.h"

namespace warptune {
namespace {

using v1::LookupResponse;

constexpr size_t kNeighboursTried = 32;

// If a race's winner will not do here, an entrant this close to it may stand in.
constexpr double kRunnerUpSlowdown = 1.1;

// When this many in the default's place were wrong elsewhere, or lack evidence, the fault is likely
// the kernel's. Trying on is then a search's job.
constexpr int kMostDoubtfulDefaults = 16;

}  // namespace

Chooser::Chooser(const Space& space, const LookupSources& sources, Terms terms)
    : space_(space),
      store_(sources.store),
      neighbourhood_(sources.neighbourhood),
      records_(sources.records),
      plans_(sources.plans),
      models_(sources.models),
      binaries_(sources.binaries),
      terms_(terms),
      key_(ContextKey(here_)),
      standings_(ReadStandings(store_, key_, problem_)) {
  if (Admits(terms_.at_best, LookupResponse::EXACT)) AddOwnWinner();
}

Contender& Chooser::Choose() {
  Ranking ranking = RankGathered();
  if (ranking.chosen) return contenders_[*ranking.chosen];
  ranking = RankWithoutModel();
  const size_t usual = *ranking.chosen;
  const double distance =
      offers_[usual].kind == Offer::kWinner ? ranking.distances[usual] : INFINITY;
  const double regret = AddPredictions(usual);
  Contender& chosen = contenders_[*RankGathered().chosen];
  chosen.response.set_expected_gain(ExpectedGain(regret, distance));
  return chosen;
}

// It has chosen one, or else it throws.
Ranking Chooser::RankWithoutModel() {
  Ranking ranking;
  RequireRoomToRun(problem_, plans_.OfReference(problem_)->plan);
  // Rank() only ever adds to a neighbour's distance.
  while (const Neighbourhood::Neighbour* next = NextNeighbour()) {
    if (ranking.chosen && ranking.distances[*ranking.chosen] <= next->distance) break;
    AddNextNeighbour();
    ranking = RankGathered();
  }
  if (!ranking.chosen) {
    AddDefaults();
    ranking = RankGathered();
  }
  if (!ranking.chosen) {
    space_.RequirePoints();
    AddReference();
    ranking = RankGathered();
  }
  if (ranking.chosen) return ranking;
  throw Failed(
      "{} has no configuration that is known to be right for this problem, and no reference to run "
      "instead; `warptune explain` says why",
      problem_.source().name);
}

Ranking Chooser::RankAll() {
  while (NextNeighbour() != nullptr) AddNextNeighbour();
  AddDefaults();
  return RankGathered();
}

Ranking Chooser::RankGathered() {
  const auto has_regime = [](const Offer& offer) { return !offer.default_kernel.empty(); };
  const std::string default_kernel = std::ranges::any_of(offers_, has_regime) && DeclaredDefault()
                                         ? space_.kernels()[DeclaredDefault()->kernel].kernel().name
                                         : "";
  return Rank(offers_, default_kernel, [&](size_t offer) { return ObjectionTo(offer); });
}

const std::optional<Point>& Chooser::DeclaredDefault() {
  if (!declared_default_) declared_default_.emplace(space_.Default());
  return *declared_default_;
}

Contender Chooser::NewContender(LookupResponse::Match match, v1::Candidate candidate) const {
  Contender contender;
  contender.response.set_match(match);
  *contender.response.mutable_candidate() = std::move(candidate);
  *contender.response.mutable_context() = here_;
  return contender;
}

void Chooser::Add(Offer offer, Contender contender) {
  offers_.push_back(std::move(offer));
  contenders_.push_back(std::move(contender));
}

void Chooser::AddOwnWinner() {
  if (standings_->races().empty()) return;
  decision_ =
      standings_->Decide([&](const auto& winner) { return space_.Find(winner).has_value(); });
  const v1::Race* race = decision_.race;
  if (race == nullptr || decision_.stale) return;
  const v1::Race::Entrant& winner = race->entrants(0);
  Contender own = NewContender(LookupResponse::EXACT, winner.candidate());
  *own.response.mutable_tuned_for() = here_;
  own.response.set_verified(!race->unverified() && standings_->HasPassedHere(winner.candidate()));
  own.response.set_time_us(winner.timing().median_us());
  own.response.mutable_precedence()->set_default_kernel(DefaultKernelOf(*race));
  own.race = race;
  own.standings = standings_;
  own.planned = plans_.OfPoint(space_, *space_.Find(winner.candidate()));
  AddEvidence(own, records_.Of(problem_, winner.candidate()));
  Add({.own = true}, std::move(own));
}

const Neighbourhood::Neighbour* Chooser::NextNeighbour() {
  if (!Admits(terms_.at_best, LookupResponse::NEAREST)) return nullptr;
  if (!neighbours_) neighbours_ = neighbourhood_.Find(here_, kNeighboursTried);
  return neighbours_added_ < neighbours_->size() ? &(*neighbours_)[neighbours_added_] : nullptr;
}

void Chooser::AddNextNeighbour() {
  const Neighbourhood::Neighbour& neighbour = (*neighbours_)[neighbours_added_++];
  const auto& [key, there] = *neighbour.tuned;
  const Template& source = problem_.source();
  const auto theirs = key == key_ ? standings_ : ReadStandings(store_, key, there);
  const Standings::Decision decision =
      theirs->DecidingOrStale([&](const auto& winner) { return IsCurrent(source, winner); });
  const v1::Race* race = decision.race;
  const bool older_source = decision.stale;
  if (race == nullptr || (key == key_ && !older_source)) return;

  const Offer offer{.distance = neighbour.distance,
                    .older_source = older_source,
                    .default_kernel = DefaultKernelOf(*race)};
  const double slowest_us = kRunnerUpSlowdown * race->entrants(0).timing().median_us();
  for (const v1::Race::Entrant& entrant : race->entrants()) {
    if (entrant.timing().median_us() > slowest_us) continue;
    const bool sibling =
        !IsCurrent(source, entrant.candidate()) || theirs->RevokedInformant(*race) != nullptr ||
        there.device_key() != here_.device_key() || there.toolchain() != here_.toolchain();
    Contender lent = NewContender(sibling ? LookupResponse::SIBLING : LookupResponse::NEAREST,
                                  Renewed(source, entrant.candidate()));
    *lent.response.mutable_tuned_for() = there;
    lent.response.mutable_precedence()->set_default_kernel(offer.default_kernel);
    lent.response.mutable_precedence()->set_older_source(older_source);
    lent.race = race;
    lent.standings = theirs;
    Add(offer, std::move(lent));
  }
}

Contender Chooser::NewDefault(const Point& point) const {
  Contender usual = NewContender(LookupResponse::DEFAULT, space_.ToCandidate(point));
  const Kernel& kernel = space_.kernel(point.kernel);
  v1::Precedence& precedence = *usual.response.mutable_precedence();
  precedence.set_kernel_index(&kernel - problem_.source().kernels.data());
  if (kernel.default_when) {
    *precedence.mutable_default_when() =
        Substitute(kernel.default_when->tree, problem_.build_scope());
  }
  return usual;
}

// The declared one; and if that will not do, the first in its place that will.
void Chooser::AddDefaults() {
  if (std::exchange(defaults_added_, true)) return;
  if (!Admits(terms_.at_best, LookupResponse::DEFAULT) || !DeclaredDefault()) return;
  Add({.kind = Offer::kDefault}, NewDefault(*DeclaredDefault()));
  if (!ObjectionTo(offers_.size() - 1)) return;
  int doubtful = 0;
  space_.Default([&](const Point& point) {
    Contender other = Examined(point);
    if (!other.objection) {
      Add({.kind = Offer::kDefault, .place = 1}, std::move(other));
      return true;
    }
    return other.objection->verdict == v1::Prospect::FAILED &&
           !standings_->IsCondemned(other.response.candidate()) &&
           ++doubtful == kMostDoubtfulDefaults;
  });
}

void Chooser::AddReference() {
  const Template& source = problem_.source();
  if (source.standard != Standard::kReference) return;
  v1::Candidate candidate;
  candidate.set_kernel(source.reference.name);
  candidate.set_kernel_key(source.reference.key);
  Add({.kind = Offer::kReference}, NewContender(LookupResponse::REFERENCE, std::move(candidate)));
}

const Kernel* KernelOf(const Template& source, const v1::Candidate& candidate) {
  const auto kernel = std::ranges::find(source.kernels, candidate.kernel(), &Kernel::name);
  return kernel == source.kernels.end() ? nullptr : &*kernel;
}

bool IsCurrent(const Template& source, const v1::Candidate& candidate) {
  const Kernel* kernel = KernelOf(source, candidate);
  return kernel != nullptr && kernel->key == candidate.kernel_key();
}

v1::Candidate Renewed(const Template& source, v1::Candidate candidate) {
  if (const Kernel* kernel = KernelOf(source, candidate)) candidate.set_kernel_key(kernel->key);
  return candidate;
}

}  // namespace warptune
