#pragma once

#include <set>

#include "db/upkeep.h"
#include "runtime/device.h"
#include "server/fleet/hub.h"
#include "server/fleet/inspection.h"
#include "server/fleet/sync.h"
#include "tests/errors.h"
#include "tuner/manifest/problem.h"

// Real stores and hubs in one process, joined by links that fail on demand.
namespace warptune::fleet_testing {

inline v1::Device Gpu(const std::string& arch = "sm_90a", uint32_t units = 132) {
  v1::Device device;
  device.set_backend("cuda");
  device.set_arch(arch);
  device.set_units(units);
  return device;
}

inline v1::Context ContextOn(const v1::Device& device = Gpu(), int64_t size = 64,
                             const std::string& name = "scale") {
  v1::Context context;
  context.set_template_name(name);
  context.set_device_key(DeviceKey(device));
  context.set_emulated(device.emulated());
  context.mutable_problem()->set_dtype("f32");
  (*context.mutable_problem()->mutable_shape())["N"] = size;
  return context;
}

inline v1::Fact TimedTrial(double time_us = 1) {
  v1::Fact fact;
  fact.mutable_trial()->mutable_candidate()->set_kernel("only");
  fact.mutable_trial()->mutable_timing()->set_median_us(time_us);
  return fact;
}

inline v1::Fact RaceOfOne(double time_us = 1) {
  v1::Fact fact;
  v1::Race::Entrant& winner = *fact.mutable_race()->add_entrants();
  winner.mutable_candidate()->set_kernel("only");
  winner.mutable_timing()->set_median_us(time_us);
  return fact;
}

class TestHome {
 public:
  TestHome() { Open(); }

  Store& store() { return *store_; }
  Database& database() { return store_->database(); }
  Hub& hub() { return *hub_; }

  v1::FactId Add(const v1::Fact& fact, const v1::Context& context = ContextOn()) {
    return store_->Append(ContextKey(context), context, fact);
  }

  int64_t Count(const char* sql) { return database().Borrow()->QueryInteger(sql); }

  // The bytes of every fact.
  std::multiset<std::string> Bodies() {
    std::multiset<std::string> bodies;
    const Database::PooledConnection connection = database().Borrow();
    for (sql::Rows rows = connection->Query("SELECT body FROM facts"); rows.Next();) {
      bodies.emplace(rows.Bytes(0));
    }
    return bodies;
  }

  std::vector<std::string> Problems() { return Audit(database(), StoredFactRules()).problems; }

  std::string Snapshot() {
    const TemporaryDirectory folder;
    Backup(database(), folder.path() / "copy");
    return *ReadFile(folder.path() / "copy");
  }

  void Restore(const std::string& snapshot) {
    hub_.reset();
    store_.reset();
    WriteFile(folder_.path() / "warptune.db", snapshot);
    Open();
  }

 private:
  void Open() { hub_.emplace(store_.emplace(folder_.path() / "warptune.db")); }

  TemporaryDirectory folder_;
  std::optional<Store> store_;
  std::optional<Hub> hub_;
};

struct Link {
  TestHome* hub;
  bool admin = true;
  std::function<void()> before = [] {};  // each may throw, to lose the request or the response
  std::function<void()> after = [] {};
  std::function<void()> before_push = [] {};
  size_t facts_up = 0;
  size_t facts_down = 0;
};

class LinkUpstream final : public Upstream {
 public:
  explicit LinkUpstream(Link& link) : link_(link) {}

  std::string Name() const override { return "the hub"; }

  v1::PushResponse Push(const v1::PushRequest& request, const std::stop_token& /*stop*/) override {
    link_.before();
    link_.before_push();
    link_.facts_up += CountFacts(request.page());
    v1::PushResponse response = link_.hub->hub().Push(request, link_.admin);
    link_.after();
    return response;
  }

  v1::PullResponse Pull(const v1::PullRequest& request, const std::stop_token& /*stop*/) override {
    link_.before();
    v1::PullResponse response = link_.hub->hub().Pull(request);
    link_.facts_down += CountFacts(response.page());
    link_.after();
    return response;
  }

 private:
  Link& link_;
};

// As a new process would.
inline SyncStatus SyncOnce(TestHome& node, Link& link, std::vector<v1::Device> devices = {Gpu()}) {
  Sync sync(node.store(), std::make_unique<LinkUpstream>(link), {std::move(devices)});
  sync.Once({});
  return sync.Status();
}

inline SyncStatus SyncOnce(TestHome& node, TestHome& hub,
                           std::vector<v1::Device> devices = {Gpu()}) {
  Link link{&hub};
  return SyncOnce(node, link, std::move(devices));
}

}  // namespace warptune::fleet_testing
