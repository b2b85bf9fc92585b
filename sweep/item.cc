#include "sweep/item.h"

#include <algorithm>

#include "base/duration.h"
#include "base/text.h"
#include "runtime/dtype.h"
#include "tuner/formats/t1.h"
#include "tuner/manifest/problem.h"
#include "tuner/search/strategy.h"

namespace warptune {
namespace {

template <class Map>
std::string SortedPairs(const Map& map) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : map) pairs.push_back(fmt::format("{}={}", name, value));
  std::ranges::sort(pairs);
  return Join(pairs, ",");
}

template <class Map, class Names>
void Respell(std::string_view what, const Names& known, Map& map) {
  const std::vector<std::string> names(known.begin(), known.end());
  Map respelt;
  for (const auto& [spelling, value] : map) {
    const std::string& name = names[FindName(what, spelling, names)];
    if (!respelt.insert({name, value}).second) throw InvalidInput("{} is given twice", name);
  }
  map.swap(respelt);
}

int64_t WholeSetting(const std::string& text, int64_t least, int64_t most = INT32_MAX) {
  const std::optional<int64_t> number = ParseInteger(text);
  if (!number || *number < least || *number > most) {
    throw InvalidInput("expected a whole number from {} to {}, got '{}'", least, most, text);
  }
  return *number;
}

double DurationSetting(const std::string& text) {
  const double seconds = ParseSeconds(text).value_or(0);
  if (seconds > 0) return seconds;
  throw InvalidInput("expected a positive duration such as 30s, 500ms or 2m, got '{}'", text);
}

}  // namespace

std::string FormatQuery(const v1::Query& query) {
  std::vector<std::string> words = {query.template_name(), SortedPairs(query.shape()),
                                    query.dtype(), SortedPairs(query.options())};
  if (!query.tag().empty()) words.push_back("tag=" + query.tag());
  std::erase(words, "");
  return Join(words, " ");
}

std::string QueryFamily(const v1::Query& query) {
  return fmt::format("{}\n{}\n{}\n{} {} {}{}\n", query.template_name(), query.dtype(),
                     SortedPairs(query.options()), v1::CacheMode_Name(query.cache()),
                     query.alignment(), query.deterministic(),
                     query.tag().empty() ? "" : " " + query.tag());
}

std::string QueryIdentity(const v1::Query& query) {
  return QueryFamily(query) + SortedPairs(query.shape());
}

const std::vector<v1::TemplateSummary>& TemplateFinder::Installed() {
  if (installed_.empty()) {
    const v1::ListTemplatesResponse listed = api_.ListTemplates({});
    installed_.assign(listed.templates().begin(), listed.templates().end());
  }
  return installed_;
}

const v1::TemplateSummary& TemplateFinder::Find(const std::string& name) {
  if (const auto found = opened_.find(name); found != opened_.end()) return found->second;
  const fs::path path = fs::absolute(folder_ / name).lexically_normal();
  if (name.find('/') == std::string::npos) {
    std::vector<std::string> names;
    for (const v1::TemplateSummary& each : Installed()) names.push_back(each.name());
    std::error_code ignored;
    if (std::ranges::count(names, Lower(name), Lower) > 0 || name.empty() ||
        !fs::exists(path, ignored)) {
      return installed_[FindName("template", name, names)];
    }
  }
  const Template source = OpenTemplate(path);
  v1::TemplateSummary& summary = opened_[name];
  summary.set_name(path);
  summary.mutable_shape()->Add(source.shape.begin(), source.shape.end());
  for (const OptionSpec& option : source.options) summary.add_options(option.name);
  return summary;
}

void SpellAs(const v1::TemplateSummary& source, v1::Query& query) {
  query.set_template_name(source.name());
  if (query.dimensions_size() > source.shape_size()) {
    throw InvalidInput("{} sizes are too many for {}, which has {}", query.dimensions_size(),
                       source.name(), Join(source.shape()));
  }
  Respell("dimension", source.shape(), *query.mutable_shape());
  for (int i = 0; i < query.dimensions_size(); ++i) {
    if (!query.mutable_shape()->insert({source.shape(i), query.dimensions(i)}).second) {
      throw InvalidInput("{} is given twice", source.shape(i));
    }
  }
  query.clear_dimensions();
  Respell("option", source.options(), *query.mutable_options());
  if (!query.dtype().empty()) query.set_dtype(std::string(GetDType(query.dtype()).name));
}

const std::vector<std::string>& SweepSettings() {
  static const std::vector<std::string> kNames = {
      "cache",   "alignment",       "deterministic", "budget", "time",
      "timeout", "compile_timeout", "strategy",      "seed",   "tag"};
  return kNames;
}

void ApplySetting(const std::string& name, const std::string& text, v1::TuneRequest& request) {
  v1::Query& query = *request.mutable_query();
  if (name == "cache") {
    query.set_cache(FindName("cache mode", text, {"cold", "warm"}) == 0 ? v1::COLD : v1::WARM);
  } else if (name == "alignment") {
    query.set_alignment(WholeSetting(text, 1));
  } else if (name == "deterministic") {
    query.set_deterministic(ParseSetting(name, text, {Value(false), Value(true)}).IsTrue());
  } else if (name == "tag") {
    query.set_tag(text);
  } else if (name == "budget") {
    request.set_budget(WholeSetting(text, 1));
  } else if (name == "time") {
    request.set_time_s(DurationSetting(text));
  } else if (name == "timeout") {
    request.set_timeout_s(DurationSetting(text));
  } else if (name == "compile_timeout") {
    request.set_compile_timeout_s(DurationSetting(text));
  } else if (name == "strategy") {
    request.set_strategy(StrategyNames()[FindName(name, text, StrategyNames())]);
  } else {
    request.set_seed(WholeSetting(text, 0, INT64_MAX));
  }
}

}  // namespace warptune
