#include "db/store.h"

#include <set>

namespace warptune {
namespace {

v1::FactId AppendOwn(sql::Connection& connection, const std::string& context_key,
                     const v1::Context& context, v1::Fact fact) {
  Stamp(connection, fact);
  const std::string body = fact.SerializeAsString();
  InsertFact(connection, FactRow::Of(context, fact, body),
             EnsureContext(connection, context_key, context));
  return fact.id();
}

}  // namespace

void Store::Open() { database_.Borrow()->RequireWritable(); }

std::string Store::Origin() { return OwnOrigin(*database_.Borrow()); }

std::set<std::string> Store::Revoked() {
  const Database::PooledConnection connection = database_.Borrow();
  std::set<std::string> origins;
  for (sql::Rows rows =
           connection->Query("SELECT body, checksum FROM facts WHERE context IS NULL AND kind = ?",
                             static_cast<int64_t>(FactKind::kRevocation));
       rows.Next();) {
    origins.insert(database_.Read<v1::Fact>(rows, 0, "").revocation().origin());
  }
  return origins;
}

v1::FactId Store::Append(const std::string& context_key, const v1::Context& context,
                         v1::Fact fact) {
  const Database::PooledConnection connection = database_.Borrow();
  sql::Transaction transaction(*connection);
  const v1::FactId id = AppendOwn(*connection, context_key, context, std::move(fact));
  transaction.Commit();
  return id;
}

size_t Store::AppendNew(std::vector<Batch> batches,
                        const std::function<std::string(const v1::Fact&)>& identity) {
  const Database::PooledConnection connection = database_.Borrow();
  sql::Transaction transaction(*connection);
  size_t added = 0;
  for (auto& [stored, facts] : batches) {
    std::set<std::string> known;
    for (sql::Rows rows = connection->Query("SELECT body, checksum FROM facts WHERE context = "
                                            "(SELECT id FROM contexts WHERE key = ?)",
                                            stored.key);
         rows.Next();) {
      known.insert(identity(database_.Read<v1::Fact>(rows, 0, stored.key)));
    }
    for (v1::Fact& fact : facts) {
      if (!known.insert(identity(fact)).second) continue;
      AppendOwn(*connection, stored.key, stored.context, std::move(fact));
      ++added;
    }
  }
  transaction.Commit();
  return added;
}

std::vector<v1::Fact> Store::Facts(const std::string& context_key, FactKind kinds) {
  if (!database_.Exists()) return {};
  const Database::PooledConnection connection = database_.Borrow();
  // Spelt as a list, so that the index is searched for each kind and a lookup reads no timings.
  sql::Rows rows = connection->Query(
      "SELECT body, checksum FROM facts WHERE context = (SELECT id FROM contexts WHERE key = ?1)"
      " AND kind IN (?2 & 1, ?2 & 2, ?2 & 4, ?2 & 8, ?2 & 16) ORDER BY id",
      context_key, static_cast<int64_t>(kinds));
  std::vector<v1::Fact> facts;
  while (rows.Next()) {
    facts.push_back(database_.Read<v1::Fact>(rows, 0, context_key));
    // The checksum does not cover the column that selected it.
    if ((FactRow::Of({}, facts.back(), {}).kind | kinds) != kinds) database_.RefuseCorruptRecord();
  }
  return facts;
}

std::vector<StoredContext> Store::Contexts(const std::string& template_name) {
  if (!database_.Exists()) return {};
  const Database::PooledConnection connection = database_.Borrow();
  sql::Rows rows = connection->Query(
      "SELECT key, body, checksum FROM contexts WHERE ?1 IN ('', template) AND EXISTS"
      " (SELECT 1 FROM facts WHERE context = contexts.id AND kind < ?2) ORDER BY template, id",
      template_name, static_cast<int64_t>(FactKind::kVerification));
  std::vector<StoredContext> contexts;
  while (rows.Next()) {
    contexts.push_back(
        {std::string(rows.Bytes(0)), database_.Read<v1::Context>(rows, 1, rows.Bytes(0))});
  }
  return contexts;
}

}  // namespace warptune
