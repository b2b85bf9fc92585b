#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/query.h"
#include "db/removals.h"
#include "runtime/device.h"
#include "server/fleet/exported_results.h"
#include "sweep/comparison.h"
#include "sweep/plan.h"

namespace warptune {
namespace {

constexpr const char* kComparisonVerdicts[] = {"slower", "faster", "too_close", "missing", "new"};

struct Side {
  std::string source;  // a file, or "this home"
  std::vector<v1::Result> results;

  std::set<std::string> Distinct(const std::string& (v1::Context::*field)() const) const {
    std::set<std::string> values;
    for (const v1::Result& result : results) values.insert((result.context().*field)());
    return values;
  }
  std::set<std::string> Devices() const { return Distinct(&v1::Context::device_key); }
  std::set<std::string> Toolchains() const { return Distinct(&v1::Context::toolchain); }

  std::string Describe() const {
    return fmt::format("{}: {}; {}", source, Join(Devices()), Join(Toolchains()));
  }
};

// Given once, a flag holds for both sides.
std::string FlagOfSide(const Invocation& call, const std::string& flag, size_t side) {
  const std::vector<std::string>& values = call.All(flag);
  if (values.size() > 2) throw InvalidInput("{} is given {} times", flag, values.size());
  if (std::ranges::count(values, "") > 0) throw InvalidInput("{} is empty", flag);
  return values.empty() ? "" : values[std::min(side, values.size() - 1)];
}

// "nvrtc 12" is a start of "nvrtc 12.4", and "g++ 1" is none of "g++ 12.2".
bool StartsVersion(const std::string& start, const std::string& toolchain) {
  if (!toolchain.starts_with(start)) return false;
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0; };
  return start.empty() || !is_word(start.back()) || !is_word(toolchain[start.size()]);
}

Side ReadSide(const Invocation& call, size_t index, const std::function<Api&()>& api) {
  const std::vector<std::string>& files = call.All("FILE");
  Side side{.source = index < files.size() ? files[index] : "this home"};
  if (index < files.size()) {
    side.results = ReadExportedResults(files[index], call.interrupt());
  } else {
    v1::ListResultsResponse listed = api().ListResults({});
    std::ranges::move(*listed.mutable_results(), std::back_inserter(side.results));
  }
  std::erase_if(side.results, [](const v1::Result& each) { return IsEmulated(each.context()); });
  if (side.results.empty()) throw InvalidInput("{} has no measured winner", side.source);
  const std::string everything = side.Describe();

  v1::Selection selection;
  selection.set_template_name(StoredName(call.Text("--template")));
  const std::string device = FlagOfSide(call, "--device", index);
  const bool is_id = device.find(':') != std::string::npos || device.starts_with("GPU-");
  selection.set_device(is_id ? DeviceKey(ChooseDevices({device}, api()).front()) : device);
  const std::string toolchain = FlagOfSide(call, "--toolchain", index);
  std::erase_if(side.results, [&](const v1::Result& each) {
    return !Selects(selection, each.context()) ||
           !StartsVersion(toolchain, each.context().toolchain());
  });
  if (side.results.empty()) throw InvalidInput("the flags select no winner of {}", everything);
  if (call.All("--device").size() == 2 && side.Devices().size() > 1) {
    throw InvalidInput("--device {} could be any of {}", device, Join(side.Devices()));
  }
  return side;
}

// In percent, with or without the sign.
double ReadThreshold(const Invocation& call) {
  if (!call.Has("--threshold")) return 0.05;
  const std::string text = call.Text("--threshold");
  std::string_view digits = Trim(text);
  if (digits.ends_with('%')) digits = Trim(digits.substr(0, digits.size() - 1));
  double percent = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), percent);
  if (error != std::errc() || end != digits.end() || !std::isfinite(percent) || percent < 0) {
    throw InvalidInput("--threshold: expected a percentage such as 5%, got '{}'", text);
  }
  return percent / 100;
}

size_t CountVerdicts(const std::vector<Comparison>& comparisons, int verdict) {
  return std::ranges::count(comparisons, verdict, &Comparison::verdict);
}

Json ComparisonsJson(const std::vector<Comparison>& comparisons, double threshold) {
  Json object = {{"threshold", threshold}}, problems = Json::array();
  for (int verdict = 0; const char* name : kComparisonVerdicts) {
    object[name] = CountVerdicts(comparisons, verdict++);
  }
  object["geomean_ratio"] = GeometricMeanRatio(comparisons);
  for (const Comparison& each : comparisons) {
    const bool paired = each.baseline && each.other;
    problems.push_back({{"problem", FormatProblem(each.context())},
                        {"verdict", kComparisonVerdicts[each.verdict]},
                        {"caveat", each.caveat.empty() ? Json() : Json(each.caveat)},
                        {"ratio", paired ? Json(each.ratio) : Json()},
                        {"margin", paired ? Json(each.margin) : Json()},
                        {"baseline", each.baseline ? ToJson(*each.baseline) : Json()},
                        {"other", each.other ? ToJson(*each.other) : Json()}});
  }
  object["problems"] = std::move(problems);
  return object;
}

void PrintComparisons(const std::vector<Comparison>& comparisons, const Side& baseline,
                      const Side& other) {
  const auto spell = [](std::string_view name) { return Join(Split(name, "_"), " "); };
  const auto time = [](const std::optional<v1::Result>& result) {
    return result ? FormatTime(result->timing().median_us()) : "-";
  };
  const bool many_devices = baseline.Devices().size() > 1 || other.Devices().size() > 1;
  PrintTable({{"baseline", baseline.Describe()}, {"other", other.Describe()}});
  fmt::print("\n");
  std::vector<std::vector<std::string>> rows = {
      {"PROBLEM", "CACHE", "BASELINE", "OTHER", "RATIO", "MARGIN", "VERDICT"}};
  for (const Comparison& each : comparisons) {
    const v1::Context& context = each.context();
    const bool paired = each.baseline && each.other;
    rows.push_back({FormatProblem(context) + (many_devices ? " on " + context.device_key() : ""),
                    Lower(v1::CacheMode_Name(context.problem().cache())), time(each.baseline),
                    time(each.other), paired ? fmt::format("{:.3f}", each.ratio) : "-",
                    paired ? fmt::format("{:.1f}%", 100 * each.margin) : "-",
                    spell(kComparisonVerdicts[each.verdict])});
    if (!each.caveat.empty()) rows.back().back() += " (" + spell(each.caveat) + ")";
  }
  PrintTable(rows);
  std::vector<std::string> counts;
  for (int verdict = 0; verdict <= Comparison::kNew; ++verdict) {
    const size_t count = CountVerdicts(comparisons, verdict);
    if (count > 0)
      counts.push_back(fmt::format("{} {}", count, spell(kComparisonVerdicts[verdict])));
  }
  fmt::print("\n{}; by geometric mean, the other takes {:.3f} times as long\n", Join(counts),
             GeometricMeanRatio(comparisons));
  std::fflush(stdout);
}

int RunCompare(const Invocation& call) {
  const size_t files = call.All("FILE").size();
  if (files > 2) throw InvalidInput("give at most two files, not {}", files);
  if (files == 0 && call.All("--device").size() < 2 && call.All("--toolchain").size() < 2) {
    throw InvalidInput("give one or two exports, or two --device or two --toolchain");
  }
  const double threshold = ReadThreshold(call);
  std::unique_ptr<Api> opened;
  const auto api = [&]() -> Api& { return *(opened ? opened : opened = OpenApi()); };
  const Side baseline = ReadSide(call, 0, api), other = ReadSide(call, 1, api);

  const std::vector<Comparison> comparisons =
      CompareAll(baseline.results, other.results, threshold);
  // Otherwise a check for regressions would pass, having compared nothing.
  if (comparisons.front().ratio == 0) {
    throw InvalidInput("the sides have no problem in common\n  baseline: {}\n  other: {}",
                       baseline.Describe(), other.Describe());
  }
  const Json fields = ComparisonsJson(comparisons, threshold);
  if (!call.json()) PrintComparisons(comparisons, baseline, other);
  const size_t slower = CountVerdicts(comparisons, Comparison::kSlower);
  if (slower > 0 && call.Has("--fail-on-regression")) {
    throw CommandError(Failed("slower on {} of {} problems", slower, comparisons.size()), fields);
  }
  const size_t missing = CountVerdicts(comparisons, Comparison::kMissing);
  if (missing > 0 && call.Has("--fail-on-missing")) {
    throw CommandError(Failed("no winner for {} of the baseline's problems", missing), fields);
  }
  if (call.json()) PrintJson(fields);
  return 0;
}

}  // namespace

Command CompareCommand() {
  return {
      "compare",
      "Set the winners of two exports, devices or toolchains side by side",
      "before.wt after.wt --fail-on-regression",
      {
          {"FILE", "", "Exports: the baseline, and the other side (default: this home)",
           Parameter::kValues},
          {"--device", "KEY", "An id, a device key or its first parts; twice for two sides",
           Parameter::kValues},
          {"--toolchain", "NAME", "A toolchain or its start; twice for two sides",
           Parameter::kValues},
          {"--template", "NAME", "Only this template's problems"},
          {"--threshold", "5%", "The least difference that counts"},
          {"--fail-on-regression", "", "Exit with 1 if a problem is slower", Parameter::kSwitch},
          {"--fail-on-missing", "", "Exit with 1 if the other side lacks a problem",
           Parameter::kSwitch},
      },
      RunCompare};
}

}  // namespace warptune
