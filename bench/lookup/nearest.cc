// How fast lookups' answers are on CPU GEMM shapes that were never tuned. It tunes 20 shapes and
// looks up 20 others; then it tunes those too, and races each one's winner, answer, nearest and
// default.
//
//   bench_nearest [SECONDS]     (of search for each shape; default: 5)
#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "bench/lookup/gemm_queries.h"
#include "server/service.h"
#include "tuner/measure/race.h"
#include "tuner/measure/template_evaluator.h"
#include "tuner/measure/tune.h"

namespace warptune::bench {
namespace {

constexpr int kShapes = 20;

// Log-uniform: M from 1 to 1024, N and K from 64 to 1024. Three sizes in four are round.
std::vector<Sizes> DrawShapes(Random& random) {
  const auto draw = [&](int least_log2) {
    const double log2 = least_log2 + (10 - least_log2) * random.Unit();
    const auto size = static_cast<int64_t>(std::exp2(log2));
    return size < 16 || random.Below(4) == 0 ? size : size / 16 * 16;
  };
  std::vector<Sizes> shapes(kShapes);
  for (Sizes& sizes : shapes) sizes = {draw(0), draw(6), draw(6)};
  return shapes;
}

using Speeds = std::array<double, 3>;

// The winner whose place a prediction has taken, or else the answer itself.
std::optional<Point> NearestOf(const Space& space, const v1::ExplainResponse& explained) {
  const v1::LookupResponse& answer = explained.answer();
  if (!answer.predicted()) return space.Find(answer.candidate());
  for (const v1::Prospect& prospect : explained.prospects()) {
    if (answer.has_tuned_for() &&
        ContextKey(prospect.result().context()) == ContextKey(answer.tuned_for())) {
      return space.Find(prospect.result().candidate());
    }
  }
  return std::nullopt;
}

class Study {
 public:
  explicit Study(const Home& home)
      : service_(home, {WARPTUNE_PROGRAM}), build_system_(home, {WARPTUNE_PROGRAM}) {}

  v1::LookupResponse LookUp(const Sizes& sizes) {
    v1::LookupRequest request;
    *request.mutable_query() = GemmQuery(sizes);
    return service_.Lookup(request);
  }

  v1::ExplainResponse Explain(const Sizes& sizes) {
    v1::ExplainRequest request;
    *request.mutable_query() = GemmQuery(sizes);
    return service_.Explain(request);
  }

  void Tune(const Sizes& sizes, double time_s) {
    v1::TuneRequest request;
    *request.mutable_query() = GemmQuery(sizes);
    request.set_time_s(time_s);
    service_.Tune(request, [](const v1::Job&) { return true; });
  }

  // The speeds of the answer, of what it would be without a model, and of the default, as fractions
  // of the winner's.
  Speeds Race(const Sizes& sizes, const v1::ExplainResponse& before) {
    const Problem problem(source_, GemmQuery(sizes), build_system_.host.Find("cpu"));
    const Space space(problem);
    const Point winner = *space.Find(LookUp(sizes).candidate());
    const Point answer = *space.Find(before.answer().candidate()), usual = *space.Default();
    const Point borrowed = NearestOf(space, before).value_or(usual);
    const std::set distinct{winner, answer, borrowed, usual};
    TemplateEvaluator evaluator(space, build_system_.pool, WithDefaults({}, space), [] {}, {});
    const v1::Race race = RunRace(
        space, evaluator, {distinct.begin(), distinct.end()}, std::nullopt,
        [](const Point&, const v1::Failure& failure) { throw Failed("{}", failure.message()); });
    std::map<Point, double> time_us;
    for (const auto& entrant : race.entrants()) {
      time_us[*space.Find(entrant.candidate())] = entrant.timing().median_us();
    }
    return {time_us[winner] / time_us[answer], time_us[winner] / time_us[borrowed],
            time_us[winner] / time_us[usual]};
  }

 private:
  Service service_;
  BuildSystem build_system_;
  std::shared_ptr<const Template> source_ = service_.catalog().Get("gemm");
};

void Run(double time_s) {
  const TemporaryDirectory folder;
  Study study({folder.path(), folder.path() / "cache"});
  Random random(1);
  for (const Sizes& sizes : DrawShapes(random)) study.Tune(sizes, time_s);

  const std::vector<Sizes> untuned = DrawShapes(random);
  std::vector<v1::ExplainResponse> answers(kShapes);
  std::ranges::transform(untuned, answers.begin(),
                         [&](const Sizes& s) { return study.Explain(s); });
  const v1::ModelScore& score = answers.front().model();
  fmt::print("On {} held-out problems, the model gets {:.3f} and the nearest winner {:.3f}.\n",
             score.held_out(), score.model_fraction(), score.nearest_fraction());

  const auto print = [](const std::string& shape, const std::string& match, const Speeds& speeds) {
    fmt::print("{:16} {:10} {:7.2f} {:7.2f} {:7.2f}\n", shape, match, speeds[0], speeds[1],
               speeds[2]);
    std::fflush(stdout);
  };
  fmt::print("{:16} {:10} {:>7} {:>7} {:>7}\n", "shape", "match", "answer", "nearest", "default");
  Speeds mean = {1, 1, 1}, lowest = {INFINITY, INFINITY, INFINITY};
  for (int i = 0; i < kShapes; ++i) {
    const auto [m, n, k] = untuned[i];
    const v1::LookupResponse& answer = answers[i].answer();
    study.Tune(untuned[i], time_s);
    const Speeds speeds = study.Race(untuned[i], answers[i]);
    print(fmt::format("{}x{}x{}", m, n, k),
          answer.predicted() ? "predicted" : Lower(v1::LookupResponse::Match_Name(answer.match())),
          speeds);
    for (size_t j = 0; j < speeds.size(); ++j) {
      mean[j] *= std::pow(speeds[j], 1.0 / kShapes);
      lowest[j] = std::min(lowest[j], speeds[j]);
    }
  }
  print("geometric mean", "", mean);
  print("lowest", "", lowest);
}

}  // namespace
}  // namespace warptune::bench

int main(int argc, char** argv) try {
  using namespace warptune;
  const int64_t time_s = argc == 2 ? ParseInteger(argv[1]).value_or(0) : 5;
  if (argc > 2 || time_s < 1) throw InvalidInput("usage: bench_nearest [SECONDS]");
  bench::Run(static_cast<double>(time_s));
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_nearest: %s\n", error.what());
  return 1;
}
