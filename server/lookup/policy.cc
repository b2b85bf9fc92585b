#include "server/lookup/policy.h"

#include <algorithm>

#include "runtime/layout.h"
#include "tuner/measure/setup.h"

namespace warptune {
namespace {

// If a race's winner is not legal here, an entrant this close to it may stand in.
constexpr double kRunnerUpSlowdown = 1.1;

// These are in doublings of one dimension. Where a template defaults to another kernel, its author
// saw another kind of problem: what won there counts as further off, and from afar not at all.
constexpr double kOlderSourceDistance = 0.5;
constexpr double kOtherRegimeDistance = 1;
constexpr double kOtherRegimeReach = 4;

}  // namespace

v1::LookupResponse ResponseOf(const Choice& choice, const Space& space) {
  v1::LookupResponse response;
  response.set_match(choice.match);
  response.set_verified(choice.verified);
  response.set_time_us(choice.time_us);
  *response.mutable_candidate() = space.ToCandidate(choice.point);
  *response.mutable_context() = space.problem().context();
  if (choice.tuned_for) *response.mutable_tuned_for() = *choice.tuned_for;
  return response;
}

Chooser::Chooser(const Space& space, Store& store)
    : space_(space),
      store_(store),
      key_(ContextKey(here_)),
      standings_(store.Facts(key_, kDecisiveFacts)) {}

Choice Chooser::Choose(Neighbourhood& neighbourhood) const {
  if (std::optional<Choice> exact = Exact()) return *std::move(exact);
  RequireRoomToRun(problem_);
  if (std::optional<Choice> near = Nearest(neighbourhood)) return *std::move(near);
  if (std::optional<Choice> usual = Default()) return *std::move(usual);
  space_.RequirePoints();
  throw Failed("{} has no winner for this problem, and no default that is not known to fail",
               problem_.source().name);
}

// Only a quarantine deposes a winner on other nodes: a failed build may be this node's fault.
const v1::Race* Chooser::OwnRace() const {
  return standings_.Deciding([&](const v1::Candidate& winner) {
    if (!space_.Find(winner)) return false;
    const std::string origin = store_.Origin();
    return !standings_.HasFailedOn(origin, winner) || standings_.HasPassedOn(origin, winner);
  });
}

std::optional<Choice> Chooser::Exact() const {
  const v1::Race* race = OwnRace();
  if (race == nullptr) return std::nullopt;
  const v1::Race::Entrant& winner = race->entrants(0);
  const Point point = *space_.Find(winner.candidate());
  return Choice{.match = v1::LookupResponse::EXACT,
                .point = point,
                .planned = PlanPoint(space_, point),
                .tuned_for = here_,
                .verified = standings_.HasPassedOn(store_.Origin(), winner.candidate()),
                .time_us = winner.timing().median_us()};
}

std::optional<Choice> Chooser::Nearest(Neighbourhood& neighbourhood) const {
  Loan best;
  for (const Neighbourhood::Neighbour& neighbour : neighbourhood.Find(here_, kNeighboursTried)) {
    if (best.choice && best.distance <= neighbour.distance) break;
    const Standings theirs(store_.Facts(neighbour.tuned->key, kDecisiveFacts));
    Loan loan = Borrow(neighbour, theirs);
    if (loan.choice && (!best.choice || loan.distance < best.distance)) best = std::move(loan);
  }
  return std::move(best.choice);
}

Loan Chooser::Borrow(const Neighbourhood::Neighbour& neighbour, const Standings& theirs) const {
  const auto& [key, there] = *neighbour.tuned;
  const Template& source = problem_.source();
  const auto [race, older_source] =
      theirs.DecidingOrStale([&](const auto& winner) { return IsCurrent(source, winner); });
  if (race == nullptr || (key == key_ && !older_source)) return {};

  const bool other_regime = IsOtherRegime(*race);
  Loan loan{.race = race,
            .distance = neighbour.distance + (older_source ? kOlderSourceDistance : 0) +
                        (other_regime ? kOtherRegimeDistance : 0),
            .out_of_reach = other_regime && neighbour.distance > kOtherRegimeReach};
  if (loan.out_of_reach) return loan;

  const double slowest_us = kRunnerUpSlowdown * race->entrants(0).timing().median_us();
  for (const v1::Race::Entrant& entrant : race->entrants()) {
    if (entrant.timing().median_us() > slowest_us) continue;
    const v1::Candidate candidate = Renewed(source, entrant.candidate());
    const std::optional<Point> point = space_.Find(candidate);
    // What failed there earlier and won later has passed there.
    const bool failed_there =
        theirs.IsQuarantined(candidate) || (older_source && theirs.IsCondemned(candidate));
    std::optional<Planned> planned = point && !failed_there ? PlanIfUsable(*point) : std::nullopt;
    if (!planned) continue;
    const bool sibling = !IsCurrent(source, entrant.candidate()) ||
                         there.device_key() != here_.device_key() ||
                         there.toolchain() != here_.toolchain();
    const auto match = sibling ? v1::LookupResponse::SIBLING : v1::LookupResponse::NEAREST;
    loan.choice = {match, *point, *std::move(planned), there};
    break;
  }
  return loan;
}

std::optional<Choice> Chooser::Default() const {
  std::optional<Planned> planned;
  const std::optional<Point> point = space_.Default([&](const Point& each) {
    planned = PlanIfUsable(each);
    return planned.has_value();
  });
  if (!point) return std::nullopt;
  return Choice{v1::LookupResponse::DEFAULT, *point, *std::move(planned)};
}

std::optional<Planned> Chooser::PlanIfUsable(const Point& point) const {
  if (standings_.IsCondemned(space_.ToCandidate(point))) return std::nullopt;
  try {
    Planned planned = PlanPoint(space_, point);
    CheckLimits(planned.plan, problem_.scope(), problem_.device());
    return planned;
  } catch (const KernelError&) {
    return std::nullopt;
  }
}

bool Chooser::IsOtherRegime(const v1::Race& race) const {
  if (!regime_) {
    const std::optional<Point> usual = space_.Default();
    regime_ = usual ? space_.kernels()[usual->kernel].kernel().name : "";
  }
  return !regime_->empty() && std::ranges::any_of(race.entrants(), [&](const auto& each) {
    return each.is_default() && each.candidate().kernel() != *regime_;
  });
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
