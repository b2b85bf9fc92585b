#include "client/cache/closest.h"

#include <climits>

#include "runtime/launch.h"
#include "runtime/ranking.h"
#include "runtime/shape_class.h"
#include "runtime/shape_distance.h"

namespace warptune::client {
namespace {

std::optional<Judgement> WhyIllegal(const v1::LaunchPlan& plan, const Scope& scope,
                                    const v1::Device& device) try {
  if (const v1::Guard* guard = FailedGuard(plan, scope)) {
    return Judgement{v1::Prospect::ILLEGAL, "it needs " + guard->text()};
  }
  CheckLimits(plan, scope, device);
  for (const v1::Argument& argument : plan.arguments()) {
    if (!argument.has_value()) continue;
    ToWord(GetDType(argument.dtype()), Evaluate(argument.value(), scope));
  }
  return std::nullopt;
} catch (const warptune::Error& error) {
  return Judgement{v1::Prospect::ILLEGAL, error.what()};
}

// A kernel that would not be the default here still serves, if no other can.
int PlaceOfDefault(const v1::Precedence& precedence, const Scope& scope) try {
  const bool suits =
      !precedence.has_default_when() || Evaluate(precedence.default_when(), scope).IsTrue();
  return suits ? static_cast<int>(precedence.kernel_index()) : INT_MAX;
} catch (const warptune::Error&) {
  return INT_MAX;
}

Offer OfferOf(const KnownAnswer& known, const v1::Problem& wanted, const Scope& scope) {
  const v1::LookupResponse& answer = *known.response;
  const v1::Context& asked = answer.context();
  const v1::Context& there =
      answer.has_tuned_for() && !answer.predicted() ? answer.tuned_for() : asked;
  Offer offer{.own = !known.fallback && ShapeOf(asked.problem()) == ShapeOf(wanted) &&
                     asked.problem().alignment() == wanted.alignment() &&
                     asked.problem().tag() == wanted.tag() &&
                     asked.problem().deterministic() == wanted.deterministic(),
              .misalignment = wanted.alignment() - known.plan->alignment(),
              .distance = LogShape(there.problem().shape()).DistanceTo(LogShape(wanted.shape())) +
                          SettingDistance(there.device_key() == asked.device_key(),
                                          there.toolchain() == asked.toolchain()),
              .older_source = answer.precedence().older_source(),
              .default_kernel = answer.precedence().default_kernel()};
  if (answer.match() == v1::LookupResponse::REFERENCE) offer.kind = Offer::kReference;
  if (answer.match() == v1::LookupResponse::DEFAULT) {
    offer.kind = Offer::kDefault;
    offer.place = PlaceOfDefault(answer.precedence(), scope);
  }
  return offer;
}

}  // namespace

std::optional<v1::LookupResponse> Closest(std::span<const KnownAnswer> answers,
                                          const v1::Problem& wanted, const Scope& scope,
                                          const v1::Device& device) {
  std::vector<KnownAnswer> fitting;
  std::vector<Offer> offers;
  for (const KnownAnswer& known : answers) {
    if (known.plan->alignment() > wanted.alignment()) continue;
    if (wanted.deterministic() && !known.response->context().problem().deterministic()) continue;
    const v1::LookupResponse& answer = *known.response;
    if (answer.has_tuned_for() && answer.context().problem().tag() != wanted.tag()) continue;
    fitting.push_back(known);
    offers.push_back(OfferOf(known, wanted, scope));
  }
  const Shape shape = ShapeOf(wanted);
  const auto evidence_of = [&](size_t index) {
    return EvidenceAt(*fitting[index].response, *fitting[index].plan, shape);
  };
  const auto unless_default = [&](size_t index) -> std::optional<Judgement> {
    if (offers[index].kind != Offer::kDefault)
      return Judgement{v1::Prospect::ILLEGAL, "no default"};
    return WhyIllegal(*fitting[index].plan, scope, device);
  };
  const auto unless_proven = [&](size_t index) -> std::optional<Judgement> {
    if (auto objection = WhyIllegal(*fitting[index].plan, scope, device)) return objection;
    if (evidence_of(index) != v1::Evidence::NONE) return std::nullopt;
    return Judgement{v1::Prospect::FAILED, "it has not passed on this class of shape"};
  };

  const std::optional<size_t> usual = Rank(offers, "", unless_default).chosen;
  const std::string default_kernel = usual ? fitting[*usual].response->candidate().kernel() : "";
  const std::optional<size_t> chosen = Rank(offers, default_kernel, unless_proven).chosen;
  if (!chosen) return std::nullopt;

  v1::LookupResponse answer = *fitting[*chosen].response;
  *answer.mutable_plan() = *fitting[*chosen].plan;
  answer.mutable_evidence()->set_kind(evidence_of(*chosen));
  answer.clear_preferred();
  if (offers[*chosen].own) return answer;
  if (answer.match() == v1::LookupResponse::EXACT) answer.set_match(v1::LookupResponse::NEAREST);
  answer.set_verified(false);
  answer.set_time_us(0);
  *answer.mutable_context()->mutable_problem() = wanted;
  return answer;
}

}  // namespace warptune::client
