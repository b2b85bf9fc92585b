#pragma once

#include <memory>
#include <stop_token>

#include "db/store.h"
#include "proto/api.h"
#include "server/background/background.h"
#include "server/background/fitting.h"
#include "server/build_system.h"
#include "server/catalog.h"
#include "server/jobs/job_queue.h"
#include "server/jobs/mailbox.h"
#include "server/lookup/lookup.h"
#include "server/lookup/misses.h"
#include "server/lookup/prover.h"
#include "server/recent_functions.h"

namespace warptune {

// The service itself, for one home. It knows nothing of gRPC. Thread-safe.
class Service final : public Api {
 public:
  // Whether the caller is still there.
  using Presence = std::function<bool()>;

  explicit Service(const Home& home, WorkerProgram program = {}, fs::path installed_templates = {})
      : store_(home.database()),
        build_system_(home, std::move(program)),
        catalog_(std::move(installed_templates)),
        functions_(home.cache / "functions"),
        locks_(home.locks()),
        models_(store_, home.models()) {}
  ~Service() override;

  Store& store() { return store_; }
  Catalog& catalog() { return catalog_; }
  Models& models() { return models_; }
  Host& host() { return build_system_.host; }

  // These are for a daemon, before it takes its first call.

  // Does now what would otherwise delay or fail that call: opens the database, finds devices.
  void WarmUp();

  // `listener` gets each job that ends. It must be quick, and must not call the service.
  void OnJobEnd(std::function<void(const v1::Job&)> listener) { jobs_.OnEnd(std::move(listener)); }

  // `listener` is told once of each claim that a lookup sets aside. It must not call the service.
  void OnSetAside(Backlog::SetAsideListener listener) { backlog_.OnSetAside(std::move(listener)); }

  // Without this, misses are stored when the service is destroyed, and nothing runs unasked.
  void StartBackground(BackgroundOptions options);

  // Without this, models are fitted only for searches and explanations, and when the service is
  // destroyed.
  void StartFitting() { fitting_ = KeepFitting(models_, jobs_); }

  // Cancels all work, and waits for the jobs to end.
  void Shutdown();

#define X(name) v1::name##Response name(const v1::name##Request& request) override;
  WARPTUNE_UNARY_METHODS(X)
#undef X
  void Tune(const v1::TuneRequest& request, const JobObserver& observer) override;
  void Watch(const v1::WatchRequest& request, const Watcher& watcher) override;

  // For a caller that can hang up. One that does so while it waits for tuning leaves the job, as it
  // would by hanging up on Tune.
  std::shared_ptr<const Answer> AnswerTo(const v1::LookupRequest& request, const Presence& present);
  v1::LookupBatchResponse LookupBatch(const v1::LookupBatchRequest& request,
                                      const Presence& present);

 private:
  // The whole query, if this one only names a function.
  std::optional<v1::Query> OfNamedFunction(const v1::Query& query) const;

  Store store_;
  BuildSystem build_system_;
  Catalog catalog_;
  RecentFunctions functions_;
  fs::path locks_;
  Models models_;
  OpenAsks asks_;
  Lookups lookups_{store_, catalog_, build_system_.host, build_system_.cache, models_};
  Prover prover_{store_, lookups_, build_system_.pool};
  MissCounter misses_{store_.database()};
  Backlog backlog_{store_.database(), lookups_};
  bool counts_misses_ = true;
  std::stop_source stopping_;
  // Last, as their threads use all the rest.
  JobQueue jobs_;
  std::unique_ptr<Background> background_;
  std::jthread fitting_;
};

}  // namespace warptune
