#include "tuner/search/replay.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "base/clock.h"
#include "base/text.h"
#include "tuner/search/launches.h"

namespace warptune {
namespace {

// Numbers first, then words.
struct ValueOrder {
  bool operator()(const Value& a, const Value& b) const {
    return a.is_number() == b.is_number() ? a < b : a.is_number();
  }
};

// Everything is sorted, so the order of a file's rows and columns changes no result.
std::vector<Legend> LegendsOfTrials(const std::vector<v1::Trial>& trials) {
  std::map<std::string, std::map<std::string, std::set<Value, ValueOrder>>> kernels;
  for (const v1::Trial& trial : trials) {
    auto& parameters = kernels[trial.candidate().kernel()];
    for (const auto& [name, value] : trial.candidate().config()) parameters[name].emplace(value);
  }
  std::vector<Legend> legends;
  for (const auto& [kernel, parameters] : kernels) {
    Legend& legend = legends.emplace_back(Legend{.kernel = kernel});
    for (const auto& [name, values] : parameters) {
      legend.parameters.push_back(name);
      legend.values.emplace_back(values.begin(), values.end());
      legend.defaults.push_back(0);
    }
  }
  return legends;
}

Point PointOfTrial(const v1::Candidate& candidate, const std::vector<Legend>& legends) {
  const auto legend = std::ranges::find(legends, candidate.kernel(), &Legend::kernel);
  Point point{static_cast<uint32_t>(legend - legends.begin())};
  for (size_t i = 0; i < legend->parameters.size(); ++i) {
    const auto setting = candidate.config().find(legend->parameters[i]);
    if (setting == candidate.config().end()) {
      throw InvalidInput("the configuration {} has no value for {}", FormatCandidate(candidate),
                         legend->parameters[i]);
    }
    const Value::List& values = legend->values[i];
    point.digits.push_back(
        std::lower_bound(values.begin(), values.end(), Value(setting->second), ValueOrder()) -
        values.begin());
  }
  return point;
}

}  // namespace

RecordedSpace::RecordedSpace(std::vector<v1::Trial> trials)
    : trials_(std::move(trials)), legends_(LegendsOfTrials(trials_)), best_us_(INFINITY) {
  std::vector<Axes> axes(legends_.size());
  for (size_t i = 0; i < legends_.size(); ++i) {
    for (const Value::List& values : legends_[i].values) axes[i].push_back(AxisOf(values));
  }
  if (!ListedDomain::CanHold(axes)) throw InvalidInput("there are too many parameters and values");
  for (size_t i = 0; i < trials_.size(); ++i) {
    rows_[PointOfTrial(trials_[i].candidate(), legends_)] = i;
  }

  const auto domain = std::make_shared<ListedDomain>(std::move(axes));
  for (const auto& [point, row] : rows_) {
    domain->Add(point.kernel, point.digits);
    if (trials_[row].has_timing()) best_us_ = std::min(best_us_, trials_[row].timing().median_us());
  }
  domain_ = domain;
  if (std::isinf(best_us_)) throw InvalidInput("no configuration has a time");
}

LaunchOf RecordedSpace::launches() const {
  const auto has_launch = [](const v1::Trial& trial) {
    return ToLaunchSize(trial.launch()).has_value();
  };
  if (std::ranges::none_of(trials_, has_launch)) return {};
  return [this](const Point& point) -> std::optional<LaunchSize> {
    if (!rows_.contains(point)) return std::nullopt;
    return ToLaunchSize(TrialAt(point).launch());
  };
}

Replayed RecordedSpace::Replay(const ReplayOptions& options, uint64_t seed, Hints hints,
                               const std::vector<v1::Trial>& earlier,
                               const std::stop_token& stop) const {
  const auto strategy = MakeStrategy(options.strategy, domain_, seed, std::move(hints));
  Replayed replayed;
  double found_us = INFINITY;
  const auto observe = [&](const Point& point) {
    const v1::Trial& trial = replayed.trials.emplace_back(TrialAt(point));
    const auto time_us =
        trial.has_timing() ? std::optional(trial.timing().median_us()) : std::nullopt;
    strategy->Observe(point, time_us);
    found_us = std::min(found_us, time_us.value_or(INFINITY));
    replayed.fractions.push_back(best_us_ / found_us);
  };
  for (const v1::Trial& trial : earlier) observe(PointOfTrial(trial.candidate(), legends_));

  std::deque<Point> pending;
  const auto wants_more = [&] {
    return options.budget == 0 ? !strategy->converged()
                               : replayed.trials.size() + pending.size() < options.budget;
  };
  for (;; pending.pop_front()) {
    ThrowIfStopped(stop);
    while (pending.size() < options.batch && wants_more()) {
      const Stopwatch watch;
      std::optional<Point> point = strategy->Suggest();
      const double spent_us = watch.elapsed_us();
      replayed.suggest_us += spent_us;
      replayed.slowest_suggest_us = std::max(replayed.slowest_suggest_us, spent_us);
      if (!point) break;
      pending.push_back(std::move(*point));
    }
    if (pending.empty()) break;
    observe(pending.front());
  }
  if (strategy->remaining() > 0) replayed.expected_gain = strategy->expected_gain();
  return replayed;
}

}  // namespace warptune
