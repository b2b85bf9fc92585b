#include "server/lookup/explain.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/text.h"
#include "server/lookup/differences.h"
#include "server/lookup/policy.h"
#include "tuner/build/failure.h"

namespace warptune {
namespace {

using v1::Prospect;

// Of each kind of prospect, besides the chosen one.
constexpr size_t kProspectsShown = 5;

struct Judgement {
  Prospect::Verdict verdict;
  std::string reason;
};

std::string FirstLineOf(const v1::Failure& failure) {
  const std::string& message = failure.message();
  return fmt::format("{}: {}", FailureName(failure.kind()),
                     Printable(message.substr(0, message.find('\n')), 200));
}

bool HaveSameShape(const v1::Context& a, const v1::Context& b) {
  const auto &ours = a.problem().shape(), &theirs = b.problem().shape();
  return ours.size() == theirs.size() && std::ranges::all_of(ours, [&](const auto& size) {
           return theirs.contains(size.first) && theirs.at(size.first) == size.second;
         });
}

class Explainer {
 public:
  Explainer(const Space& space, Store& store) : space_(space), store_(store) {}

  v1::ExplainResponse Run(Neighbourhood& neighbourhood) && {
    DescribeKey();
    try {
      choice_ = chooser_.Choose(neighbourhood);
      *response_.mutable_answer() = ResponseOf(*choice_, space_);
    } catch (const Error& error) {
      response_.set_error(Printable(error.what()));
    }
    WeighNeighbours(neighbourhood);
    WeighOwnRaces();
    WeighOtherProblems();
    WeighDefault();
    // The chosen one, this problem's own, the neighbours, and the rest.
    std::ranges::stable_sort(*response_.mutable_prospects(), {}, [&](const Prospect& each) {
      return std::pair(each.verdict() != Prospect::CHOSEN,
                       ContextKey(each.result().context()) != response_.context_key());
    });
    return std::move(response_);
  }

 private:
  void DescribeKey() {
    *response_.mutable_context() = here_;
    response_.set_context_key(ContextKey(here_));
    for (const Kernel& kernel : problem_.source().kernels) {
      v1::ExplainResponse::Kernel& entry = *response_.add_kernels();
      entry.set_name(kernel.name);
      entry.set_key(kernel.key);
      entry.set_objection(Objection(kernel, problem_).value_or(""));
    }
    response_.set_trials(
        store_.Facts(response_.context_key(), FactKind::kTiming | FactKind::kFailure).size());
  }

  bool Matches(v1::LookupResponse::Match match) const { return choice_ && choice_->match == match; }

  Prospect& Add(const v1::Context& there, const v1::Fact& race, const Judgement& judgement) {
    Prospect& prospect = *response_.add_prospects();
    prospect.set_verdict(judgement.verdict);
    prospect.set_reason(judgement.reason);
    *prospect.mutable_result() = ResultOf(there, race);
    if (judgement.verdict == Prospect::OTHER_PROBLEM) return prospect;
    for (std::string& change : ChangesSince(there, race.race(), problem_)) {
      prospect.add_changes(std::move(change));
    }
    return prospect;
  }

  // Why a configuration is of no use for this problem, whichever race it won.
  std::optional<Judgement> Fault(const v1::Candidate& candidate) const {
    if (std::string objection = ObjectionTo(candidate, space_); !objection.empty()) {
      return Judgement{Prospect::ILLEGAL, std::move(objection)};
    }
    const v1::Candidate current = Renewed(problem_.source(), candidate);
    const v1::Failure* failure = chooser_.standings().FailureOf(current);
    if (failure == nullptr) return std::nullopt;
    const bool quarantined = chooser_.standings().IsQuarantined(current);
    return Judgement{Prospect::FAILED, fmt::format("{} this problem, with {}",
                                                   quarantined ? "quarantined for" : "it failed on",
                                                   FirstLineOf(*failure))};
  }

  Judgement Judge(const Loan& loan, const StoredContext& there, const Standings& theirs) const {
    const v1::Candidate& winner = loan.race->entrants(0).candidate();
    const v1::Candidate current = Renewed(problem_.source(), winner);
    if (loan.out_of_reach) {
      return {Prospect::OUTRANKED, "it is too far off, where the template has another default"};
    }
    std::optional<Judgement> fault = Fault(winner);
    if (const v1::Failure* failure = theirs.FailureOf(current); failure != nullptr && !fault) {
      fault = {Prospect::FAILED, "it has since failed there, with " + FirstLineOf(*failure)};
    }
    if (!loan.choice) return fault.value_or(Judgement{Prospect::ILLEGAL, "it cannot be planned"});

    if (!Matches(v1::LookupResponse::EXACT) && choice_ && choice_->tuned_for &&
        ContextKey(*choice_->tuned_for) == there.key) {
      if (loan.choice->point == space_.Find(current) || !fault) {
        return {Prospect::CHOSEN, "it is the closest winner that is legal here"};
      }
      return {Prospect::CHOSEN, "its race is the closest, and a runner-up stands in, since " +
                                    FormatCandidate(winner) + " will not do: " + fault->reason};
    }
    const bool stale = !ChangesSince(there.context, *loan.race, problem_).empty();
    return {stale ? Prospect::STALE : Prospect::OUTRANKED,
            Matches(v1::LookupResponse::EXACT) ? "the problem has a current winner of its own"
            : choice_                          ? "another is closer"
                                               : "the lookup fails"};
  }

  void WeighNeighbours(Neighbourhood& neighbourhood) {
    size_t shown = 0;
    for (const auto& neighbour : neighbourhood.Find(here_, Chooser::kNeighboursTried)) {
      const StoredContext& there = *neighbour.tuned;
      const Standings theirs(store_.Facts(there.key, kDecisiveFacts));
      const Loan loan = chooser_.Borrow(neighbour, theirs);
      if (loan.race == nullptr) continue;
      const Judgement judgement = Judge(loan, there, theirs);
      const bool own = there.key == response_.context_key();
      if (judgement.verdict != Prospect::CHOSEN && !own && shown++ >= kProspectsShown) continue;
      const v1::Fact& race = theirs.FactOf(*loan.race);
      Add(there.context, race, judgement).set_distance(loan.distance);
      if (own) shown_winners_.insert(NameOf(race));
    }
  }

  static std::string NameOf(const v1::Fact& race) {
    const v1::Candidate& winner = race.race().entrants(0).candidate();
    return winner.kernel_key() + FormatCandidate(winner);
  }

  Judgement JudgeOwn(const v1::Fact& race) const {
    const v1::Candidate& winner = race.race().entrants(0).candidate();
    if (!IsCurrent(problem_.source(), winner)) {
      return {Prospect::STALE, "it won as another version of its kernel"};
    }
    if (std::optional<Judgement> fault = Fault(winner)) return *fault;
    const auto is_this = [&](const v1::FactId& id) {
      return id.origin() == race.id().origin() && id.sequence() == race.id().sequence();
    };
    return {Prospect::OUTRANKED,
            std::ranges::any_of(chooser_.standings().Heads(), is_this)
                ? "its race ran apart from the deciding one, and gained no more over the default"
                : "a later race superseded it"};
  }

  void WeighOwnRaces() {
    const Standings& standings = chooser_.standings();
    if (const v1::Race* deciding = chooser_.OwnRace()) {
      const v1::Fact& race = standings.FactOf(*deciding);
      Add(here_, race, {Prospect::CHOSEN, "it won this problem's deciding race"});
      shown_winners_.insert(NameOf(race));
    }
    for (const v1::Fact& race : std::views::reverse(standings.races())) {
      if (shown_winners_.size() > kProspectsShown) break;
      if (shown_winners_.insert(NameOf(race)).second) Add(here_, race, JudgeOwn(race));
    }
  }

  // A result that is never used, since it was tuned with another flag, is hard to notice otherwise.
  void WeighOtherProblems() {
    std::multimap<size_t, StoredContext> closest;
    for (StoredContext& there : ContextsRaced(store_.database(), here_.template_name())) {
      if (!HaveSameShape(there.context, here_) || AreNeighbours(there.context, here_)) continue;
      const size_t differences = Differences(there.context, here_).size();
      closest.emplace(differences, std::move(there));
    }
    size_t shown = 0;
    for (const auto& [differences, there] : closest) {
      const Standings theirs(store_.Facts(there.key, FactKind::kRace | FactKind::kQuarantine));
      const v1::Race* race = theirs.Deciding();
      if (race == nullptr) continue;
      if (shown++ == kProspectsShown) break;
      Add(there.context, theirs.FactOf(*race),
          {Prospect::OTHER_PROBLEM, "its " + Join(Differences(there.context, here_), "; its ")});
    }
  }

  void WeighDefault() {
    const auto add = [&](const Point& point, const Judgement& judgement) {
      Prospect& prospect = *response_.add_prospects();
      prospect.set_verdict(judgement.verdict);
      prospect.set_reason(judgement.reason);
      *prospect.mutable_result()->mutable_candidate() = space_.ToCandidate(point);
    };
    const std::optional<Point> declared = space_.Default();
    if (!declared) return;
    if (const std::optional<Judgement> fault = Fault(space_.ToCandidate(*declared))) {
      add(*declared, *fault);
    } else if (!Matches(v1::LookupResponse::DEFAULT)) {
      add(*declared, {Prospect::OUTRANKED, choice_ ? "a winner goes first" : "the lookup fails"});
    }
    if (Matches(v1::LookupResponse::DEFAULT)) {
      add(choice_->point, {Prospect::CHOSEN, "there is no winner to use or to borrow"});
    }
  }

  const Space& space_;
  const Problem& problem_ = space_.problem();
  const v1::Context& here_ = problem_.context();
  Store& store_;
  const Chooser chooser_{space_, store_};
  std::optional<Choice> choice_;
  std::set<std::string> shown_winners_;  // of this problem's own races
  v1::ExplainResponse response_;
};

}  // namespace

v1::ExplainResponse ExplainLookup(const Space& space, Store& store, Neighbourhood& neighbourhood) {
  return Explainer(space, store).Run(neighbourhood);
}

}  // namespace warptune
