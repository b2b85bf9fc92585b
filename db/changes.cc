#include "db/changes.h"

namespace warptune {
namespace {

std::vector<StoredContext> ReadKeyedContexts(const Database& database, sql::Rows rows) {
  std::vector<StoredContext> contexts;
  while (rows.Next()) {
    contexts.push_back(
        {std::string(rows.Bytes(0)), database.Read<v1::Context>(rows, 1, rows.Bytes(0))});
  }
  return contexts;
}

}  // namespace

LogPosition EndOfLog(Database& database) {
  if (!database.Exists()) return {};
  const Database::PooledConnection connection = database.Borrow();
  sql::Rows rows = connection->Query("SELECT epoch, (SELECT max(id) FROM facts) FROM node");
  rows.Next();
  return {rows.Integer(0), rows.Integer(1)};
}

std::vector<StoredContext> ContextsChanged(Database& database, LogPosition from, LogPosition to) {
  const Database::PooledConnection connection = database.Borrow();
  return ReadKeyedContexts(
      database,
      connection->Query("SELECT key, body, checksum FROM contexts WHERE id IN"
                        " (SELECT context FROM facts WHERE id > ? AND id <= ? AND kind & ?)",
                        from.last_fact, to.last_fact, static_cast<int64_t>(kDecisiveFacts)));
}

std::vector<StoredContext> ContextsWith(Database& database, const std::string& template_name,
                                        FactKind kinds) {
  if (!database.Exists()) return {};
  const Database::PooledConnection connection = database.Borrow();
  // Spelt as a list, so that the index is searched for each kind.
  return ReadKeyedContexts(
      database,
      connection->Query("SELECT key, body, checksum FROM contexts WHERE template = ?1 AND EXISTS"
                        " (SELECT 1 FROM facts WHERE context = contexts.id"
                        " AND kind IN (?2 & 2, ?2 & 4, ?2 & 8, ?2 & 16))",
                        template_name, static_cast<int64_t>(kinds)));
}

bool HasRace(Database& database, const std::string& context_key) {
  return database.Borrow()->QueryInteger(
             "SELECT count(*) FROM facts WHERE context = (SELECT id FROM contexts WHERE key = ?)"
             " AND kind = ?",
             context_key, static_cast<int64_t>(FactKind::kRace)) > 0;
}

}  // namespace warptune
