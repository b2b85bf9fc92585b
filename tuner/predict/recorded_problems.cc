#include "tuner/predict/recorded_problems.h"

#include <algorithm>
#include <map>

#include "tuner/predict/fit.h"
#include "tuner/predict/sweep_budget.h"

namespace warptune {
namespace {

constexpr size_t kNeighboursReplayed = 32;

PredictedSpace PredictedSpaceOf(const RecordedProblem& problem) {
  const Domain& domain = problem.space.domain();
  PredictedSpace space{problem.context, problem.space.legends(), problem.space.launches(),
                       [&domain](const Point& point) { return domain.Contains(point); }};
  if (Random random(0); problem.space.size() <= kMostRankedWhole) {
    space.suggested = domain.Sample(kMostRankedWhole, random);
  }
  return space;
}

}  // namespace

Experience::Experience(std::vector<Known> known, const std::string& device_key, double shared_bytes,
                       const std::stop_token& stop)
    : known_(std::move(known)), shared_bytes_(shared_bytes) {
  Examples examples(device_key);
  for (const auto& [context, trials] : known_) examples.Add(*context, trials);
  model_ = std::make_shared<const Model>(FitModel(examples, stop));
}

Experience::Answer Experience::LookUp(const RecordedProblem& problem) const {
  const auto near = model_->precedents().Near(problem.context, kNeighboursReplayed);
  const double distance = near.empty() || !near.front().is_alike ? INFINITY : near.front().distance;
  if (const std::optional<Prediction> prediction = Predict(*model_, PredictedSpaceOf(problem), 1)) {
    return {prediction->choices.front(), ExpectedGain(prediction->regret, distance)};
  }
  const RecordedSpace& space = problem.space;
  const internal::Model& fitted = model_->fitted();
  const double gain = ExpectedGain(kUsualRegret, distance);
  for (const PrecedentIndex::Found& found : near) {
    const auto winner =
        PointOf(fitted.candidates(fitted.precedents(found.place).leaders(0)), space.legends());
    if (winner && space.domain().Contains(*winner)) return {*winner, gain};
  }
  return {PointOf(space.trials().front().candidate(), space.legends()).value(), gain};
}

Hints Experience::HintsFor(const RecordedProblem& problem) const {
  Hints hints{.launch_of = problem.space.launches(),
              .fits = [most = shared_bytes_](
                          const LaunchSize& launch) { return launch.shared_bytes <= most; },
              .advice = Advise(model_, PredictedSpaceOf(problem))};
  std::multimap<double, const Known*> by_remoteness;
  for (const Known& known : known_) {
    if (known.context == &problem.context) continue;  // Those trials are its search's own.
    by_remoteness.emplace(Remoteness(problem.context, *known.context), &known);
  }
  for (const auto& [remoteness, known] : by_remoteness) {
    Prior prior = ToPrior(known->trials, problem.space.legends());
    if (prior.empty()) continue;
    hints.priors.push_back(std::move(prior));
    hints.remoteness.push_back(remoteness);
    if (hints.priors.size() == kMaxPriors) break;
  }
  return hints;
}

ReplayedSweep ReplaySweep(const std::vector<RecordedProblem>& problems, size_t total,
                          const std::vector<Experience::Known>& priors, double shared_bytes,
                          uint64_t seed, const std::stop_token& stop) {
  std::map<size_t, Replayed> searches;  // by problem
  const auto gather = [&] {
    std::vector<Experience::Known> known;
    known.reserve(searches.size() + priors.size());
    for (const auto& [place, search] : searches) {
      known.push_back({&problems[place].context, search.trials});
    }
    known.insert(known.end(), priors.begin(), priors.end());
    return Experience(std::move(known), problems.front().context.device_key(), shared_bytes, stop);
  };
  Experience experience = gather();
  SweepBudget budget(problems.size(), [&](size_t place) {
    return experience.LookUp(problems[place]).expected_gain;
  });

  ReplayedSweep sweep;
  Random random(seed);
  while (const std::optional<SweepBudget::Turn> turn = budget.Next(total - sweep.trials)) {
    const RecordedProblem& problem = problems[turn->problem];
    const std::vector<v1::Trial> earlier = searches[turn->problem].trials;
    const Replayed& search = searches[turn->problem] =
        problem.space.Replay({.budget = earlier.size() + turn->trials}, random.Next(),
                             experience.HintsFor(problem), earlier, stop);
    sweep.trials += search.trials.size() - earlier.size();
    budget.End(turn->problem, search.trials.size() > earlier.size() ? search.expected_gain : 0);
    experience = gather();
  }

  sweep.tuned = searches.size();
  sweep.model = experience.model().score();
  for (size_t place = 0; place < problems.size(); ++place) {
    const RecordedProblem& problem = problems[place];
    const double tuned = searches.contains(place) ? searches.at(place).fractions.back() : 0;
    sweep.fractions.push_back(
        tuned > 0 ? tuned : FractionAt(problem.space, experience.LookUp(problem).point));
  }
  return sweep;
}

double FractionAt(const RecordedSpace& space, const Point& point) {
  const v1::Trial& trial = space.TrialAt(point);
  return trial.has_timing() ? space.best_us() / trial.timing().median_us() : 0;
}

}  // namespace warptune
