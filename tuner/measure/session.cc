#include "tuner/measure/session.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "base/text.h"
#include "runtime/backend.h"
#include "tuner/measure/heat.h"
#include "tuner/measure/lease.h"
#include "tuner/measure/ledger.h"
#include "tuner/measure/race.h"
#include "tuner/search/resources.h"

namespace warptune {
namespace {

constexpr size_t kFinalists = 4;

class Session {
 public:
  Session(const Space& space, Strategy& strategy, const v1::TuneRequest& request, CompilePool& pool,
          const Listener& listener, const std::stop_token& stop)
      : space_(space),
        strategy_(strategy),
        request_(request),
        pool_(pool),
        listener_(listener),
        stop_(stop),
        runner_(
            space.problem(), pool,
            Timeouts(space.problem().device(), request.timeout_s(), request.reference_timeout_s()),
            [this] { Report("waiting for memory"); }, stop) {}

  v1::Race Run(const History& history) {
    if (history.race) incumbent_ = space_.Find(history.race->entrants(0).candidate());
    ledger_.Recall(history, request_);
    if (!TryPastContenders(history.past_contenders)) Search();
    // If every finalist fails in the race, the next best get their turn.
    while (!ledger_.Ranking().empty()) {
      v1::Race race = Race(history);
      if (race.entrants_size() == 0) continue;
      Report("done");
      return race;
    }
    Report("done");
    throw Failed("{}", ledger_.FirstCauses());
  }

 private:
  // Gives each a trial, and the default too. Returns whether their winner passed.
  bool TryPastContenders(const std::vector<v1::Candidate>& past_contenders) {
    champion_ = past_contenders.empty() ? std::nullopt : space_.Find(past_contenders.front());
    if (!champion_) return false;
    BuildStream builds(pool_, space_, request_.compile_timeout_s());
    const auto add = [&](const std::optional<Point>& point) {
      if (point && !ledger_.Has(*point) && started_.insert(*point).second) builds.Add(*point);
    };
    for (const v1::Candidate& contender : past_contenders) add(space_.Find(contender));
    add(default_);
    runner_.Prepare();
    Report("measuring");
    for (const BuiltPoint& built : builds.Finish(stop_)) {
      Evaluate(built);
      Report("measuring");
    }
    return !ledger_.HasFailed(*champion_);
  }

  // Good guesses go first, as they set a bar by which to cut losers short. A budget that is too
  // small for them all is spent on the defaults.
  void ChooseOpeners(size_t budget) {
    const std::vector<Point> defaults = space_.KernelDefaults();
    openers_.assign(defaults.begin(), defaults.end());
    if (default_) openers_.push_front(*default_);
    const std::optional<Point> favourite = strategy_.favourite();
    if (favourite && budget > ledger_.size() + defaults.size()) openers_.push_front(*favourite);
  }

  // Whether to choose another point now. A model chooses better the later it does, so it stays only
  // as far ahead as keeps the compilers busy. They stand still while a CPU kernel is timed.
  bool WantsMore(const BuildStream& builds) const {
    if (request_.strategy() != "auto" || request_.has_seed()) return !builds.full();
    const auto workers = static_cast<size_t>(pool_.workers());
    if (!BackendOf(space_.problem().device()).is_host) return builds.pending() <= workers * 5 / 4;
    return builds.pending() < workers && !builds.has_done();
  }

  std::optional<Point> NextPoint() {
    while (true) {
      std::optional<Point> point;
      if (openers_.empty()) {
        point = strategy_.Suggest();
      } else {
        point = std::move(openers_.front());
        openers_.pop_front();
      }
      if (!point || (!ledger_.Has(*point) && started_.insert(*point).second)) return point;
    }
  }

  void Search() {
    BuildStream builds(pool_, space_, request_.compile_timeout_s());
    const size_t budget = request_.budget() > 0 ? request_.budget() : SIZE_MAX;
    ChooseOpeners(budget);
    // Only a model's choices depend on the order of the outcomes.
    const bool in_order = request_.has_seed() && request_.strategy() == "auto";
    const auto out_of_time = [&] {
      return request_.time_s() > 0 && watch_.elapsed_s() >= request_.time_s() && ledger_.size() > 0;
    };
    while (!out_of_time()) {
      // A budget is there to be spent.
      progress_.set_converged(request_.budget() == 0 && strategy_.converged());
      while (WantsMore(builds) && ledger_.size() + builds.pending() < budget &&
             !progress_.converged()) {
        const std::optional<Point> point = NextPoint();
        if (!point) break;
        builds.Add(*point);
      }
      if (builds.pending() == 0) break;
      EstimateRemaining(
          std::min(budget - ledger_.size(), strategy_.remaining() + builds.pending()));
      Report("searching");
      runner_.Prepare();
      if (const auto built = builds.Next(stop_, in_order)) Evaluate(*built);
    }
    progress_.clear_remaining_s();
  }

  void Evaluate(const BuiltPoint& built) {
    const internal::Reply reply = runner_.Run(internal::Run::TRIAL, built, progress_.best_us());
    v1::Trial trial;
    *trial.mutable_candidate() = space_.ToCandidate(built.point);
    trial.set_compile_ms(built.build.compile_ms);
    if (reply.has_failure()) {
      *trial.mutable_failure() = reply.failure();
    } else {
      *trial.mutable_timing() = reply.timing();
    }
    for (const auto& warning : PerformanceWarning::Reported(built.build.binary.log())) {
      ++(*progress_.mutable_warnings())[warning.code];
    }
    ledger_.Record(built.point, trial);
    if (built.point == incumbent_ && trial.has_failure()) {
      ledger_.Quarantine(built.point, trial.failure());
    }
  }

  v1::Race Race(const History& history) {
    std::vector<Point> points = ledger_.Ranking();
    points.resize(std::min(points.size(), kFinalists));
    Lineup lineup{.incumbent = incumbent_ ? incumbent_ : champion_, .default_point = default_};
    for (const auto& point : {lineup.incumbent, default_}) {
      if (point && !ledger_.HasFailed(*point) && std::ranges::count(points, *point) == 0) {
        points.push_back(*point);
      }
    }
    if (incumbent_ && !ledger_.HasFailed(*incumbent_) && !request_.retune() &&
        HaveMet(points, *history.race)) {
      return *history.race;
    }

    Report("racing");
    lineup.entrants = BuildAll(points);
    if (!space_.problem().device().emulated()) {
      std::vector<Point> runners_up = RunnersUp(ledger_.Ranking(), points, ledger_.trials());
      // Those whose trials came from elsewhere could take minutes to compile.
      std::erase_if(runners_up,
                    [&](const Point& point) { return !IsCompiled(space_, point, pool_.cache()); });
      std::ranges::move(RunHeat(runner_, lineup.entrants.front(), BuildAll(runners_up)),
                        std::back_inserter(lineup.entrants));
    }
    v1::Fact fact;
    *fact.mutable_race() =
        RunRace(space_, runner_, lineup,
                [&](const auto& point, const auto& why) { ledger_.Drop(point, why); });
    if (fact.race().entrants_size() > 0) listener_.fact(fact);
    return fact.race();
  }

  std::vector<BuiltPoint> BuildAll(const std::vector<Point>& points) {
    BuildStream builds(pool_, space_, request_.compile_timeout_s());
    for (const Point& point : points) builds.Add(point);
    runner_.Prepare();
    return builds.Finish(stop_);
  }

  bool HaveMet(const std::vector<Point>& points, const v1::Race& race) const {
    std::set<std::optional<Point>> raced;
    for (const auto& entrant : race.entrants()) raced.insert(space_.Find(entrant.candidate()));
    return std::ranges::all_of(points, [&](const Point& point) { return raced.contains(point); });
  }

  void EstimateRemaining(size_t points_left) {
    const double elapsed_s = watch_.elapsed_s();
    double remaining_s = request_.time_s() > 0 ? request_.time_s() - elapsed_s : INFINITY;
    if (progress_.evaluated() > 0) {
      remaining_s = std::min(remaining_s, elapsed_s / progress_.evaluated() * points_left);
    }
    if (std::isfinite(remaining_s)) progress_.set_remaining_s(std::max(remaining_s, 0.0));
  }

  void Report(const std::string& phase) {
    progress_.set_phase(phase);
    progress_.set_elapsed_s(watch_.elapsed_s());
    listener_.progress(progress_);
  }

  const Space& space_;
  Strategy& strategy_;
  const v1::TuneRequest& request_;
  CompilePool& pool_;
  const Listener& listener_;
  const std::stop_token& stop_;
  WorkerRunner runner_;
  const std::optional<Point> default_ = space_.Default();
  std::optional<Point> incumbent_;
  // The past contenders' winner, which holds the place if nobody else does.
  std::optional<Point> champion_;
  std::deque<Point> openers_;
  std::set<Point> started_;
  v1::Progress progress_;
  Ledger ledger_{space_, strategy_, listener_, progress_};
  Stopwatch watch_;
};

}  // namespace

v1::TuneRequest WithDefaults(v1::TuneRequest request, const v1::Device& device) {
  for (const double seconds : {request.time_s(), request.timeout_s(), request.reference_timeout_s(),
                               request.compile_timeout_s()}) {
    if (!(seconds >= 0 && seconds < 1e8)) throw InvalidInput("{} s is no usable duration", seconds);
  }
  request.set_strategy(request.strategy().empty() ? "auto" : Lower(request.strategy()));
  if (request.time_s() == 0 && request.budget() == 0 && request.strategy() != "exhaustive") {
    request.set_time_s(kDefaultSearchS);
  }
  if (request.rerace()) request.set_retune(true);
  const Timeouts timeouts(device, request.timeout_s(), request.reference_timeout_s());
  request.set_timeout_s(timeouts.candidate_s);
  request.set_reference_timeout_s(timeouts.reference_s);
  if (request.compile_timeout_s() == 0) request.set_compile_timeout_s(kDefaultCompileTimeoutS);
  return request;
}

v1::Race Tune(const Space& space, Strategy& strategy, const v1::TuneRequest& request,
              const std::function<History()>& history, CompilePool& pool, const Listener& listener,
              const std::stop_token& stop) {
  v1::Progress waiting;
  waiting.set_phase("waiting for the device");
  const UniqueFd lease =
      LeaseDevice(space.problem().device(), [&] { listener.progress(waiting); }, stop);
  // Only now is the history read, since the lease's last holder may have added to it.
  return Session(space, strategy, request, pool, listener, stop).Run(history());
}

}  // namespace warptune
