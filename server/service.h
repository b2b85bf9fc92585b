#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <stop_token>

#include "db/store.h"
#include "server/api.h"
#include "server/catalog.h"
#include "server/job_queue.h"
#include "server/workshop.h"

namespace warptune {

// The service itself, for one home. It knows nothing of gRPC. Thread-safe.
class Service final : public Api {
 public:
  explicit Service(const Home& home, WorkerProgram program = {})
      : store_(home.database()), workshop_(home, std::move(program)) {}

  // Does now what would otherwise delay or fail the first call: opens the database, finds devices.
  void WarmUp();

  // Cancels all work, and waits for the jobs to end.
  void Shutdown();

#define X(name) v1::name##Response name(const v1::name##Request& request) override;
  WARPTUNE_UNARY_METHODS(X)
#undef X
  void Tune(const v1::TuneRequest& request, const JobObserver& observer) override;

 private:
  Problem Resolve(const v1::Query& query);
  void RememberRecipe(Recipe recipe);

  Store store_;
  Workshop workshop_;
  Catalog catalog_;
  std::stop_source stopping_;

  // Those of the latest lookups, so that GetBinary can build them.
  std::mutex recipes_mutex_;
  std::map<std::string, Recipe> recipes_;
  std::deque<std::string> recipe_order_;

  JobQueue jobs_;  // last, as its threads use all the rest
};

}  // namespace warptune
