#include "db/tallies.h"

namespace warptune {

std::vector<FactTally> TallyFacts(Database& database, LogPosition from, LogPosition to) {
  if (to.last_fact <= from.last_fact) return {};
  // A few new facts are found by their ids. Many are counted from the index, which is small and
  // already in order, and where the table's rows would each bring a body along. Verifications
  // alone make no tally.
#define TALLY(facts)                                                                     \
  "SELECT key, template, timed, failed, last FROM"                                       \
  " (SELECT context, sum(kind = ?3) AS timed, sum(kind = ?4) AS failed, max(id) AS last" \
  " FROM " facts " GROUP BY context HAVING min(kind) < ?5) JOIN contexts ON contexts.id = context"
  const char* const query =
      from.last_fact > to.last_fact / 2
          ? TALLY("facts NOT INDEXED WHERE id > ?1 AND id <= ?2")
          : TALLY("facts INDEXED BY facts_by_context WHERE +id > ?1 AND +id <= ?2");
#undef TALLY
  const Database::PooledConnection connection = database.Borrow();
  std::vector<FactTally> tallies;
  for (sql::Rows rows = connection->Query(
           query, from.last_fact, to.last_fact, static_cast<int64_t>(FactKind::kTiming),
           static_cast<int64_t>(FactKind::kFailure), static_cast<int64_t>(FactKind::kVerification));
       rows.Next();) {
    tallies.push_back({std::string(rows.Bytes(0)), std::string(rows.Bytes(1)), rows.Integer(2),
                       rows.Integer(3), rows.Integer(4)});
  }
  return tallies;
}

TemplateTally TallyTemplate(Database& database, const std::string& template_name) {
  if (!database.Exists()) return {};
  const Database::PooledConnection connection = database.Borrow();
  sql::Rows rows = connection->Query(
      "SELECT count(DISTINCT context), count(*), max(id) FROM facts WHERE kind < ?2"
      " AND context IN (SELECT id FROM contexts WHERE template = ?1)",
      template_name, static_cast<int64_t>(FactKind::kVerification));
  rows.Next();
  return {rows.Integer(0), rows.Integer(1), rows.Integer(2)};
}

std::vector<std::string> TemplateNames(Database& database) {
  if (!database.Exists()) return {};
  const Database::PooledConnection connection = database.Borrow();
  std::vector<std::string> names;
  for (sql::Rows rows = connection->Query("SELECT DISTINCT template FROM contexts"); rows.Next();) {
    names.emplace_back(rows.Bytes(0));
  }
  return names;
}

std::optional<v1::Context> FindContext(Database& database, const std::string& key) {
  if (!database.Exists()) return std::nullopt;
  const Database::PooledConnection connection = database.Borrow();
  sql::Rows rows = connection->Query("SELECT body, checksum FROM contexts WHERE key = ?", key);
  if (!rows.Next()) return std::nullopt;
  return database.Read<v1::Context>(rows, 0, key);
}

int64_t RecordedUnixMs(Database& database, int64_t fact) {
  return database.Borrow()->QueryInteger("SELECT recorded_unix_ms FROM facts WHERE id = ?", fact);
}

void ForEachTrial(Database& database, const std::string& context_key,
                  const std::function<void(std::string_view)>& visit) {
  const Database::PooledConnection connection = database.Borrow();
  const int64_t id = connection->QueryInteger("SELECT id FROM contexts WHERE key = ?", context_key);
  // The index has each kind in order, so SQLite merges the two and sorts nothing.
  sql::Rows rows = connection->Query(
      "SELECT id, body, checksum FROM facts WHERE context = ?1 AND kind = ?2 UNION ALL"
      " SELECT id, body, checksum FROM facts WHERE context = ?1 AND kind = ?3 ORDER BY id",
      id, static_cast<int64_t>(FactKind::kTiming), static_cast<int64_t>(FactKind::kFailure));
  while (rows.Next()) {
    if (!IsIntact(rows, 1, context_key)) database.RefuseCorruptRecord();
    visit(rows.Bytes(1));
  }
}

}  // namespace warptune
