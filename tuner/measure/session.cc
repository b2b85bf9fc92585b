#include "tuner/measure/session.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "runtime/search_extent.h"
#include "tuner/measure/heat.h"
#include "tuner/measure/race.h"
#include "tuner/measure/trial_log.h"

namespace warptune {
namespace {

constexpr size_t kFinalists = 4;

// A slow reference or compiler can use up a search's time before it has really begun.
constexpr uint32_t kFewestUsualTrials = 10;

class Session {
 public:
  Session(const ConfigSpace& space, Strategy& strategy, Evaluator& evaluator,
          const v1::TuneRequest& request, const v1::TuneRequest& usual, const History& history,
          const Listener& listener)
      : space_(space),
        strategy_(strategy),
        evaluator_(evaluator),
        request_(request),
        usual_(usual),
        history_(history),
        listener_(listener) {}

  v1::Race Run() {
    if (history_.race) incumbent_ = space_.Find(history_.race->entrants(0).candidate());
    log_.Recall(history_, request_);
    if (!TryPastContenders()) Search();
    progress_.set_unfinished(IsUnfinished(extent_));
    // If every finalist fails in the race, the next best get their turn.
    v1::Race race;
    while (race.entrants().empty() && !log_.Ranking().empty()) race = Race();
    Report("done");
    if (race.entrants().empty()) throw Failed("{}", log_.FirstCauses());
    return race;
  }

 private:
  // Gives each a trial, and the default too. Returns whether their winner passed.
  bool TryPastContenders() {
    if (!history_.past_contenders.empty()) past_winner_ = space_.Find(history_.past_contenders[0]);
    if (!past_winner_) return false;
    std::vector<Point> points;
    const auto add = [&](const std::optional<Point>& point) {
      if (point && !log_.Has(*point) && std::ranges::count(points, *point) == 0) {
        points.push_back(*point);
      }
    };
    for (const v1::Candidate& contender : history_.past_contenders) add(space_.Find(contender));
    add(default_);
    Report("measuring");
    evaluator_.BuildAll(points);
    for (const Point& point : points) {
      RunTrial(point);
      Report("measuring");
    }
    return !log_.HasFailed(*past_winner_);
  }

  void Search() {
    const size_t budget = request_.budget() > 0 ? request_.budget() : SIZE_MAX;
    // With a seed, no choice may depend on how long a build takes.
    const bool repeatable = request_.has_seed();
    const auto lookahead = strategy_.adaptive() && !repeatable ? Evaluator::Lookahead::kShort
                                                               : Evaluator::Lookahead::kLong;
    std::deque<Point> opening = Opening(budget);
    while (!IsOutOfTime()) {
      // A budget is there to be spent.
      progress_.set_converged(request_.budget() == 0 && strategy_.converged());
      while (!progress_.converged() && log_.size() + queued_.size() < budget &&
             evaluator_.HasRoom(lookahead)) {
        const std::optional<Point> point = NextPoint(opening);
        if (!point) break;
        queued_.insert(*point);
        evaluator_.Enqueue(*point);
      }
      if (queued_.empty()) break;
      EstimateRemaining(std::min(budget - log_.size(), strategy_.remaining() + queued_.size()));
      Report("searching");
      if (const std::optional<Point> point = evaluator_.NextBuilt(repeatable)) {
        queued_.erase(*point);
        RunTrial(*point);
      }
    }
    progress_.clear_remaining_s();
    const double gain = strategy_.remaining() == 0 ? 0 : strategy_.expected_gain();
    if (std::isfinite(gain)) progress_.set_expected_gain(gain);
    const bool at_limit = log_.size() >= budget || IsOutOfTime();
    const bool tried_all = queued_.empty() && strategy_.remaining() == 0;
    Extend(!at_limit || tried_all || strategy_.converged());
  }

  // However short its time, a search gets one trial further.
  bool IsOutOfTime() const {
    return request_.time_s() > 0 && elapsed_s() >= request_.time_s() && progress_.evaluated() > 0;
  }

  // Adds this search to the earlier ones, unless it has set their trials aside.
  void Extend(bool finished) {
    using Extent = v1::SearchExtent;
    const Extent before = request_.retune() ? Extent() : history_.search;
    extent_.set_tried(std::max<uint32_t>(before.tried(), log_.size()));
    extent_.set_time_s(before.time_s() + elapsed_s());
    const double usual_s = extent_.tried() < kFewestUsualTrials ? 0 : usual_.time_s();
    const bool usual = HasReached(extent_, usual_.budget(), usual_s);
    const Extent::Stage stage = finished ? Extent::FINISHED : usual ? Extent::USUAL : Extent::BEGUN;
    extent_.set_stage(std::max(before.stage(), stage));
    got_further_ =
        before.stage() != Extent::FINISHED &&
        (progress_.evaluated() > 0 || log_.size() > before.tried() || stage > before.stage());
  }

  // Good guesses go first, as they set a bar by which to cut losers short. A budget that is too
  // small for them all is spent on the defaults.
  std::deque<Point> Opening(size_t budget) const {
    const std::vector<Point> defaults = space_.KernelDefaults();
    std::deque<Point> opening(defaults.begin(), defaults.end());
    if (default_) opening.push_front(*default_);
    const std::optional<Point> prior_best = strategy_.prior_best();
    if (prior_best && budget > log_.size() + defaults.size()) opening.push_front(*prior_best);
    return opening;
  }

  // One that is neither known nor queued: from the opening, and after that from the strategy.
  std::optional<Point> NextPoint(std::deque<Point>& opening) {
    const auto is_new = [&](const Point& point) {
      return !log_.Has(point) && !queued_.contains(point);
    };
    for (; !opening.empty(); opening.pop_front()) {
      if (is_new(opening.front())) return opening.front();
    }
    std::optional<Point> point = strategy_.Suggest();
    while (point && !is_new(*point)) point = strategy_.Suggest();
    return point;
  }

  void RunTrial(const Point& point) {
    const Evaluation result = evaluator_.Trial(point, progress_.best_us());
    log_.Record(point, result);
    if (point == incumbent_ && result.failure) log_.Quarantine(point, *result.failure);
  }

  v1::Race Race() {
    const std::vector<Point> ranking = log_.Ranking();
    const std::optional<Point>& incumbent = incumbent_ ? incumbent_ : past_winner_;
    std::vector<Point> points = ranking;
    points.resize(std::min(points.size(), kFinalists));
    for (const auto& point : {incumbent, default_}) {
      if (point && !log_.HasFailed(*point) && std::ranges::count(points, *point) == 0) {
        points.push_back(*point);
      }
    }
    if (LastRaceStands(points)) return *history_.race;

    Report("racing");
    const std::vector<Point> promoted =
        RunHeat(evaluator_, ranking.front(), RunnersUp(ranking, points, log_.trials()));
    points.insert(points.end(), promoted.begin(), promoted.end());
    v1::Fact fact;
    *fact.mutable_race() =
        RunRace(space_, evaluator_, points, incumbent, std::bind_front(&TrialLog::Drop, &log_));
    *fact.mutable_race()->mutable_search() = extent_;
    if (fact.race().entrants_size() > 0) listener_.fact(fact);
    return fact.race();
  }

  // Whether a race of these would add nothing to the one that chose the incumbent.
  bool LastRaceStands(const std::vector<Point>& points) const {
    if (!incumbent_ || log_.HasFailed(*incumbent_) || request_.retune()) return false;
    if (got_further_) return false;  // Only a race records that.
    if (history_.raced_on_other_inputs) return false;
    std::set<std::optional<Point>> raced;
    for (const auto& entrant : history_.race->entrants()) {
      raced.insert(space_.Find(entrant.candidate()));
    }
    return std::ranges::all_of(points, [&](const Point& point) { return raced.contains(point); });
  }

  double elapsed_s() const { return evaluator_.now_s() - start_s_; }

  void EstimateRemaining(size_t points_left) {
    double remaining_s = request_.time_s() > 0 ? request_.time_s() - elapsed_s() : INFINITY;
    if (progress_.evaluated() > 0) {
      remaining_s = std::min(remaining_s, elapsed_s() / progress_.evaluated() * points_left);
    }
    if (std::isfinite(remaining_s)) progress_.set_remaining_s(std::max(remaining_s, 0.0));
  }

  void Report(const std::string& phase) {
    progress_.set_phase(phase);
    progress_.set_elapsed_s(elapsed_s());
    listener_.progress(progress_);
  }

  const ConfigSpace& space_;
  Strategy& strategy_;
  Evaluator& evaluator_;
  const v1::TuneRequest& request_;
  const v1::TuneRequest& usual_;
  const History& history_;
  const Listener& listener_;
  const std::optional<Point> default_ = space_.Default();
  const double start_s_ = evaluator_.now_s();
  std::optional<Point> incumbent_;
  std::optional<Point> past_winner_;  // stands in for an incumbent, if there is none
  std::set<Point> queued_;            // with the evaluator, and not yet built
  v1::SearchExtent extent_ = history_.search;
  bool got_further_ = false;
  v1::Progress progress_;
  TrialLog log_{space_, strategy_, listener_, progress_};
};

}  // namespace

v1::Race RunSession(const ConfigSpace& space, Strategy& strategy, Evaluator& evaluator,
                    const v1::TuneRequest& request, const v1::TuneRequest& usual,
                    const History& history, const Listener& listener) {
  return Session(space, strategy, evaluator, request, usual, history, listener).Run();
}

}  // namespace warptune
