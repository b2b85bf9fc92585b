#include "db/upkeep.h"

#include <algorithm>
#include <map>

#include "db/merge.h"

namespace warptune {
namespace {

// So that a prune stays a small fact, however many nodes there have been.
constexpr size_t kHorizonsPerPrune = 1000;

// For each origin, the last of the facts that are to go.
std::map<std::string, v1::Prune::Horizon> FindHorizons(sql::Connection& connection,
                                                       const v1::Prune& prune,
                                                       int64_t through_unix_ms) {
  std::map<std::string, v1::Prune::Horizon> horizons;
  for (const int64_t context : SelectContexts(connection, prune.selection())) {
    sql::Rows rows = connection.Query(
        "SELECT origin, max(sequence), max(recorded_unix_ms) FROM facts"
        " WHERE context = ? AND kind & ? AND recorded_unix_ms <= ? GROUP BY +origin",
        context, PrunedKinds(prune), through_unix_ms);
    while (rows.Next()) {
      v1::Prune::Horizon& horizon = horizons[std::string(rows.Bytes(0))];
      horizon.set_sequence(std::max<uint64_t>(horizon.sequence(), rows.Integer(1)));
      horizon.set_recorded_unix_ms(std::max(horizon.recorded_unix_ms(), rows.Integer(2)));
    }
  }
  return horizons;
}

}  // namespace

std::vector<NodeSummary> ListNodes(Database& database) {
  const Database::PooledConnection connection = database.Borrow();
  std::map<std::string, NodeSummary> nodes;
  nodes[OwnOrigin(*connection)].own = true;
  for (sql::Rows rows = connection->Query(
           "SELECT origin, facts, races, last, key, body, checksum FROM ("
           "  SELECT origin, context, count(*) AS facts, sum(kind = ?) AS races,"
           "    max(recorded_unix_ms) AS last FROM facts GROUP BY origin, context)"
           " LEFT JOIN contexts ON id = context",
           static_cast<int64_t>(FactKind::kRace));
       rows.Next();) {
    NodeSummary& node = nodes[std::string(rows.Bytes(0))];
    node.facts += rows.Integer(1);
    node.races += rows.Integer(2);
    node.last_recorded_unix_ms = std::max(node.last_recorded_unix_ms, rows.Integer(3));
    if (rows.IsNull(4)) continue;  // These are its removals.
    const auto context = database.Read<v1::Context>(rows, 5, rows.Bytes(4));
    if (context.has_problem()) node.devices.insert(context.device_key());
  }
  for (sql::Rows rows =
           connection->Query("SELECT body, checksum FROM facts WHERE context IS NULL AND kind = ?",
                             static_cast<int64_t>(FactKind::kRevocation));
       rows.Next();) {
    nodes[database.Read<v1::Fact>(rows, 0, "").revocation().origin()].revoked = true;
  }
  for (sql::Rows rows = connection->Query(
           "SELECT key, contexts.body, contexts.checksum, facts.body, facts.checksum"
           " FROM contexts CROSS JOIN facts ON context = contexts.id AND kind = ?"
           " ORDER BY sequence",
           static_cast<int64_t>(FactKind::kQuarantine));
       rows.Next();) {
    const auto fact = database.Read<v1::Fact>(rows, 3, rows.Bytes(0));
    nodes[fact.id().origin()].quarantines.emplace_back(
        database.Read<v1::Context>(rows, 1, rows.Bytes(0)), fact.quarantine());
  }

  std::vector<NodeSummary> list;
  for (auto& [origin, node] : nodes) {
    node.origin = origin;
    list.push_back(std::move(node));
  }
  return list;
}

size_t Revoke(Database& database, const std::string& origin) {
  v1::Fact fact;
  fact.mutable_revocation()->set_origin(origin);
  FactLog log(database);
  Merge merge(log);
  merge.Originate(fact);
  merge.Commit();
  return merge.counts().removed;
}

size_t Prune(Database& database, const PruneRequest& request) {
  v1::Fact fact;
  v1::Prune& prune = *fact.mutable_prune();
  *prune.mutable_selection() = request.selection;
  prune.set_every_kind(request.every_kind);
  const auto horizons = FindHorizons(*database.Borrow(), prune, request.through_unix_ms);

  FactLog log(database);
  Merge merge(log);
  size_t left = horizons.size();
  for (const auto& [origin, horizon] : horizons) {
    (*prune.mutable_horizons())[origin] = horizon;
    if (--left > 0 && prune.horizons().size() < kHorizonsPerPrune) continue;
    merge.Originate(fact);
    prune.clear_horizons();
  }
  if (!request.dry_run) merge.Commit();
  return merge.counts().removed;
}

void Compact(Database& database) {
  const Database::PooledConnection connection = database.Borrow();
  if (connection->QueryInteger("SELECT 4 * freelist_count > page_count"
                               " FROM pragma_freelist_count, pragma_page_count") != 0) {
    connection->Execute("VACUUM");
    connection->Checkpoint();
  }
}

int64_t Backup(Database& database, const fs::path& file) {
  try {
    database.Borrow()->Run("VACUUM INTO ?", fs::absolute(file).native());
  } catch (const Error& error) {
    throw Failed("cannot write {} from {}", file.native(), error.what());
  }
  sql::Connection copy(file);
  copy.UseWriteAheadLog();  // as it has to be when it is put back
  // A damaged copy must not take the place of a good one.
  for (sql::Rows rows = copy.Query("SELECT key, body, checksum FROM contexts"); rows.Next();) {
    database.Read<v1::Context>(rows, 1, rows.Bytes(0));
  }
  int64_t facts = 0;
  sql::Rows rows = copy.Query(
      "SELECT key, facts.body, facts.checksum FROM facts"
      " LEFT JOIN contexts ON contexts.id = context");
  for (; rows.Next(); ++facts) database.Read<v1::Fact>(rows, 1, rows.Bytes(0));
  return facts;
}

}  // namespace warptune
