#include "db/removals.h"

#include <algorithm>

namespace warptune {
namespace {

bool IsWithin(const v1::Prune& prune, const std::string& origin, int64_t sequence,
              int64_t recorded_unix_ms) {
  const auto horizon = prune.horizons().find(origin);
  return horizon != prune.horizons().end() &&
         static_cast<uint64_t>(sequence) <= horizon->second.sequence() &&
         recorded_unix_ms <= horizon->second.recorded_unix_ms();
}

int64_t DeletePruned(sql::Connection& connection, const v1::Prune& prune) {
  int64_t deleted = 0;
  for (const int64_t context : SelectContexts(connection, prune.selection())) {
    std::vector<int64_t> ids;
    for (sql::Rows rows = connection.Query("SELECT id, origin, sequence, recorded_unix_ms"
                                           " FROM facts WHERE context = ? AND kind & ?",
                                           context, PrunedKinds(prune));
         rows.Next();) {
      if (IsWithin(prune, std::string(rows.Bytes(1)), rows.Integer(2), rows.Integer(3))) {
        ids.push_back(rows.Integer(0));
      }
    }
    for (const int64_t id : ids) deleted += connection.Run("DELETE FROM facts WHERE id = ?", id);
  }
  return deleted;
}

int64_t DeleteRevoked(sql::Connection& connection, const std::string& origin) {
  connection.Run("DELETE FROM misses WHERE origin = ?", origin);
  return connection.Run("DELETE FROM facts WHERE origin = ? AND context NOT NULL", origin);
}

}  // namespace

bool Selects(const v1::Selection& selection, const v1::Context& context) {
  const auto admits = [](const std::string& wanted, const std::string& value) {
    return wanted.empty() || wanted == value;
  };
  return admits(selection.template_name(), context.template_name()) &&
         admits(selection.toolchain(), context.toolchain()) &&
         (admits(selection.device(), context.device_key()) ||
          context.device_key().starts_with(selection.device() + "/"));
}

int64_t PrunedKinds(const v1::Prune& prune) {
  using enum FactKind;
  return static_cast<int64_t>(
      prune.every_kind() ? kTiming | kFailure | kRace | kQuarantine | kVerification : kTiming);
}

Removals Removals::Load(sql::Connection& connection) {
  Removals removals;
  v1::Fact fact;
  for (sql::Rows rows = connection.Query("SELECT body, checksum FROM facts WHERE context IS NULL");
       rows.Next();) {
    if (ParseRecord(rows, 0, "", fact)) removals.Add(fact);
  }
  return removals;
}

void Removals::Add(const v1::Fact& removal) {
  if (removal.has_revocation()) revoked_.insert(removal.revocation().origin());
  if (removal.has_prune()) prunes_.push_back(removal.prune());
}

bool Removals::Covers(const v1::Context& context, const FactRow& row) const {
  if (IsRemoval(row.kind)) return false;
  return IsRevoked(row.origin) || std::ranges::any_of(prunes_, [&](const v1::Prune& prune) {
           return (PrunedKinds(prune) & static_cast<int64_t>(row.kind)) != 0 &&
                  IsWithin(prune, row.origin, row.sequence, row.recorded_unix_ms) &&
                  Selects(prune.selection(), context);
         });
}

std::vector<int64_t> SelectContexts(sql::Connection& connection, const v1::Selection& selection) {
  std::vector<int64_t> ids;
  v1::Context context;
  for (sql::Rows rows = connection.Query("SELECT id, key, body, checksum FROM contexts");
       rows.Next();) {
    if (ParseRecord(rows, 2, rows.Bytes(1), context) && Selects(selection, context)) {
      ids.push_back(rows.Integer(0));
    }
  }
  return ids;
}

int64_t DeleteCovered(sql::Connection& connection, const v1::Fact& removal) {
  const int64_t deleted = removal.has_prune()
                              ? DeletePruned(connection, removal.prune())
                              : DeleteRevoked(connection, removal.revocation().origin());
  // A revocation also makes other nodes' races stale, even where it finds nothing to delete.
  if (deleted == 0 && removal.has_prune()) return 0;
  connection.Run(
      "DELETE FROM contexts WHERE NOT EXISTS (SELECT 1 FROM facts WHERE context = contexts.id)");
  connection.Run("UPDATE node SET epoch = epoch + 1");
  return deleted;
}

}  // namespace warptune
