#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "db/database.h"
#include "db/fact_row.h"

// What an operator does to a database, whether or not a daemon is using it.
namespace warptune {

struct NodeSummary {
  std::string origin;
  bool own = false;
  bool revoked = false;
  int64_t facts = 0;
  int64_t races = 0;
  int64_t last_recorded_unix_ms = 0;  // by its own clock; 0 if it has no facts
  std::set<std::string> devices;      // keys
  std::vector<std::pair<v1::Context, v1::Quarantine>> quarantines;  // that it has made
};

// This node, and every one that has facts here or is revoked.
std::vector<NodeSummary> ListNodes(Database& database);

// Returns how many facts that removed here.
size_t Revoke(Database& database, const std::string& origin);

struct PruneRequest {
  v1::Selection selection;
  bool every_kind = false;
  int64_t through_unix_ms = INT64_MAX;
  bool dry_run = false;
};

// Returns how many facts that removed here, or would. If none, it leaves no trace.
size_t Prune(Database& database, const PruneRequest& request);

// Shrinks the file, if a quarter of it is unused.
void Compact(Database& database);

// Copies the database, as of one moment, to a new file. Returns how many facts it holds.
int64_t Backup(Database& database, const fs::path& file);

struct AuditRules {
  // Each throws an Error that says what is wrong. A removal has no context.
  std::function<void(const std::string& key, const v1::Context&)> check_context;
  std::function<void(const v1::Context*, const v1::Fact&)> check_fact;
};

struct AuditReport {
  int64_t contexts = 0;
  int64_t facts = 0;
  std::vector<std::string> problems;  // the first hundred
};

// Checks the file's structure, and every context and fact in it.
AuditReport Audit(Database& database, const AuditRules& rules);

}  // namespace warptune
