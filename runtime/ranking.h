#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "warptune/v1/service.pb.h"

// The one rule by which a daemon, a snapshot and a client without its daemon choose a plan.
namespace warptune {

// A plan that might serve a problem, as the rule sees it.
struct Offer {
  enum Kind { kPredicted, kWinner, kDefault, kReference };

  Kind kind = kWinner;
  bool own = false;           // it is this very problem's answer
  uint32_t misalignment = 0;  // how much less alignment it counts on than the tensors have
  double distance = 0;  // from where it won or was the default: SettingDistance and the shapes'
  int place = 0;  // of a prediction or a default: the lesser goes first, whatever the distance

  // Of a winner, as in a v1::Precedence.
  bool older_source = false;
  std::string default_kernel = {};
};

struct Judgement {
  v1::Prospect::Verdict verdict = v1::Prospect::VERDICT_UNSPECIFIED;
  std::string reason = {};
};

struct Ranking {
  std::optional<size_t> chosen;
  // One of each for every offer. The distances include all that counts against a winner.
  std::vector<Judgement> judgements;
  std::vector<double> distances;
};

// Why an offer cannot serve the problem; nothing if it can.
using Objector = std::function<std::optional<Judgement>(size_t offer)>;

// Whether a request's `at_best` admits an answer that matches so.
bool Admits(v1::LookupResponse::Match at_best, v1::LookupResponse::Match match);

// What a winner's other device or toolchain adds to its distance, in doublings of one dimension.
double SettingDistance(bool same_device, bool same_toolchain);

// Chooses the first offer to which there is no objection: the problem's own, then a model's
// choices, the winners from the nearest on, the defaults, and the reference. Equals keep their
// order. `default_kernel` is that of the problem's default, if it has one. Objections can be
// costly, so none is sought to the offers behind the chosen one.
Ranking Rank(std::span<const Offer> offers, const std::string& default_kernel,
             const Objector& objection_to);

}  // namespace warptune
