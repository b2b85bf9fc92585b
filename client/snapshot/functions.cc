#include <algorithm>

#include "client/snapshot/snapshot.h"
#include "expr/expression.h"
#include "expr/parser.h"
#include "runtime/outline.h"
#include "runtime/ranking.h"
#include "runtime/shape_class.h"
#include "runtime/shape_distance.h"

namespace warptune::client {
namespace {

// A function's configurations for one problem.
class LegalConfigs {
 public:
  LegalConfigs(const v1::Function& function, const v1::Problem& problem) : function_(function) {
    scope_.Set("dtype", Value(problem.dtype()));
    for (const auto& [name, size] : problem.shape()) scope_.Set(name, Value(int64_t{size}));
    for (const auto& [name, value] : problem.options()) scope_.Set(name, Value(value));
    for (const std::string& text : function.constraints())
      constraints_.push_back(ParseExpression(text));
    for (uint32_t i = 0; const v1::Config& config : function.configs()) {
      if (std::ranges::count(function.pruned(), i++) == 0) listed_.push_back(&config.values());
    }
  }

  bool Has(const SettingMap& config) const {
    const auto offers = [&](const v1::Function::Parameter& parameter) {
      const auto setting = config.find(parameter.name());
      return setting != config.end() &&
             std::ranges::count(parameter.values(), Value(setting->second),
                                [](const v1::Value& value) { return Value(value); }) > 0;
    };
    const auto is_same = [text = FormatSettings(config)](const SettingMap* other) {
      return FormatSettings(*other) == text;
    };
    return std::cmp_equal(config.size(), function_.parameters_size()) &&
           std::ranges::all_of(function_.parameters(), offers) &&
           (function_.configs().empty() || std::ranges::any_of(listed_, is_same)) && Meets(config);
  }

  std::optional<SettingMap> First() const {
    for (const SettingMap* config : listed_) {
      if (Meets(*config)) return *config;
    }
    SettingMap config;
    if (function_.configs().empty() && Complete(config, 0)) return config;
    return std::nullopt;
  }

 private:
  bool Meets(const SettingMap& config) const {
    Scope scope(&scope_);
    for (const auto& [name, value] : config) scope.Set(name, Value(value));
    return std::ranges::all_of(
        constraints_, [&](const v1::Expr& each) { return Evaluate(each, scope).IsTrue(); });
  }

  bool Complete(SettingMap& config, int next) const {
    if (next == function_.parameters_size()) return Meets(config);
    const v1::Function::Parameter& parameter = function_.parameters(next);
    return std::ranges::any_of(parameter.values(), [&](const v1::Value& value) {
      config[parameter.name()] = value;
      return Complete(config, next + 1);
    });
  }

  const v1::Function& function_;
  Scope scope_;
  std::vector<v1::Expr> constraints_;
  std::vector<const SettingMap*> listed_;
};

bool CanLend(v1::Problem a, v1::Problem b) {
  a.mutable_options()->erase(kSpecialization);
  b.mutable_options()->erase(kSpecialization);
  const auto in_b = [&](const auto& dimension) { return b.shape().contains(dimension.first); };
  return a.dtype() == b.dtype() && a.tag() == b.tag() &&
         FormatSettings(a.options()) == FormatSettings(b.options()) &&
         a.shape_size() == b.shape_size() && std::ranges::all_of(a.shape(), in_b);
}

}  // namespace

v1::LookupResponse FunctionAnswerFrom(const v1::SnapshotContents& contents,
                                      const v1::Query& query) {
  const v1::Problem wanted = FunctionProblem(query, v1::CACHE_MODE_UNSPECIFIED);
  const std::string key = FunctionKey(query.function());
  std::vector<const v1::LookupResponse*> answers;
  std::vector<Offer> offers;
  for (const v1::LookupResponse& answer : contents.function_answers()) {
    const v1::Context& there = answer.context();
    if (there.template_name() != query.template_name() || answer.candidate().kernel_key() != key ||
        BackendInKey(there.device_key()) != BackendInKey(query.device()) ||
        !CanLend(there.problem(), wanted)) {
      continue;
    }
    const bool same_device = there.device_key() == query.device();
    const double unlike = SpecializationDistance(there.problem(), wanted);
    answers.push_back(&answer);
    offers.push_back(
        {.own = same_device && unlike == 0 && ShapeOf(there.problem()) == ShapeOf(wanted),
         .distance = LogShape(there.problem().shape()).DistanceTo(LogShape(wanted.shape())) +
                     SettingDistance(same_device, true) + unlike});
  }
  const LegalConfigs legal(query.function(), wanted);
  const auto objection_to = [&](size_t offer) -> std::optional<Judgement> {
    if (legal.Has(answers[offer]->candidate().config())) return std::nullopt;
    return Judgement{v1::Prospect::ILLEGAL};
  };
  const std::optional<size_t> chosen = Rank(offers, "", objection_to).chosen;
  if (chosen && offers[*chosen].own) return *answers[*chosen];

  v1::LookupResponse answer;
  answer.set_match(chosen ? v1::LookupResponse::NEAREST : v1::LookupResponse::DEFAULT);
  answer.mutable_evidence()->set_kind(v1::Evidence::NONE);
  if (chosen) {
    *answer.mutable_candidate() = answers[*chosen]->candidate();
  } else if (std::optional<SettingMap> first = legal.First()) {
    *answer.mutable_candidate()->mutable_config() = *std::move(first);
  } else {
    throw InvalidInput("{}: the space is empty", query.template_name());
  }
  return answer;
}

}  // namespace warptune::client
