#include <algorithm>

#include "base/text.h"
#include "tuner/formats/objective.h"
#include "tuner/formats/recording.h"

namespace warptune {
namespace {

// Old versions wrote this as the time of a failure.
constexpr double kFailedTimeMs = 1e20;

v1::Trial ReadCacheEntry(const Field& entry, const std::vector<std::string>& parameters) {
  v1::Trial trial;
  auto& config = *trial.mutable_candidate()->mutable_config();
  for (const std::string& name : parameters) config[name] = SettingOf(entry.Require(name));
  if (const auto compile = entry.Find("compile_time"))
    trial.set_compile_ms(compile->TextAsNumber());

  // A failure's name takes the place of the objective's value, or has a key of its own.
  for (const auto& [key, member] : entry.Entries()) {
    if (!member.is_string() || config.contains(key)) continue;
    if (key != "__error__" && !member.Text().ends_with("Config")) continue;
    *trial.mutable_failure() = FailureNamed(member.Text()).value_or(*FailureNamed("runtime"));
    return trial;
  }
  const Field time = entry.Require("time");
  if (time.Text() == "NaN" || time.Text() == "Infinity" || time.TextAsNumber() >= kFailedTimeMs) {
    trial.mutable_failure()->set_kind(v1::Failure::LAUNCH_ERROR);
  } else {
    SetTime(trial, time.TextAsNumber() * 1e3, time.where());
  }
  return trial;
}

}  // namespace

Recordings ReadKernelTunerCache(const Field& root) {
  const auto texts = [](const std::vector<Field>& items) {
    std::vector<std::string> all(items.size());
    std::ranges::transform(items, all.begin(), [](const Field& item) { return item.Text(); });
    return all;
  };
  RequireRankedByTime(root.Items("objective"));
  const Subject subject{root.Text("kernel_name"), Join(texts(root.Items("problem_size")), "x"),
                        root.Text("device_name")};
  const Field keys = root.Require("tune_params_keys");
  const std::vector<std::string> parameters = texts(keys.Items());
  keys.where().Limit(parameters.size(), kMaxNames, "parameters");
  Recordings recordings;
  for (const auto& [key, entry] : root.Require("cache").Entries()) {
    if (entry.node().complete) recordings.Add(subject, ReadCacheEntry(entry, parameters));
  }
  return recordings;
}

}  // namespace warptune
