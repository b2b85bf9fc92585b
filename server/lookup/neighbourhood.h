#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "runtime/shape_distance.h"
#include "server/lookup/change_feed.h"

namespace warptune {

// Equal for contexts that differ only in their sizes.
std::string KeyButSizes(v1::Context context);

// Whether one context may borrow the other's winner.
bool AreNeighbours(const v1::Context& a, const v1::Context& b);

// Finds the tuned contexts that are most like a given one. They have its template, dtype, options,
// backend and architecture. Thread-safe.
class Neighbourhood {
 public:
  struct Neighbour {
    std::shared_ptr<const StoredContext> tuned;
    double distance;  // of the shapes, and more for another device or toolchain
  };

  Neighbourhood(Database& database, const ChangeFeed& changes)
      : database_(database), changes_(changes) {}

  // The nearest first, as of the feed's last refresh. The context itself may be among them.
  std::vector<Neighbour> Find(const v1::Context& context, size_t most);

  // Those of its neighbours on its own kind of device, as of the same moment.
  std::vector<std::string> Toolchains(const v1::Context& context);

 private:
  struct Members {
    std::vector<std::shared_ptr<const StoredContext>> tuned;
    LogShapeList shapes;  // one for each
  };

  // By device key and toolchain.
  using Family = std::map<std::pair<std::string, std::string>, Members>;

  // One template's contexts, read when first needed.
  struct Index {
    ChangeFeed::Serial serial = 0;
    std::set<std::string> keys;
    std::map<std::string, Family> families;

    void Add(StoredContext stored);
  };

  // These need the mutex.
  Index& CaughtUp(const std::string& template_name);
  const Family& FamilyAt(const std::string& template_name, const std::string& key);

  Database& database_;
  const ChangeFeed& changes_;
  std::mutex mutex_;
  std::map<std::string, Index> indexes_;
};

}  // namespace warptune
