#include "server/lookup/explain.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/text.h"
#include "server/lookup/differences.h"
#include "server/lookup/policy.h"
#include "server/read_standings.h"

namespace warptune {
namespace {

using v1::Prospect;

// Of each kind of prospect, besides the chosen one.
constexpr size_t kProspectsShown = 5;

class Explainer {
 public:
  Explainer(const Space& space, const LookupSources& sources)
      : space_(space), store_(sources.store), chooser_(space, sources) {}

  v1::ExplainResponse Run() && {
    DescribeKey();
    try {
      *response_.mutable_answer() = chooser_.Choose().response;
    } catch (const Error& error) {
      response_.set_error(Printable(error.what()));
    }
    ranking_ = chooser_.RankAll();
    ShowRankedRaces();
    WeighOwnRaces();
    WeighOtherProblems();
    ShowDefaults();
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

  std::vector<std::string> ChangesTo(const v1::Context& there, const Standings& standings,
                                     const v1::Race& race) const {
    std::vector<std::string> changes = ChangesSince(there, race, problem_);
    if (const std::string* origin = standings.RevokedInformant(race)) {
      changes.push_back("node " + *origin + ", whose facts it relied on, was revoked");
    }
    return changes;
  }

  Prospect& Add(const v1::Context& there, const Standings& standings, const v1::Fact& race,
                const Judgement& judgement) {
    Prospect& prospect = *response_.add_prospects();
    prospect.set_verdict(judgement.verdict);
    prospect.set_reason(judgement.reason);
    *prospect.mutable_result() = ResultOf(there, race);
    if (judgement.verdict == Prospect::OTHER_PROBLEM) return prospect;
    for (std::string& change : ChangesTo(there, standings, race.race())) {
      prospect.add_changes(std::move(change));
    }
    return prospect;
  }

  // The ranking's, but that it tells of any objection to one that was outranked anyway.
  Judgement JudgementOf(size_t contender) {
    const Judgement& judgement = ranking_.judgements[contender];
    if (judgement.verdict == Prospect::OUTRANKED) {
      const v1::LookupResponse& answer = response_.answer();
      if (answer.predicted() &&
          Identity(answer.candidate()) == Identity(contenders_[contender].response.candidate())) {
        return {Prospect::OUTRANKED, "the model has chosen the same configuration"};
      }
      return chooser_.ObjectionTo(contender).value_or(judgement);
    }
    if (judgement.verdict == Prospect::CHOSEN && !response_.has_answer()) {
      return {Prospect::OUTRANKED, "the lookup fails"};
    }
    return judgement;
  }

  // Of a race, whose entrants follow its winner among the contenders.
  Judgement JudgeRace(size_t winner) {
    const Contender& first = contenders_[winner];
    Judgement judgement = JudgementOf(winner);
    if (response_.has_answer() && ranking_.chosen != winner &&
        contenders_[*ranking_.chosen].race == first.race) {
      return {Prospect::CHOSEN, "its race is the closest, and a runner-up stands in, since " +
                                    FormatCandidate(first.response.candidate()) +
                                    " will not do: " + judgement.reason};
    }
    if (judgement.verdict == Prospect::OUTRANKED &&
        !ChangesTo(first.response.tuned_for(), *first.standings, *first.race).empty()) {
      judgement.verdict = Prospect::STALE;
    }
    return judgement;
  }

  void ShowRankedRaces() {
    size_t shown = 0;
    for (size_t index = 0; index < contenders_.size(); ++index) {
      const Contender& contender = contenders_[index];
      if (contender.race == nullptr) continue;
      if (index > 0 && contender.race == contenders_[index - 1].race) continue;
      const v1::Context& there = contender.response.tuned_for();
      const Judgement judgement = JudgeRace(index);
      const bool own = ContextKey(there) == response_.context_key();
      if (judgement.verdict != Prospect::CHOSEN && !own && shown++ >= kProspectsShown) continue;
      const v1::Fact& race = contender.standings->FactOf(*contender.race);
      Prospect& prospect = Add(there, *contender.standings, race, judgement);
      if (contender.response.match() != v1::LookupResponse::EXACT) {
        prospect.set_distance(ranking_.distances[index]);
      }
      if (own) shown_winners_.insert(NameOf(race));
    }
  }

  // A winner shows once, but a claim that was set aside also shows apart from its other races.
  std::string NameOf(const v1::Fact& race) const {
    return Identity(WinnerOf(race.race())) + (standings_.WhySetAside(race) ? " set aside" : "");
  }

  Judgement JudgeOwn(const v1::Fact& race) const {
    const v1::Candidate& winner = WinnerOf(race.race());
    if (!IsCurrent(problem_.source(), winner)) {
      return {Prospect::STALE, "it won as another version of its kernel"};
    }
    if (const std::string* why = standings_.WhySetAside(race)) return {Prospect::SET_ASIDE, *why};
    if (std::optional<Judgement> fault = chooser_.ObjectionTo(winner)) return *fault;
    const v1::Race* deciding = chooser_.decision().race;
    if (deciding == nullptr || standings_.FailsHere(winner)) {
      return {Prospect::FAILED, "it has since failed on this node"};
    }
    const v1::Fact& decider = standings_.FactOf(*deciding);
    if (standings_.Follows(decider, race)) {
      return {Prospect::OUTRANKED, "a later race superseded it"};
    }
    return {Prospect::OUTRANKED,
            standings_.Follows(race, decider)
                ? "its race came later, but left out the winner that it would displace"
                : "neither its race nor the deciding one knew of the other, and it did no better"};
  }

  void WeighOwnRaces() {
    for (const v1::Fact& race : std::views::reverse(standings_.races())) {
      if (shown_winners_.size() > kProspectsShown) break;
      if (shown_winners_.insert(NameOf(race)).second) Add(here_, standings_, race, JudgeOwn(race));
    }
  }

  // A result that is never used, since it was tuned with another flag, is hard to notice otherwise.
  void WeighOtherProblems() {
    const Shape shape = ShapeOf(here_.problem());
    std::multimap<size_t, StoredContext> closest;
    for (StoredContext& there :
         ContextsWith(store_.database(), here_.template_name(), FactKind::kRace)) {
      if (ShapeOf(there.context.problem()) != shape || AreNeighbours(there.context, here_))
        continue;
      const size_t differences = Differences(there.context, here_).size();
      closest.emplace(differences, std::move(there));
    }
    size_t shown = 0;
    for (const auto& [differences, there] : closest) {
      const auto theirs = ReadStandings(store_, there.key, there.context);
      const v1::Race* race = theirs->Deciding();
      if (race == nullptr) continue;
      if (shown++ == kProspectsShown) break;
      Add(there.context, *theirs, theirs->FactOf(*race),
          {Prospect::OTHER_PROBLEM, "its " + Join(Differences(there.context, here_), "; its ")});
    }
  }

  // And the model's choices, and the reference if it came to that.
  void ShowDefaults() {
    for (size_t index = 0; index < contenders_.size(); ++index) {
      if (contenders_[index].race != nullptr) continue;
      const Judgement judgement = JudgementOf(index);
      Prospect& prospect = *response_.add_prospects();
      prospect.set_verdict(judgement.verdict);
      prospect.set_reason(judgement.reason);
      prospect.set_predicted(contenders_[index].response.predicted());
      *prospect.mutable_result()->mutable_candidate() = contenders_[index].response.candidate();
    }
  }

  const Space& space_;
  const Problem& problem_ = space_.problem();
  const v1::Context& here_ = problem_.context();
  Store& store_;
  Chooser chooser_;
  const std::vector<Contender>& contenders_ = chooser_.contenders();
  const Standings& standings_ = chooser_.standings();
  Ranking ranking_;
  std::set<std::string> shown_winners_;  // of this problem's own races
  v1::ExplainResponse response_;
};

}  // namespace

v1::ExplainResponse ExplainLookup(const Space& space, const LookupSources& sources) {
  return Explainer(space, sources).Run();
}

}  // namespace warptune
