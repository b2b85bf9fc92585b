#include "tuner/predict/held_out.h"

#include <algorithm>
#include <bitset>
#include <span>

#include "tuner/predict/fit.h"
#include "tuner/predict/precedents.h"

namespace warptune {
namespace {

constexpr size_t kNeighboursAsked = 64;
constexpr size_t kMostUntriedWinners = 2;

// Among fewer trials, any few choices are likely to include the best.
constexpr size_t kTrialsOfLongSearch = 16;

bool IsDefault(const Examples::Trial& trial) { return trial.pairing.from_default == 0; }

// Null if it is not known.
const Examples::Trial* DefaultOf(const FoldedProblem& problem) {
  const auto usual = std::ranges::find_if(problem->trials, IsDefault);
  return usual == problem->trials.end() ? nullptr : &*usual;
}

// Only a problem's own trials can judge a choice, so both of these are confined to those.
class HeldOutChoosers {
 public:
  HeldOutChoosers(const Examples& examples, const std::vector<FoldedProblem>& problems)
      : configs_(examples.configs()), problems_(problems), passed_in_(configs_.size()) {
    for (const FoldedProblem& problem : problems) {
      for (const Examples::Trial& trial : problem->trials) {
        if (trial.speed > 0) passed_in_[trial.config].set(problem.fold);
      }
    }
  }

  // The speeds of the model's choices, its first choice first. What has passed nowhere else is no
  // fair choice, but for the default: the search has tried it because it is fast.
  std::vector<float> OfModel(const FoldedProblem& problem, const std::vector<float>& scores) const {
    std::vector<std::pair<float, float>> ranking;  // A tie goes to the slower.
    for (size_t row = problem.first_row; const Examples::Trial& trial : problem->trials) {
      const bool is_known = std::bitset(passed_in_[trial.config]).reset(problem.fold).any();
      if (is_known || IsDefault(trial)) ranking.emplace_back(-scores[row], trial.speed);
      ++row;
    }
    std::ranges::sort(ranking);
    std::vector<float> speeds;
    speeds.reserve(ranking.size());
    for (const auto& [cost, speed] : ranking) speeds.push_back(speed);
    return speeds;
  }

  // As a lookup does, it borrows from a problem with the same default kernel, or else takes the
  // default. A far winner that happens to have been tried would make the rule look too poor.
  std::optional<float> OfNearest(const FoldedProblem& problem,
                                 const std::vector<PrecedentIndex::Found>& near) const {
    const Examples::Trial* usual = DefaultOf(problem);
    size_t untried = 0;
    for (const PrecedentIndex::Found& found : near) {
      const FoldedProblem& other = problems_[found.place];
      if (other.fold == problem.fold) continue;
      if (usual != nullptr && !(found.is_alike && MayShareDefault(*usual, other))) continue;
      const auto trial = std::ranges::find(problem->trials, other->trials.front().config,
                                           &Examples::Trial::config);
      if (trial != problem->trials.end()) return trial->speed;
      if (usual != nullptr && ++untried == kMostUntriedWinners) break;
    }
    return usual != nullptr ? std::optional(usual->speed) : std::nullopt;
  }

 private:
  bool MayShareDefault(const Examples::Trial& usual, const FoldedProblem& other) const {
    const Examples::Trial* theirs = DefaultOf(other);
    return theirs == nullptr ||
           configs_[theirs->config].kernel() == configs_[usual.config].kernel();
  }

  const std::vector<Examples::Config>& configs_;
  const std::vector<FoldedProblem>& problems_;
  std::vector<std::bitset<kFolds>> passed_in_;  // for each configuration
};

}  // namespace

void TestOnHeldOut(const Examples& examples, const std::vector<FoldedProblem>& problems,
                   const std::vector<float>& scores, internal::Model& model) {
  const HeldOutChoosers choosers(examples, problems);
  PrecedentIndex index;
  for (const internal::Precedent& precedent : model.precedents()) index.Add(precedent.context());

  v1::ModelScore& score = *model.mutable_score();
  double model_sum = 0, nearest_sum = 0;
  for (int place = 0; place < model.precedents_size() && problems[place]->is_own; ++place) {
    const FoldedProblem& problem = problems[place];
    internal::Precedent& precedent = *model.mutable_precedents(place);
    const std::vector<float> speeds = choosers.OfModel(problem, scores);
    const auto nearest =
        choosers.OfNearest(problem, index.Near(precedent.context(), kNeighboursAsked));
    if (!nearest || speeds.size() < 2) continue;
    score.set_held_out(score.held_out() + 1);
    model_sum += speeds.front();
    nearest_sum += *nearest;
    precedent.set_model_regret(1 - speeds.front());
    precedent.set_nearest_regret(1 - *nearest);
    if (problem->trials.size() < kTrialsOfLongSearch) continue;
    const auto opening = std::span(speeds).first(std::min(kOpeningChoices, speeds.size()));
    precedent.set_opening_regret(1 - std::ranges::max(opening));
  }
  if (score.held_out() == 0) return;
  score.set_model_fraction(model_sum / score.held_out());
  score.set_nearest_fraction(nearest_sum / score.held_out());
  score.set_in_use(score.held_out() >= kFewestHeldOut && model_sum > nearest_sum);
}

}  // namespace warptune
