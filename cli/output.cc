#include "cli/output.h"

#include <algorithm>

#include "base/text.h"
#include "expr/setting.h"
#include "runtime/device.h"
#include "tuner/search/space.h"

namespace warptune {
namespace {

// Protobuf's maps have no order.
template <class Map>
auto Sorted(const Map& map) {
  return std::map<std::string, typename Map::mapped_type>(map.begin(), map.end());
}

Json SettingsJson(const google::protobuf::Map<std::string, v1::Value>& settings) {
  Json object = Json::object();
  for (const auto& [name, proto] : Sorted(settings)) {
    const Value value(proto);
    if (value.is_bool()) {
      object[name] = value.IsTrue();
    } else if (value.is_integer()) {
      object[name] = value.AsInteger();
    } else if (value.is_float()) {
      object[name] = value.AsFloat();
    } else {
      object[name] = value.Text();
    }
  }
  return object;
}

// Where a borrowed winner comes from.
std::string Provenance(const v1::LookupResponse& found) {
  const v1::Context &here = found.context(), &there = found.tuned_for();
  if (found.predicted()) {
    return ", predicted by a model" +
           (found.has_tuned_for() ? " in place of the winner of " + FormatProblem(there) : "");
  }
  if (!found.has_tuned_for() || found.match() == v1::LookupResponse::EXACT) return "";
  std::string origin;
  if (there.device_key() != here.device_key()) origin += " on " + there.device_key();
  if (there.toolchain() != here.toolchain()) origin += " with " + there.toolchain();
  if (origin.empty() && found.match() == v1::LookupResponse::SIBLING)
    origin = " from an older source, or with a revoked node's facts";
  return fmt::format(": tuned for {}{}", FormatProblem(there), origin);
}

std::string MatchName(const v1::LookupResponse& found) {
  return Lower(v1::LookupResponse::Match_Name(found.match()));
}

std::string EvidenceName(const v1::LookupResponse& found) {
  return Lower(v1::Evidence::Kind_Name(found.evidence().kind()));
}

}  // namespace

void PrintJson(const Json& object) {
  fmt::print("{}\n", object.dump(2, ' ', false, Json::error_handler_t::replace));
}

void PrintNote(const std::string& note) {
  fmt::print(stderr, "warptune: note: {}\n", Printable(note));
}

Json ToJson(const v1::Candidate& candidate) {
  return {{"kernel", candidate.kernel()}, {"config", SettingsJson(candidate.config())}};
}

Json ToJson(const v1::Context& context) {
  const v1::Problem& problem = context.problem();
  return {{"template", context.template_name()},
          {"shape", Sorted(problem.shape())},
          {"dtype", problem.dtype()},
          {"options", SettingsJson(problem.options())},
          {"cache", Lower(v1::CacheMode_Name(problem.cache()))},
          {"alignment", problem.alignment()},
          {"tag", problem.tag().empty() ? Json() : Json(problem.tag())},
          {"device_key", context.device_key()},
          {"toolchain", context.toolchain()},
          {"emulated", context.emulated()}};
}

Json ToJson(const v1::Result& result) {
  const v1::Timing& timing = result.timing();
  Json object = ToJson(result.context());
  object.update(ToJson(result.candidate()));
  object["time_us"] = timing.median_us();
  object["spread_us"] = timing.spread_us();
  object["default_time_us"] =
      result.default_time_us() > 0 ? Json(result.default_time_us()) : Json();
  object["throttled_samples"] = timing.throttled_samples();
  object["contended_samples"] = timing.contended_samples();
  object["verified"] = !result.unverified();
  if (!result.notes().empty()) object["notes"] = result.notes();
  if (result.flops() > 0) object["gflops"] = result.flops() / timing.median_us() / 1e3;
  if (result.bytes() > 0) object["gbytes_per_s"] = result.bytes() / timing.median_us() / 1e3;
  return object;
}

Json ToJson(const v1::LookupResponse& found) {
  Json object = {{"match", MatchName(found)}};
  object.update(ToJson(found.candidate()));
  object["predicted"] = found.predicted();
  object["verified"] = found.verified();
  object["evidence"] = EvidenceName(found);
  object["time_us"] = found.time_us() > 0 ? Json(found.time_us()) : Json();
  if (found.has_plan()) object["build_key"] = found.plan().build_key();
  object.update(ToJson(found.context()));
  object["tuned_for"] = found.has_tuned_for() ? ToJson(found.tuned_for()) : Json();
  return object;
}

Json ToJson(const v1::Progress& progress) {
  return {{"evaluated", progress.evaluated()}, {"reused", progress.reused()},
          {"priors", progress.priors()},       {"converged", progress.converged()},
          {"failures", FailuresOf(progress)},  {"elapsed_s", progress.elapsed_s()},
          {"warned", WarningsOf(progress)},    {"unfinished", progress.unfinished()},
          {"advised", progress.advised()}};
}

Json ToJson(const v1::ModelScore& score) {
  return {{"problems", score.problems()},
          {"trials", score.trials()},
          {"held_out", score.held_out()},
          {"model_fraction", score.model_fraction()},
          {"nearest_fraction", score.nearest_fraction()},
          {"in_use", score.in_use()}};
}

std::string FormatModelScore(const v1::ModelScore& score) {
  return fmt::format(
      "{}: on {} held-out problems it gets {:.3f} of the best speed, and the nearest winner {:.3f}",
      score.in_use() ? "in use" : "not in use", score.held_out(), score.model_fraction(),
      score.nearest_fraction());
}

Json ToJson(const v1::Device& device) {
  return {{"id", device.id()},
          {"backend", device.backend()},
          {"name", device.name()},
          {"uuid", device.uuid()},
          {"arch", device.arch()},
          {"units", device.units()},
          {"memory_bytes", device.memory_bytes()},
          {"emulated", device.emulated()},
          {"sharing", device.sharing() == v1::Device::SHARING_UNSPECIFIED
                          ? "default"
                          : Lower(v1::Device::Sharing_Name(device.sharing()))},
          {"toolchain", device.toolchain()},
          {"key", DeviceKey(device)}};
}

void PrintTable(const std::vector<std::vector<std::string>>& rows, const std::string& if_empty) {
  if (rows.size() == 1 && !if_empty.empty()) {
    fmt::print("{}\n", if_empty);
    return;
  }
  std::vector<size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}", row[i], widths[i] + 2);
    fmt::print("{}\n", Printable(line.substr(0, line.find_last_not_of(' ') + 1)));
  }
}

void PrintAnswer(const v1::LookupResponse& found) {
  PrintTable({{"problem", FormatProblem(found.context())},
              {"match", MatchName(found) + Provenance(found)},
              {"kernel", FormatCandidate(found.candidate())},
              {"verified", found.verified() ? "yes" : "no"},
              {"evidence", EvidenceName(found)},
              {"time", found.time_us() > 0 ? FormatTime(found.time_us()) : "not measured"}});
}

std::string FormatProblem(const v1::Context& context) {
  const v1::Problem& problem = context.problem();
  const std::string text =
      fmt::format("{} {} {} {}", context.template_name(), FormatSizes(problem.shape()),
                  problem.dtype(), FormatSettings(problem.options()));
  return std::string(Trim(text)) + (problem.tag().empty() ? "" : " tag=" + problem.tag());
}

std::string FormatFailures(const std::map<std::string, uint32_t>& failures) {
  std::vector<std::string> counts;
  counts.reserve(failures.size());
  for (const auto& [kind, count] : failures) counts.push_back(fmt::format("{} {}", count, kind));
  return counts.empty() ? "none" : Join(counts);
}

std::map<std::string, uint32_t> FailuresOf(const v1::Progress& progress) {
  return Sorted(progress.failures());
}

std::map<std::string, uint32_t> WarningsOf(const v1::Progress& progress) {
  return Sorted(progress.warnings());
}

}  // namespace warptune
