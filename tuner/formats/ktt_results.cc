#include "base/text.h"
#include "expr/setting.h"
#include "tuner/formats/recording.h"

namespace warptune {
namespace {

v1::Trial ReadKttResult(const Field& result, double unit_us) {
  v1::Trial trial;
  auto& config = *trial.mutable_candidate()->mutable_config();
  for (const Field& setting : result.Require("Configuration").Items()) {
    const Field name = setting.Require("Name");
    if (!config.insert({name.Text(), SettingOf(setting.Require("Value"))}).second) {
      throw name.where().Complain(fmt::format("{} is given twice", name.Text()));
    }
  }
  if (const auto compile = result.Find("CompilationOverhead")) {
    SetCompileTime(trial, compile->TextAsNumber() * unit_us / 1e3, compile->where());
  }

  const std::vector<std::string> statuses = {"Ok", "ComputationFailed", "ValidationFailed",
                                             "CompilationFailed", "DeviceLimitsExceeded"};
  constexpr v1::Failure::Kind kFailures[] = {v1::Failure::LAUNCH_ERROR, v1::Failure::WRONG_RESULT,
                                             v1::Failure::COMPILE_ERROR, v1::Failure::LAUNCH_ERROR};
  const Field status = result.Require("Status");
  const std::string word = status.Text();
  const size_t index = status.where().Blame([&] { return FindName("status", word, statuses); });
  if (index > 0) {
    trial.mutable_failure()->set_kind(kFailures[index - 1]);
  } else {
    const Field duration = result.Require("TotalDuration");
    SetTime(trial, duration.TextAsNumber() * unit_us, duration.where());
  }
  return trial;
}

}  // namespace

Recordings ReadKttResults(const Field& root) {
  const Field metadata = root.Require("Metadata"), unit = metadata.Require("TimeUnit");
  const std::optional<double> unit_us = MicrosecondsPer(unit);
  if (!unit_us) throw unit.where().Complain("is empty");
  const std::string device = metadata.Text("Device");
  Recordings recordings;
  for (const Field& result : root.Items("Results")) {
    if (!result.node().complete) continue;
    recordings.Add({result.Text("KernelName"), "", device}, ReadKttResult(result, *unit_us));
  }
  return recordings;
}

}  // namespace warptune
