// The half of Chooser that examines one contender.

#include <algorithm>

#include "base/text.h"
#include "runtime/layout.h"
#include "server/lookup/differences.h"
#include "server/lookup/policy.h"
#include "tuner/build/failure.h"
#include "tuner/manifest/source_tiles.h"

namespace warptune {
namespace {

Judgement FailedWith(std::string_view what_happened, const v1::Failure& failure) {
  const std::string& message = failure.message();
  return {v1::Prospect::FAILED,
          fmt::format("{}, with {}: {}", what_happened, FailureName(failure.kind()),
                      Printable(message.substr(0, message.find('\n')), 200))};
}

std::string Accusers(const Standings& standings, const v1::Candidate& candidate) {
  std::vector<std::string> names;
  for (const std::string& origin : standings.QuarantinedBy(candidate)) {
    names.push_back(origin == standings.origin() ? "this node" : "node " + origin);
  }
  return Join(names);
}

}  // namespace

const std::optional<Judgement>& Chooser::ObjectionTo(size_t contender) {
  Contender& examined = contenders_[contender];
  if (!examined.objection && !examined.planned) Examine(examined);
  return examined.objection;
}

std::optional<Judgement> Chooser::ObjectionTo(const v1::Candidate& candidate) const {
  Contender contender = NewContender(v1::LookupResponse::DEFAULT, candidate);
  Examine(contender);
  return contender.objection;
}

Contender Chooser::Examined(const Point& point) const {
  Contender contender = NewDefault(point);
  Examine(contender);
  return contender;
}

void Chooser::Examine(Contender& contender) const try {
  const v1::Candidate& candidate = contender.response.candidate();
  const bool reference = contender.response.match() == v1::LookupResponse::REFERENCE;
  const std::optional<Point> point = space_.Find(candidate);
  if (!point && !reference) {
    contender.objection = {v1::Prospect::ILLEGAL, WhyIllegal(candidate, space_)};
    return;
  }
  const TrackRecord record = records_.Of(problem_, candidate);
  contender.objection = FailureOf(contender, record);
  if (contender.objection) return;

  contender.planned = reference ? plans_.OfReference(problem_) : plans_.OfPoint(space_, *point);
  CheckLimits(contender.planned->plan, problem_.scope(), problem_.device());
  AddEvidence(contender, record);
  if (terms_.proven && contender.response.evidence().kind() == v1::Evidence::NONE) {
    contender.objection = {v1::Prospect::FAILED, "it has not passed on this class of shape"};
  }
} catch (const KernelError& error) {
  contender.objection = {v1::Prospect::ILLEGAL, error.what()};
}

std::optional<Judgement> Chooser::FailureOf(const Contender& contender,
                                            const TrackRecord& record) const {
  const v1::Candidate& candidate = contender.response.candidate();
  if (const v1::Failure* failure = standings_->FailureOf(candidate)) {
    return FailedWith(standings_->IsQuarantined(candidate)
                          ? "quarantined for this problem by " + Accusers(*standings_, candidate)
                          : "it failed on this problem",
                      *failure);
  }
  if (const Standings* theirs = contender.standings.get()) {
    // What failed there earlier and won later has passed there.
    const v1::Failure* failure = theirs->FailureOf(candidate);
    if (theirs->IsQuarantined(candidate)) {
      return FailedWith("quarantined there by " + Accusers(*theirs, candidate), *failure);
    }
    if (failure != nullptr && contender.response.precedence().older_source()) {
      return FailedWith("it has since failed there", *failure);
    }
  }
  if (record.wrong.empty() || standings_->HasPassed(candidate)) return std::nullopt;
  const auto& [shape, failure] = *record.wrong.begin();
  return FailedWith("it failed at " + FormatSizes({shape.begin(), shape.end()}), failure);
}

void Chooser::AddEvidence(Contender& contender, const TrackRecord& record) const {
  v1::LookupResponse& response = contender.response;
  v1::Evidence& evidence = *response.mutable_evidence();
  const v1::LaunchPlan& plan = contender.planned->plan;
  const Shape shape = ShapeOf(here_.problem());
  if (standings_->HasPassed(response.candidate())) evidence.set_kind(v1::Evidence::PROBLEM);
  // Nothing tells on what else a function's outputs depend, so it has no classes of shape.
  if (problem_.source().function) {
    const bool checked = contender.race == nullptr || !contender.race->unverified();
    if (evidence.kind() != v1::Evidence::PROBLEM || !checked) evidence.set_kind(v1::Evidence::NONE);
    return;
  }

  const Kernel* kernel = KernelOf(problem_.source(), response.candidate());
  if (kernel != nullptr && record.wrong.empty()) {
    evidence.set_vouched(kernel->vouched);
    if (!kernel->vouched) {
      const std::vector<int64_t> tiles = SourceTiles(*kernel->sources);
      evidence.mutable_source_tiles()->Assign(tiles.begin(), tiles.end());
      ListPasses(ShapeClasses(response.candidate(), plan, shape, tiles), record.passed, evidence);
    }
  }
  evidence.set_kind(EvidenceAt(response, plan, shape));
}

}  // namespace warptune
