#pragma once

#include <map>
#include <mutex>
#include <string>

#include "db/fact_log.h"

namespace warptune {

struct MergeCounts {
  size_t added = 0;
  size_t withheld = 0;  // new removals, which were not admitted
  size_t removed = 0;   // facts that new removals covered
};

// One transaction that adds facts from elsewhere. Merging is a set union, less what the removals
// cover. Nothing happens unless it is committed.
class Merge {
 public:
  explicit Merge(FactLog& log);

  // The log's last position when the transaction began.
  int64_t previous() const { return previous_; }
  const MergeCounts& counts() const { return counts_; }

  // `source` is the cursor that pulled them, if any.
  void Add(const Delivery& delivery, bool admit_removals, int64_t source = 0);

  // Adds a removal in this node's name.
  void Originate(v1::Fact removal);

  void Save(const Cursor& cursor);

  // Returns the log's head, when all is durable.
  v1::Mark Commit();

 private:
  void AddGroup(const Delivery::Group& group, int64_t source);
  void AddRemoval(const FactRow& row, int64_t source);
  void AddMiss(const Delivery::Miss& entry);
  std::string LocalKey(const Delivery::Group& group);
  bool Has(const FactRow& row, std::optional<int64_t> context_id);
  bool Disowns(const v1::Fact& removal);
  void TakeNewOrigin();

  FactLog& log_;
  std::lock_guard<std::mutex> lock_;
  Database::PooledConnection connection_;
  sql::Transaction transaction_;
  int64_t previous_;
  std::string origin_;
  std::map<std::string, int64_t> sequence_bounds_;  // no fact of that origin has a greater one
  MergeCounts counts_;
};

}  // namespace warptune
