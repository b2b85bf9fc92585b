#include "tuner/formats/recording.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "tuner/formats/triton_cache.h"

namespace warptune {
namespace {

Recordings ReadJsonResults(std::string_view text, const std::string& file) {
  const Field root = ParseJson(text, file);
  const auto has = [&](std::string_view key) { return root.is_table() && root.Find(key); };
  if (has("ConfigurationSpace")) {
    throw InvalidInput("{} is a T1 problem, which holds no results; tune it instead", file);
  }
  if (!has("cache") && !has("results") && !has("Results") && !has("configs_timings")) {
    throw InvalidInput(
        "{} has neither T4's 'results', KTT's 'Results', Triton's 'configs_timings' nor a Kernel "
        "Tuner cache's 'cache'{}",
        file, root.node().complete ? "" : ", and it ends early");
  }
  Recordings recordings = has("cache")     ? ReadKernelTunerCache(root)
                          : has("results") ? ReadT4(root)
                          : has("Results") ? ReadKttResults(root)
                                           : ReadTritonTimings(root);
  recordings.interrupted = !root.node().complete;
  return recordings;
}

}  // namespace

Recordings Recordings::Read(const fs::path& path) {
  return WithinMemory(path, [&] { return Parse(TextFile::Read(path, kMaxFileBytes), path); });
}

Recordings Recordings::Parse(const TextFile& file, const std::string& name) {
  const std::string_view text = file.text;
  const char first = Trim(text).front();
  if (first == '<') throw InvalidInput("{} is XML; have the tuner write JSON instead", name);
  // The last line of a table that was cut short may have lost digits.
  const size_t whole = file.cut_short ? text.rfind('\n') + 1 : text.size();
  Recordings recordings = first == '{' || first == '['
                              ? ReadJsonResults(text, name)
                              : ReadCsvResults(text.substr(0, whole), name);
  recordings.interrupted |= file.cut_short;
  if (recordings.parts.empty()) throw InvalidInput("{} holds no results", name);
  return recordings;
}

Recording& Recordings::Add(const Subject& subject, v1::Trial trial) {
  const auto [place, is_new] = places_.try_emplace(subject, parts.size());
  if (is_new) parts.push_back({subject});
  parts[place->second].trials.push_back(std::move(trial));
  return parts[place->second];
}

size_t Recordings::size() const {
  size_t size = 0;
  for (const Recording& part : parts) size += part.trials.size();
  return size;
}

void SetTime(v1::Trial& trial, double time_us, const Location& where) {
  if (time_us <= 0 || std::isinf(time_us)) throw where.Complain("a time must be positive");
  trial.mutable_timing()->set_median_us(time_us);
}

void SetCompileTime(v1::Trial& trial, double time_ms, const Location& where) {
  if (std::isinf(time_ms)) throw where.Complain("the time is too large");
  trial.set_compile_ms(time_ms);
}

std::optional<double> MicrosecondsPer(const std::optional<Field>& unit) {
  constexpr std::pair<std::string_view, double> kUnits[] = {{"ns nanoseconds", 1e-3},
                                                            {"us µs microseconds", 1},
                                                            {"ms milliseconds miliseconds", 1e3},
                                                            {"s seconds", 1e6}};
  if (!unit || unit->Text().empty()) return std::nullopt;
  for (const auto& [spellings, microseconds] : kUnits) {
    if (std::ranges::count(Split(spellings, " "), Lower(unit->Text())) > 0) return microseconds;
  }
  throw unit->where().Complain(
      fmt::format("unknown unit of time '{}'; expected ns, us, ms or s", unit->Text()));
}

std::optional<v1::Failure> FailureNamed(const std::string& word) {
  constexpr std::pair<std::string_view, v1::Failure::Kind> kOthers[] = {
      {"COMPILE", v1::Failure::COMPILE_ERROR},
      {"COMPILATIONFAILEDCONFIG", v1::Failure::COMPILE_ERROR},
      {"RUNTIME", v1::Failure::LAUNCH_ERROR},
      {"RUNTIME_ERROR", v1::Failure::LAUNCH_ERROR},
      {"RUNTIMEFAILEDCONFIG", v1::Failure::LAUNCH_ERROR},
      {"CONSTRAINTS", v1::Failure::LAUNCH_ERROR},
      {"INVALIDCONFIG", v1::Failure::LAUNCH_ERROR},
      {"ERRORCONFIG", v1::Failure::LAUNCH_ERROR},
      {"CORRECTNESS", v1::Failure::WRONG_RESULT},
  };
  std::string name = Upper(word);
  std::ranges::replace(name, ' ', '_');
  v1::Failure::Kind kind = v1::Failure::KIND_UNSPECIFIED;
  std::ignore = v1::Failure::Kind_Parse(name, &kind);
  for (const auto& [spelling, meaning] : kOthers) {
    if (spelling == name) kind = meaning;
  }
  if (kind == v1::Failure::KIND_UNSPECIFIED) return std::nullopt;
  v1::Failure failure;
  failure.set_kind(kind);
  return failure;
}

v1::Value SettingOf(const Field& field) {
  if (!field.is_array()) return field.TextAsValue().ToProto();
  std::vector<std::string> items;
  for (const Field& item : field.Items()) items.push_back(Value(SettingOf(item)).Text());
  return Value("[" + Join(items) + "]").ToProto();
}

}  // namespace warptune
