#include <algorithm>
#include <map>

#include "base/text.h"
#include "tuner/formats/objective.h"
#include "tuner/formats/recording.h"
#include "tuner/formats/text_file.h"

namespace warptune {
namespace {

// T4 names no kernel, problem or device, so warptune's own files add them under this key.
constexpr std::string_view kSubjectKey = "warptune";

std::string_view InvalidityOf(v1::Failure::Kind kind) {
  switch (kind) {
    case v1::Failure::COMPILE_ERROR:
    case v1::Failure::COMPILE_TIMEOUT:
      return "compile";
    case v1::Failure::TIMEOUT:
      return "timeout";
    case v1::Failure::WRONG_RESULT:
    case v1::Failure::INCOMPLETE_OUTPUT:
    case v1::Failure::OUT_OF_BOUNDS:
      return "correctness";
    default:
      return "runtime";
  }
}

// T4 has fewer kinds of failure, so warptune's own files put the exact one in place of the time.
v1::Failure ExactFailure(const Field& result, const v1::Failure& rough) {
  for (const Field& measurement : result.Items("measurements")) {
    const auto value = measurement.is_table() ? measurement.Find("value") : std::nullopt;
    const auto exact = value && value->is_string() ? FailureNamed(value->Text()) : std::nullopt;
    if (exact && InvalidityOf(exact->kind()) == InvalidityOf(rough.kind())) return *exact;
  }
  return rough;
}

void ReadT4Time(const Field& result, std::optional<double> file_unit_us, v1::Trial& trial) {
  const auto unit_us = [&](const std::optional<Field>& own) {
    if (const auto unit = MicrosecondsPer(own)) return *unit;
    if (file_unit_us) return *file_unit_us;
    throw result.where().Complain(
        R"(the time has no unit; add "metadata": {"timeunit": "milliseconds"} to the file)");
  };
  for (const Field& measurement : result.Items("measurements")) {
    if (!IsTimeObjective(measurement.Text("name"))) continue;
    const Field value = measurement.Require("value");
    if (const auto failure = FailureNamed(value.Text())) {
      *trial.mutable_failure() = *failure;
    } else {
      SetTime(trial, value.TextAsNumber() * unit_us(measurement.Find("unit")), value.where());
    }
    return;
  }
  const auto times = result.Find("times");
  const std::vector<Field> runs = times ? times->Items("runtimes") : std::vector<Field>();
  if (runs.empty()) {
    throw result.where().Complain(
        "has no measurement named 'time' or 'TotalDuration', and no 'runtimes'");
  }
  double sum = 0;
  for (const Field& run : runs) sum += run.TextAsNumber();
  SetTime(trial, sum / static_cast<double>(runs.size()) * unit_us({}), times->where());
}

v1::Trial ReadT4Result(const Field& result, std::optional<double> unit_us) {
  RequireRankedByTime(result.Items("objectives"));
  v1::Trial trial;
  for (const auto& [name, setting] : result.Require("configuration").Entries()) {
    (*trial.mutable_candidate()->mutable_config())[Printable(name)] = SettingOf(setting);
  }
  const Field invalidity = result.Require("invalidity");
  if (Lower(invalidity.Text()) == "correct") {
    ReadT4Time(result, unit_us, trial);
  } else if (const auto failure = FailureNamed(invalidity.Text())) {
    *trial.mutable_failure() = ExactFailure(result, *failure);
  } else {
    throw invalidity.where().Complain(fmt::format(
        "unknown value '{}'; {}", invalidity.Text(),
        Suggest(invalidity.Text(),
                {"correct", "timeout", "compile", "runtime", "correctness", "constraints"})));
  }
  for (const Field& times : result.Items("times")) {
    for (const char* key : {"compilation", "compilation_time"}) {
      const auto compile = times.Find(key);
      if (!compile || !unit_us) continue;
      SetCompileTime(trial, compile->TextAsNumber() * *unit_us / 1e3, compile->where());
    }
  }
  return trial;
}

std::string WriteT4Result(const Subject& subject, const v1::Trial& trial) {
  std::vector<std::string> settings;
  for (const auto& [name, proto] : trial.candidate().config()) {
    const Value value(proto);
    settings.push_back(Quoted(name) + ": " +
                       (value.is_number() ? Lower(value.Repr()) : Quoted(value.Text())));
  }
  std::ranges::sort(settings);
  const std::string time_ms = fmt::format("{}", trial.timing().median_us() / 1e3);
  const v1::Failure::Kind kind = trial.failure().kind();
  return fmt::format(
      R"({{"configuration": {{{}}}, "times": {{"compilation_time": {}, "runtimes": [{}]}}, )"
      R"("invalidity": "{}", "correctness": {:d}, "objectives": ["time"], )"
      R"("measurements": [{{"name": "time", "value": {}, "unit": "ms"}}], )"
      R"("{}": {{"template": {}, "kernel": {}, "problem": {}, "device": {}}}}})",
      Join(settings), trial.compile_ms(), trial.has_timing() ? time_ms : "",
      trial.has_timing() ? "correct" : InvalidityOf(kind), trial.has_timing(),
      trial.has_timing() ? time_ms : Quoted(Lower(v1::Failure::Kind_Name(kind))), kSubjectKey,
      Quoted(subject.name), Quoted(trial.candidate().kernel()), Quoted(subject.problem),
      Quoted(subject.device));
}

}  // namespace

Recordings ReadT4(const Field& root) {
  const auto metadata = root.Find("metadata");
  const auto unit_us = metadata ? MicrosecondsPer(metadata->Find("timeunit")) : std::nullopt;
  Recordings recordings;
  for (const Field& result : root.Items("results")) {
    if (!result.node().complete) continue;
    v1::Trial trial = ReadT4Result(result, unit_us);
    Subject subject;
    if (const auto own = result.Find(kSubjectKey)) {
      subject = {own->Text("template"), own->Text("problem"), own->Text("device")};
      trial.mutable_candidate()->set_kernel(own->Text("kernel"));
    }
    recordings.Add(subject, std::move(trial));
  }
  return recordings;
}

std::string WriteT4(const Recordings& recordings) {
  std::vector<std::string> results;
  for (const auto& [subject, trials, problem] : recordings.parts) {
    for (const v1::Trial& trial : trials) results.push_back("\n  " + WriteT4Result(subject, trial));
  }
  return R"({"schema_version": "1.0.0", "metadata": {"timeunit": "milliseconds"}, "results": [)" +
         Join(results, ",") + "\n]}\n";
}

}  // namespace warptune
