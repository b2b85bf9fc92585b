#include "runtime/ranking.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace warptune {
namespace {

// These are all in doublings of one dimension. So after an upgrade a shape keeps its own winner,
// rather than take that of the first shape to be tuned again.
constexpr double kOtherToolchainDistance = 0.5;
constexpr double kOlderSourceDistance = 0.5;
constexpr double kOtherDeviceDistance = 1;

// Where a template defaults to another kernel, its author saw another kind of problem: what won
// there counts as further off, and from afar not at all.
constexpr double kOtherRegimeDistance = 1;
constexpr double kOtherRegimeReach = 4;

bool IsOtherRegime(const Offer& offer, const std::string& default_kernel) {
  return !offer.own && !offer.default_kernel.empty() && !default_kernel.empty() &&
         offer.default_kernel != default_kernel;
}

const char* WhyChosen(const Offer& offer) {
  if (offer.kind == Offer::kReference) return "no configuration will do";
  if (offer.kind == Offer::kPredicted) return "the model expects it to be among the fastest";
  if (offer.kind == Offer::kDefault) return "there is no winner to use or to borrow";
  return offer.own ? "it won this problem's deciding race"
                   : "it is the closest winner that is legal here";
}

const char* WhyOutranked(const Offer& offer, const Offer& chosen) {
  if (offer.kind == Offer::kReference) return "a configuration goes first";
  if (chosen.kind == Offer::kPredicted) return "the model prefers another";
  if (chosen.kind != Offer::kWinner) return "a default suits the problem better";
  if (offer.kind == Offer::kDefault) return "a winner goes first";
  return chosen.own ? "the problem has a current winner of its own" : "another is closer";
}

}  // namespace

bool Admits(v1::LookupResponse::Match at_best, v1::LookupResponse::Match match) {
  if (match == at_best || match == v1::LookupResponse::REFERENCE) return true;
  return at_best != v1::LookupResponse::DEFAULT && at_best != v1::LookupResponse::REFERENCE;
}

double SettingDistance(bool same_device, bool same_toolchain) {
  return (same_device ? 0 : kOtherDeviceDistance) + (same_toolchain ? 0 : kOtherToolchainDistance);
}

Ranking Rank(std::span<const Offer> offers, const std::string& default_kernel,
             const Objector& objection_to) {
  Ranking ranking{.judgements = std::vector<Judgement>(offers.size())};
  for (const Offer& offer : offers) {
    ranking.distances.push_back(offer.distance + (offer.older_source ? kOlderSourceDistance : 0) +
                                (IsOtherRegime(offer, default_kernel) ? kOtherRegimeDistance : 0));
  }
  std::vector<size_t> order(offers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t index) {
    const Offer& offer = offers[index];
    return std::tuple(!offer.own, offer.kind == Offer::kReference, offer.misalignment, offer.kind,
                      offer.place, ranking.distances[index]);
  });

  for (const size_t index : order) {
    const Offer& offer = offers[index];
    Judgement& judgement = ranking.judgements[index];
    if (IsOtherRegime(offer, default_kernel) && offer.distance > kOtherRegimeReach) {
      judgement = {v1::Prospect::OUTRANKED,
                   "it is too far off, where the template has another default"};
    } else if (ranking.chosen) {
      judgement = {v1::Prospect::OUTRANKED, WhyOutranked(offer, offers[*ranking.chosen])};
    } else if (std::optional<Judgement> objection = objection_to(index)) {
      judgement = *std::move(objection);
    } else {
      judgement = {v1::Prospect::CHOSEN, WhyChosen(offer)};
      ranking.chosen = index;
    }
  }
  return ranking;
}

}  // namespace warptune
