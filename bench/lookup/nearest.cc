// How fast `nearest` is on CPU GEMM shapes that were never tuned. It tunes 20 shapes and looks up
// 20 others; then it tunes those too, and races each one's winner, nearest and default.
//
//   bench_nearest [SECONDS]     (of search for each shape; default: 5)
#include <algorithm>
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

class Study {
 public:
  explicit Study(const Home& home)
      : service_(home, {WARPTUNE_PROGRAM}), build_system_(home, {WARPTUNE_PROGRAM}) {}

  v1::LookupResponse LookUp(const Sizes& sizes) {
    v1::LookupRequest request;
    *request.mutable_query() = GemmQuery(sizes);
    return service_.Lookup(request);
  }

  void Tune(const Sizes& sizes, double time_s) {
    v1::TuneRequest request;
    *request.mutable_query() = GemmQuery(sizes);
    request.set_time_s(time_s);
    service_.Tune(request, [](const v1::Job&) { return true; });
  }

  // The speeds of `answer` and of the default, as fractions of the winner's.
  std::pair<double, double> Race(const Sizes& sizes, const v1::Candidate& answer) {
    const Problem problem(source_, GemmQuery(sizes), build_system_.host.Find("cpu"));
    const Space space(problem);
    const Point winner = *space.Find(LookUp(sizes).candidate());
    const Point borrowed = *space.Find(answer), usual = *space.Default();
    const std::set distinct{winner, borrowed, usual};
    TemplateEvaluator evaluator(space, build_system_.pool, WithDefaults({}, space), [] {}, {});
    const v1::Race race = RunRace(
        space, evaluator, {distinct.begin(), distinct.end()}, std::nullopt,
        [](const Point&, const v1::Failure& failure) { throw Failed("{}", failure.message()); });
    std::map<Point, double> time_us;
    for (const auto& entrant : race.entrants()) {
      time_us[*space.Find(entrant.candidate())] = entrant.timing().median_us();
    }
    return {time_us[winner] / time_us[borrowed], time_us[winner] / time_us[usual]};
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
  std::vector<v1::LookupResponse> answers(kShapes);
  std::ranges::transform(untuned, answers.begin(), [&](const Sizes& s) { return study.LookUp(s); });

  fmt::print("{:16} {:8} {:>7} {:>7}\n", "shape", "match", "answer", "default");
  double answer_logs = 0, default_logs = 0, lowest = INFINITY;
  for (int i = 0; i < kShapes; ++i) {
    const auto [m, n, k] = untuned[i];
    study.Tune(untuned[i], time_s);
    const auto [answer, usual] = study.Race(untuned[i], answers[i].candidate());
    fmt::print("{:16} {:8} {:7.2f} {:7.2f}\n", fmt::format("{}x{}x{}", m, n, k),
               Lower(v1::LookupResponse::Match_Name(answers[i].match())), answer, usual);
    std::fflush(stdout);
    answer_logs += std::log(answer);
    default_logs += std::log(usual);
    lowest = std::min(lowest, answer);
  }
  fmt::print("{:25} {:7.2f} {:7.2f}\n{:25} {:7.2f}\n", "geometric mean",
             std::exp(answer_logs / kShapes), std::exp(default_logs / kShapes), "lowest", lowest);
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
