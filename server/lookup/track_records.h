#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "db/store.h"
#include "server/lookup/change_feed.h"
#include "tuner/manifest/problem.h"

namespace warptune {

// How one configuration of one version of a kernel has fared, on any node, at the shapes of one
// kind of problem.
struct TrackRecord {
  std::set<Shape> passed;              // in a race or a verification
  std::map<Shape, v1::Failure> wrong;  // it ran and misbehaved, unless this node has cleared it
};

// Keeps the track records, as of the feed's last refresh. Races are not read for a template that
// vouches for all its kernels. Thread-safe.
class TrackRecords {
 public:
  TrackRecords(Store& store, const ChangeFeed& changes) : store_(store), changes_(changes) {}

  // Among the problems that differ from this one only in their sizes, cache mode, determinism or
  // tag.
  TrackRecord Of(const Problem& problem, const v1::Candidate& candidate);

  // Changes when one of the template's records does.
  uint64_t Version(const Template& source);

 private:
  // One template's records, read when first needed.
  struct Index {
    ChangeFeed::Serial serial = 0;
    uint64_t version = 0;
    std::map<std::string, TrackRecord> records;  // by the kind of problem and the candidate

    // Takes all of a context's facts, as the node `origin` sees them. False if the index holds a
    // failure that may have been cleared since.
    bool Add(const v1::Context& context, const std::vector<v1::Fact>& facts,
             const std::string& origin);
  };

  const Index& CaughtUp(const Template& source);  // needs the mutex

  Store& store_;
  const ChangeFeed& changes_;
  std::mutex mutex_;
  std::map<std::pair<std::string, FactKind>, Index> indexes_;  // by template, and what is read
};

}  // namespace warptune
