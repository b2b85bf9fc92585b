#include "tuner/formats/triton_cache.h"

#include <algorithm>

#include "base/text.h"

namespace warptune {
namespace {

using Kind = DocumentNode::Kind;

constexpr const char* kNone = "None";

// Nothing, unless the file has the name that Triton gave it.
std::optional<std::string> KernelOf(const fs::path& file) {
  const fs::path json = file.extension() == ".gz" ? file.stem() : file.filename();
  if (json.extension() != ".json" || json.stem().extension() != ".autotune") return std::nullopt;
  return Printable(json.stem().stem().native());
}

// As Python has it. Triton hashes its keys and configurations, so a list was a tuple.
std::string PythonText(const Field& field) {
  if (field.node().kind == Kind::kNull) return kNone;
  if (field.node().kind == Kind::kBoolean) return field.Boolean() ? "True" : "False";
  if (!field.is_array()) return field.Text();
  std::vector<std::string> items;
  for (const Field& item : field.Items()) items.push_back(PythonText(item));
  return "(" + Join(items) + ")";
}

v1::Value PythonValue(const Field& field) {
  const bool is_text = field.is_array() || field.is_string();
  return (is_text ? Value(PythonText(field)) : field.TextAsValue()).ToProto();
}

v1::Candidate ReadTritonConfig(const Field& config) {
  v1::Candidate candidate;
  auto& values = *candidate.mutable_config();
  const Field kwargs = config.Require("kwargs");
  if (!kwargs.is_table()) throw kwargs.where().Complain("expected an object");
  kwargs.where().Limit(kwargs.node().children.size(), kMaxNames, "parameters");
  // None is a value like any other, but a Field passes over nulls.
  for (const DocumentNode& one : kwargs.node().children) {
    const auto value = kwargs.Find(one.key);
    values[Printable(one.key)] = value ? PythonValue(*value) : Value(kNone).ToProto();
  }
  for (const char* name : {"num_warps", "num_stages", "num_ctas", "maxnreg"}) {
    if (const auto option = config.Find(name)) values[name] = SettingOf(*option);
    if (!values.contains(name)) values[name] = Value(kNone).ToProto();
  }
  return candidate;
}

// The median and two quantiles, in milliseconds. A user's `do_bench` may give a lone number.
void ReadTritonTime(const Field& times, v1::Trial& trial) {
  const std::vector<Field> quantiles = times.Items();
  if (quantiles.empty()) throw times.where().Complain("expected a time");
  const Field& median = quantiles.front();
  if (median.Text() == "Infinity") {  // It does not say whether the compile or the launch failed.
    trial.mutable_failure()->set_kind(v1::Failure::LAUNCH_ERROR);
  } else {
    SetTime(trial, median.TextAsNumber() * 1e3, median.where());
  }
}

}  // namespace

Recordings ReadTritonTimings(const Field& root) {
  std::vector<std::string> key;
  for (const Field& item : root.Items("key")) key.push_back(PythonText(item));
  const Subject subject{KernelOf(root.where().file).value_or(""), Join(key), ""};
  Recordings recordings;
  for (const Field& entry : root.Items("configs_timings")) {
    if (!entry.node().complete) continue;
    const std::vector<Field> pair = entry.Items();
    if (pair.size() != 2) throw entry.where().Complain("expected a configuration and its times");
    if (pair[0].Find("ir_override")) continue;  // Its time is that of other code.
    v1::Trial trial;
    *trial.mutable_candidate() = ReadTritonConfig(pair[0]);
    ReadTritonTime(pair[1], trial);
    recordings.Add(subject, std::move(trial));
  }
  return recordings;
}

std::vector<fs::path> FindTritonTimings(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error); !error && at != end(at);
       at.increment(error)) {
    // Triton writes each file in such a folder first, and a killed process leaves it there.
    if (at->path().filename().native().starts_with("tmp.pid_")) at.disable_recursion_pending();
    if (KernelOf(at->path())) files.push_back(at->path());
  }
  if (error) throw InvalidInput("cannot read all of {}: {}", folder.native(), error.message());
  if (files.empty()) {
    throw InvalidInput(
        "{} is a folder with no *.autotune.json; Triton writes them if TRITON_CACHE_AUTOTUNING=1",
        folder.native());
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace warptune
