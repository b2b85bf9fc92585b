#include "db/misses.h"

#include <algorithm>

namespace warptune {

void AddMisses(Database& database, const MissesByContext& misses, int64_t kept) {
  const Database::PooledConnection connection = database.Borrow();
  sql::Transaction transaction(*connection);
  for (const auto& [key, miss] : misses) {
    connection->Run(
        "INSERT INTO misses (context, origin, count, template_path, body)"
        " VALUES (?, (SELECT origin FROM node), ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET count = count + excluded.count, template_path = excluded.template_path",
        key, static_cast<int64_t>(miss.count()), miss.template_path(),
        sql::Blob{miss.context().SerializeAsString()});
  }
  if (connection->QueryInteger("SELECT count(*) FROM misses") > kept) {
    connection->Run(
        "DELETE FROM misses WHERE (context, origin) IN (SELECT context, origin"
        " FROM misses JOIN node USING (origin) ORDER BY count DESC LIMIT -1 OFFSET ?)",
        kept);
  }
  transaction.Commit();
}

MissesByContext ReadMisses(Database& database, MissedBy whom) {
  if (!database.Exists()) return {};
  const Database::PooledConnection connection = database.Borrow();
  // A path names code to run, so only this node's own are believed.
  sql::Rows rows = connection->Query(
      "SELECT context, count, iif(misses.origin = node.origin, template_path, ''), body"
      " FROM misses, node WHERE ? OR misses.origin = node.origin",
      int64_t{whom == MissedBy::kAnyNode});
  MissesByContext misses;
  while (rows.Next()) {
    v1::Miss& miss = misses[std::string(rows.Bytes(0))];
    if (!miss.has_context()) *miss.mutable_context() = database.Decode<v1::Context>(rows.Bytes(3));
    miss.set_count(std::min<uint64_t>(miss.count() + rows.Integer(1), INT64_MAX));
    if (!rows.Bytes(2).empty()) miss.set_template_path(std::string(rows.Bytes(2)));
  }
  return misses;
}

}  // namespace warptune
