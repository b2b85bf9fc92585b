// common_race TEMPLATE ROUNDS DATABASE...
//
// Times the winners of several homes in turn, each having tuned the same one problem on the CPU.
// Prints a line for each home: its winner, a tab, and that winner's time in each round.

#include <iostream>
#include <map>

#include "base/text.h"
#include "db/store.h"
#include "server/build_system.h"
#include "server/query.h"
#include "tuner/formats/t1.h"
#include "tuner/measure/worker_runner.h"

namespace warptune {
namespace {

void RaceWinners(const std::string& template_name, int64_t rounds,
                 const std::vector<std::string>& databases) {
  BuildSystem build_system(Home::Locate(), {WARPTUNE_PROGRAM});
  const v1::Context context = Store(databases.at(0)).Contexts("").at(0).context;
  const Problem problem(std::make_shared<const Template>(OpenTemplate(template_name)),
                        QueryOf(context), build_system.host.Find("cpu"));
  const Space space(problem);

  std::vector<Point> winners;
  std::map<Point, std::vector<std::string>> laps_us;
  BuildStream builds(build_system.pool, space, kDefaultCompileTimeoutS);
  for (const std::string& database : databases) {
    const v1::Fact fact = Store(database).Facts(ContextKey(context), FactKind::kRace).at(0);
    winners.push_back(space.Find(fact.race().entrants(0).candidate()).value());
    if (laps_us.try_emplace(winners.back()).second) builds.Add(winners.back());
  }
  std::vector<BuiltPoint> entrants = builds.Finish({});

  WorkerRunner runner(problem, build_system.pool, Timeouts(problem.device(), 60), [] {}, {});
  for (int64_t round = 0; round < rounds; ++round) {
    std::ranges::rotate(entrants, entrants.begin() + 1);
    for (const BuiltPoint& entrant : entrants) {
      const internal::Reply lap = runner.Run(internal::Run::LAP, entrant);
      if (lap.has_failure()) throw Failed("{}", lap.failure().message());
      laps_us[entrant.point].push_back(std::to_string(lap.timing().median_us()));
    }
  }
  for (const Point& winner : winners) {
    std::cout << FormatCandidate(space.ToCandidate(winner)) << '\t' << Join(laps_us[winner], " ")
              << '\n';
  }
}

}  // namespace
}  // namespace warptune

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc < 4) return 2;
  warptune::RaceWinners(argv[1], std::stoll(argv[2]), {argv + 3, argv + argc});
}
