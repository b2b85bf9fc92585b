#include "tuner/formats/objective.h"

#include <algorithm>

#include "base/text.h"

namespace warptune {

bool IsTimeObjective(const std::string& name) {
  return Lower(name) == "time" || Lower(name) == "totalduration";
}

bool IsRateObjective(const std::string& name) {
  static const std::vector<std::string> kRates = Split("gflops gflop/s tflops tflop/s gb/s", " ");
  return std::ranges::count(kRates, Lower(name)) > 0;
}

void RequireRankedByTime(const std::vector<Field>& objectives) {
  const auto follows_time = [](const Field& objective) {
    const std::string name = objective.Text();
    return name.empty() || IsTimeObjective(name) || IsRateObjective(name);
  };
  if (objectives.empty() || std::ranges::any_of(objectives, follows_time)) return;
  throw objectives[0].where().Complain(
      fmt::format("the objective is '{}', and warptune ranks only by time; to use the file's times "
                  "all the same, change it to 'time'",
                  objectives[0].Text()));
}

}  // namespace warptune
