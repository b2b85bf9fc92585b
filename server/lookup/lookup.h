#pragma once

#include <memory>
#include <string>
#include <vector>

#include "db/store.h"
#include "server/catalog.h"
#include "server/lookup/neighbourhood.h"
#include "server/lookup/plan_cache.h"
#include "server/lookup/policy.h"
#include "server/lookup/provisional.h"
#include "server/lookup/recent.h"
#include "server/lookup/terms.h"
#include "server/lookup/track_records.h"
#include "server/standings.h"
#include "tuner/build/host.h"

namespace warptune {

struct Answer {
  v1::LookupResponse response;  // without its plan
  std::string plan_bytes;       // as a message, a plan takes over ten times the memory
  std::string context_key;
  std::string template_path;  // empty if it goes by name
  std::shared_ptr<const Template> source;
  std::shared_ptr<const Recipe> recipe;
  ChangeFeed::Serial serial;                     // the last change that it knows of
  uint64_t records_version;                      // of the track records, from which its evidence is
  std::shared_ptr<const Answer> preferred = {};  // set if this one is provisional
  std::optional<PendingCheck> check = {};  // these two as in the problem's Standings::Decision
  std::string set_aside = {};

  v1::LookupResponse WithPlan() const;

  // The same on the wire, but the plan stays in its bytes, where plan() does not see it.
  v1::LookupResponse ForSending() const;

  bool exact() const { return response.match() == v1::LookupResponse::EXACT; }
  bool has_evidence() const { return response.evidence().kind() != v1::Evidence::NONE; }
};

// Answers lookups, and keeps each answer until its template or the facts behind it change.
// Thread-safe.
class Lookups {
 public:
  Lookups(Store& store, Catalog& catalog, Host& host, const BinaryCache& binaries, Models& models)
      : store_(store), catalog_(catalog), host_(host), binaries_(binaries), models_(models) {
    models_.OnChange(std::bind_front(&ChangeFeed::Announce, &changes_));
  }

  // Throws InvalidInput.
  Problem Resolve(const v1::Query& query);

  std::shared_ptr<const Answer> Find(const v1::Query& query, Terms terms = {});

  // Its caller will launch it, so its binary may serve other shapes provisionally.
  void NoteServed(const Answer& answer) {
    provisionals_.NoteServed(answer.response, answer.recipe->key);
  }

  TrackRecord RecordOf(const Problem& problem, const v1::Candidate& candidate);

  // Works the answer out afresh, with its reasons.
  v1::ExplainResponse Explain(const v1::Query& query);

  // The context, with each toolchain under which it may have been raced.
  std::vector<v1::Context> WithEachToolchain(const v1::Context& context);

  // How to build the key, if it was in a recent answer; else null.
  std::shared_ptr<const Recipe> RecipeOf(const std::string& build_key) {
    return recipes_.Get(build_key);
  }

  Catalog& catalog() { return catalog_; }
  Models& models() { return models_; }
  ChangeFeed& changes() { return changes_; }

 private:
  bool Holds(const Answer& answer, const v1::Query& query);
  Answer Work(const v1::Query& query, Terms terms, ChangeFeed::Serial serial);
  std::shared_ptr<const Answer> OrProvisional(std::shared_ptr<const Answer> best,
                                              const v1::Query& query, Terms terms);

  // One for all the answers with its key.
  std::shared_ptr<const Recipe> Share(const Recipe& recipe);

  Store& store_;
  Catalog& catalog_;
  Host& host_;
  const BinaryCache& binaries_;
  Models& models_;
  Provisionals provisionals_{binaries_};
  ChangeFeed changes_{store_.database()};
  Neighbourhood neighbourhood_{store_.database(), changes_};
  TrackRecords records_{store_, changes_};
  PlanCache plans_;
  const LookupSources sources_{store_, neighbourhood_, records_, plans_, models_, binaries_};
  Recent<Answer> answers_{1024};  // by query and terms; each takes up to 10 KB
  Recent<Recipe> recipes_{4096};  // by build key
};

}  // namespace warptune
