#pragma once

#include <memory>
#include <optional>

#include "db/store.h"
#include "runtime/ranking.h"
#include "server/lookup/neighbourhood.h"
#include "server/lookup/plan_cache.h"
#include "server/lookup/terms.h"
#include "server/lookup/track_records.h"
#include "server/models.h"
#include "server/standings.h"
#include "tuner/build/binary_cache.h"

namespace warptune {

// A configuration that a lookup might give, or the reference.
struct Contender {
  v1::LookupResponse response;  // without its plan

  // Of a race's entrant: the race, and the facts of the problem that it was for.
  const v1::Race* race = nullptr;
  std::shared_ptr<const Standings> standings = {};

  // Once it has been examined, it has one of these.
  std::optional<Judgement> objection = {};
  std::shared_ptr<const Planned> planned = {};
};

// What a lookup draws on.
struct LookupSources {
  Store& store;
  Neighbourhood& neighbourhood;
  TrackRecords& records;
  PlanCache& plans;
  Models& models;
  const BinaryCache& binaries;
};

// Gathers from the facts and the template what might serve one problem, and has Rank() choose. All
// that it is given must outlive it.
class Chooser {
 public:
  Chooser(const Space& space, const LookupSources& sources, Terms terms = {});

  // Gathers no more than it takes to be sure. It never gives a configuration that has failed on
  // this problem, nor one that was wrong at another shape and has not passed here. Throws if not
  // even the reference will do.
  Contender& Choose();

  // The point in the default's place, with an objection or a plan.
  Contender Examined(const Point& point) const;

  // What the problem's own races come to; nothing if the terms pass over winners.
  const Standings::Decision& decision() const { return decision_; }

  // The rest is for explanations.

  // Gathers the other neighbours' winners and the default too, which changes no choice.
  Ranking RankAll();
  const std::vector<Contender>& contenders() const { return contenders_; }
  const Standings& standings() const { return *standings_; }

  // Why it cannot serve this problem; nothing if it can.
  const std::optional<Judgement>& ObjectionTo(size_t contender);
  std::optional<Judgement> ObjectionTo(const v1::Candidate& candidate) const;

 private:
  Contender NewContender(v1::LookupResponse::Match match, v1::Candidate candidate) const;
  Contender NewDefault(const Point& point) const;
  void Add(Offer offer, Contender contender);
  void AddOwnWinner();
  const Neighbourhood::Neighbour* NextNeighbour();
  void AddNextNeighbour();
  void AddDefaults();
  void AddReference();
  Ranking RankWithoutModel();
  double AddPredictions(size_t replaced);
  Ranking RankGathered();
  const std::optional<Point>& DeclaredDefault();

  void Examine(Contender& contender) const;
  std::optional<Judgement> FailureOf(const Contender& contender, const TrackRecord& record) const;
  void AddEvidence(Contender& contender, const TrackRecord& record) const;

  const Space& space_;
  const Problem& problem_ = space_.problem();
  const v1::Context& here_ = problem_.context();
  Store& store_;
  Neighbourhood& neighbourhood_;
  TrackRecords& records_;
  PlanCache& plans_;
  Models& models_;
  const BinaryCache& binaries_;
  const Terms terms_;
  const std::string key_;
  const std::shared_ptr<const Standings> standings_;
  Standings::Decision decision_;

  std::vector<Offer> offers_;
  std::vector<Contender> contenders_;  // one for each offer

  // Each is found when first needed.
  std::optional<std::vector<Neighbourhood::Neighbour>> neighbours_;
  std::optional<std::optional<Point>> declared_default_;
  size_t neighbours_added_ = 0;
  bool defaults_added_ = false;
};

// The version of the candidate's kernel that the template has now; null if it has none.
const Kernel* KernelOf(const Template& source, const v1::Candidate& candidate);

// Whether the candidate is of that version.
bool IsCurrent(const Template& source, const v1::Candidate& candidate);

// The same configuration of that version, if there is one.
v1::Candidate Renewed(const Template& source, v1::Candidate candidate);

}  // namespace warptune
