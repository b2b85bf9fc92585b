// What a model costs: the time and the memory of fitting it, and what it adds to a first lookup.
//
//   bench_model_cost [TRIALS]     (default: a million, a hundred for each problem)
#include <sys/resource.h>

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/text.h"
#include "bench/lookup/gemm_queries.h"
#include "server/service.h"
#include "tuner/search/launches.h"

namespace warptune::bench {
namespace {

constexpr int64_t kTrialsPerProblem = 100;
constexpr int kLookups = 2000;

Sizes StoredSizes(int64_t problem) {
  return {33 + 37 * (problem % 25), 330 + 41 * (problem / 25 % 20), 330 + 43 * (problem / 500)};
}

// The configurations are real. The times are invented, so that a model has something to learn.
std::vector<v1::Fact> InventSearch(const Space& space, Random& random) {
  std::vector<v1::Fact> facts;
  v1::Fact race;
  v1::Race::Entrant& winner = *race.mutable_race()->add_entrants();
  for (const Point& point : space.Sample(2 * kTrialsPerProblem, random)) {
    v1::Trial& trial = *facts.emplace_back().mutable_trial();
    *trial.mutable_candidate() = space.ToCandidate(point);
    *trial.mutable_launch() = LaunchAt(space, point);
    double time_us = 100 * (1 + random.Unit() / 20) / ToLaunchSize(trial.launch()).value().fill();
    for (const uint32_t digit : point.digits) time_us += digit;
    trial.mutable_timing()->set_median_us(time_us);
    if (facts.size() == 1 || time_us < winner.timing().median_us()) {
      *winner.mutable_candidate() = trial.candidate();
      *winner.mutable_timing() = trial.timing();
    }
    if (std::ssize(facts) == kTrialsPerProblem) break;
  }
  facts.push_back(race);
  return facts;
}

v1::Context Populate(Service& service, int64_t trials) {
  const std::shared_ptr<const Template> source = service.catalog().Get("gemm");
  Random random(0);
  v1::Context context;
  for (int64_t i = 0; trials > 0; ++i) {
    const Problem problem(source, GemmQuery(StoredSizes(i)), service.host().Find("cpu"));
    std::vector<v1::Fact> facts = InventSearch(Space(problem), random);
    trials -= std::ssize(facts) - 1;
    context = problem.context();
    service.store().AppendNew(
        {{{ContextKey(context), context}, std::move(facts)}},
        [count = 0](const v1::Fact&) mutable { return std::to_string(count++); });
  }
  return context;
}

double TimeFirstLookupUs(Service& service, const Sizes& sizes, bool predicted) {
  v1::LookupRequest request;
  *request.mutable_query() = GemmQuery(sizes);
  request.set_uncounted(true);
  const Stopwatch watch;
  const std::shared_ptr<const Answer> answer = service.AnswerTo(request, [] { return true; });
  const double time_us = watch.elapsed_us();
  if (answer->response.predicted() != predicted) throw Failed("the wrong one has a model");
  return time_us;
}

void Run(int64_t trials) {
  const TemporaryDirectory folder;
  const Home home{folder.path(), folder.path() / "cache"};
  Service with(home, {WARPTUNE_PROGRAM}), without(home, {WARPTUNE_PROGRAM});
  const v1::Context context = Populate(with, trials);
  without.models().Latest(context);  // It finds none, and never looks again.

  const Stopwatch watch;
  const v1::ModelScore score = with.models().Fresh(context, INT64_MAX, {}, 1)->score();
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("Fitting {} trials of {} problems takes {:.1f} s. The process has peaked at {} MB.\n",
             score.trials(), score.problems(), watch.elapsed_s(), usage.ru_maxrss / 1000);

  std::vector<double> predicted_us, nearest_us;
  for (int64_t i = 0; i < kLookups; ++i) {
    Sizes sizes = StoredSizes(i * 7 % score.problems());
    sizes[0] += 1 + i / score.problems();
    predicted_us.push_back(TimeFirstLookupUs(with, sizes, true));
    nearest_us.push_back(TimeFirstLookupUs(without, sizes, false));
  }
  std::ranges::sort(predicted_us);
  std::ranges::sort(nearest_us);
  fmt::print("The median first lookup takes {:.0f} us with the model, and {:.0f} us without.\n",
             predicted_us[kLookups / 2], nearest_us[kLookups / 2]);
}

}  // namespace
}  // namespace warptune::bench

int main(int argc, char** argv) try {
  using namespace warptune;
  const int64_t trials = argc == 2 ? ParseInteger(argv[1]).value_or(0) : 1'000'000;
  if (argc > 2 || trials < 10'000) throw InvalidInput("usage: bench_model_cost [TRIALS >= 10000]");
  bench::Run(trials);
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_model_cost: %s\n", error.what());
  return 1;
}
