// The part of Chooser that asks a model.

#include <algorithm>

#include "server/lookup/policy.h"
#include "server/predicted_space.h"

namespace warptune {
namespace {

constexpr size_t kPredictionsOffered = 3;

// A choice that is built goes first if it is expected to be at most so much slower.
constexpr double kCostWorthNoBuild = 0.02;

}  // namespace

// Offers the model's choices in place of another contender. Returns what the first of them, or else
// that contender, usually leaves to gain.
double Chooser::AddPredictions(size_t replaced) {
  const Offer::Kind kind = offers_[replaced].kind;
  Contender base{.response = contenders_[replaced].response,
                 .standings = contenders_[replaced].standings};
  // A stale winner of this very shape has been measured, which is more than a model can say.
  if (kind == Offer::kReference || !Admits(terms_.at_best, v1::LookupResponse::NEAREST) ||
      (kind == Offer::kWinner &&
       ShapeOf(base.response.tuned_for().problem()) == ShapeOf(here_.problem()))) {
    return kUsualRegret;
  }
  const std::shared_ptr<const Model> model = models_.Latest(here_);
  if (!model || !model->Covers(here_)) return kUsualRegret;
  if (!model->HasSeen(base.response.candidate().kernel())) return kUsualRegret;

  // Nothing checks a function's configuration before it runs. So it must have passed somewhere, and
  // is lent no further than a winner would be.
  const bool is_template = !problem_.source().function;
  if (!is_template && kind == Offer::kDefault) return kUsualRegret;
  PredictedSpace space =
      PredictedSpaceOf(space_, DeclaredDefault(), /*whole_if_small=*/is_template);
  const Point usual = space_.Find(base.response.candidate()).value();
  space.suggested.push_back(usual);
  if (is_template && DeclaredDefault()) space.suggested.push_back(*DeclaredDefault());
  // With no winner to borrow, the problem is of a new kind, and its template knows the kernel for
  // it.
  if (kind == Offer::kDefault) {
    space.is_legal = [&usual, is_legal = space.is_legal](const Point& point) {
      return point.kernel == usual.kernel && is_legal(point);
    };
  }
  const std::optional<Prediction> prediction = Predict(*model, space, kPredictionsOffered);
  if (!prediction) return kUsualRegret;

  base.response.clear_evidence();
  base.response.set_predicted(true);
  const size_t first = offers_.size();
  for (const Point& point : prediction->choices) {
    *base.response.mutable_candidate() = space_.ToCandidate(point);
    Add({.kind = Offer::kPredicted, .place = 1}, base);
  }
  for (size_t i = 0; is_template && i < prediction->choices.size(); ++i) {
    if (prediction->costs[i] > kCostWorthNoBuild) break;
    // Such a kernel is seldom built for a new shape, and planning it takes a while.
    if (!space_.kernel(prediction->choices[i].kernel).specialize.empty()) continue;
    if (ObjectionTo(first + i) || !binaries_.Has(contenders_[first + i].planned->recipe.key))
      continue;
    offers_[first + i].place = 0;
    break;
  }
  return prediction->regret;
}

}  // namespace warptune
