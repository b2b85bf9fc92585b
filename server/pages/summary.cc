#include "server/pages/summary.h"

#include <algorithm>

#include "base/text.h"
#include "server/lookup/policy.h"
#include "server/query.h"
#include "server/read_standings.h"

namespace warptune::pages {
namespace {

std::string ShapeWords(const v1::Problem& problem, const Template* source) {
  std::map<std::string, int64_t> rest(problem.shape().begin(), problem.shape().end());
  std::vector<std::string> words;
  if (source != nullptr) {
    for (const auto& [name, usual] : source->shape_defaults) {
      if (rest.size() > 1 && rest.contains(name) && rest[name] == usual) rest.erase(name);
    }
    for (const std::string& name : source->shape) {
      if (const auto given = rest.extract(name)) {
        words.push_back(fmt::format("{}={}", name, given.mapped()));
      }
    }
  }
  for (const auto& [name, size] : rest) words.push_back(fmt::format("{}={}", name, size));
  return Join(words, " ");
}

std::string OptionWords(const v1::Context& context, const Template* source) {
  const v1::Problem& problem = context.problem();
  std::vector<std::string> words;
  for (const auto& [name, proto] : problem.options()) {
    const Value value(proto);
    const auto is_default = [&, &option = name](const OptionSpec& spec) {
      return spec.name == option && spec.default_value == value;
    };
    if (source != nullptr && std::ranges::any_of(source->options, is_default)) continue;
    words.push_back(name + "=" + value.Text());
  }
  std::ranges::sort(words);
  if (!HasUsualCache(context)) {
    words.push_back("cache=" + Lower(v1::CacheMode_Name(problem.cache())));
  }
  if (problem.alignment() != 16) words.push_back(fmt::format("alignment={}", problem.alignment()));
  if (problem.deterministic()) words.emplace_back("deterministic");
  if (!problem.tag().empty()) words.push_back("tag=" + problem.tag());
  return Join(words, " ");
}

// A race says what the work is, unless an earlier release ran it.
void CountWork(const v1::Context& context, const std::shared_ptr<const Template>& source,
               v1::Result& result) try {
  if (!source || context.function() || result.flops() > 0 || result.bytes() > 0) return;
  const Problem problem(source, QueryOf(context), {});
  result.set_flops(problem.Flops());
  result.set_bytes(problem.Bytes());
} catch (const Error&) {
  result.clear_flops();  // The template no longer takes this problem.
}

}  // namespace

Label::Label(const v1::Context& context, const Template* source)
    : template_name(Shown(context.template_name())),
      shape(Shown(context.has_imported() ? context.imported().problem()
                                         : ShapeWords(context.problem(), source))),
      dtype(Shown(context.problem().dtype())),
      options(context.has_imported() ? "imported" : Shown(OptionWords(context, source))),
      device(Shown(context.device_key())),
      toolchain(Shown(context.toolchain())),
      emulated(IsEmulated(context)) {}

Json Label::ToJson() const {
  Json label = {{"template", template_name}, {"shape", shape},   {"dtype", dtype},
                {"options", options},        {"device", device}, {"toolchain", toolchain}};
  if (emulated) label["emulated"] = true;
  return label;
}

std::string Label::Words() const {
  return Lower(
      fmt::format(" {} {} {} {} {} {} ", template_name, shape, dtype, options, device, toolchain));
}

Filter::Filter(std::string_view text) : needles_(Split(Lower(text), " ,\t\n")) {
  for (std::string& needle : needles_) {
    if (needle.find('=') < needle.size() - 1) needle = fmt::format(" {} ", needle);
  }
}

bool Filter::Admits(const std::string& words) const {
  return std::ranges::all_of(
      needles_, [&](const std::string& needle) { return words.find(needle) != std::string::npos; });
}

Outcome::Outcome(Store& store, const std::string& context_key, const v1::Context& context,
                 const Template* source) {
  const auto standings = ReadStandings(store, context_key, context);
  const Standings::Decision decision = standings->DecidingOrStale([&](const v1::Candidate& winner) {
    return source == nullptr || context.function() || IsCurrent(*source, winner);
  });
  if (decision.race != nullptr) race = *decision.race;
  stale = decision.stale;
}

Json Outcome::ToJson(const v1::Context& context,
                     const std::shared_ptr<const Template>& source) const {
  if (!race) return Json::object();
  v1::Result result = ResultOf({}, *race);
  CountWork(context, source, result);
  Json winner = CandidateJson(result.candidate());
  winner["time_us"] = Quantity(result.timing().median_us());
  winner["default_us"] = Quantity(result.default_time_us());
  winner["flops"] = Quantity(result.flops());
  winner["bytes"] = Quantity(result.bytes());
  if (stale) winner["stale"] = true;
  return winner;
}

}  // namespace warptune::pages
