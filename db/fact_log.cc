#include "db/fact_log.h"

#include <algorithm>

#include "base/text.h"

namespace warptune {
namespace {

// Each gives (id, key, context, fact) for ?1 < id <= ?2. With families, only their entries in the
// index are visited, so a node's pull costs what it gets and not what the whole fleet makes.
constexpr const char* kReadEveryFamily = R"sql(
  SELECT facts.id, key, contexts.body, contexts.checksum, facts.body, facts.checksum
  FROM facts NOT INDEXED LEFT JOIN contexts ON contexts.id = context
  WHERE facts.id > ?1 AND facts.id <= ?2 AND source != ?3 AND kind & ?4 AND family NOT NULL
  ORDER BY facts.id LIMIT ?5)sql";

constexpr const char* kReadFamilies = R"sql(
  SELECT facts.id, key, contexts.body, contexts.checksum, facts.body, facts.checksum
  FROM facts LEFT JOIN contexts ON contexts.id = context
  WHERE facts.id IN (
    SELECT id FROM facts INDEXED BY facts_by_family
    WHERE family IN (SELECT value FROM json_each(?6))
      AND id > ?1 AND id <= ?2 AND source != ?3 AND kind & ?4
    ORDER BY id LIMIT ?5)
  ORDER BY facts.id)sql";

// A JSON array of the families, and of the removals' empty one.
std::string FamilyList(sql::Connection& connection, const std::vector<std::string>& families) {
  std::string list = R"(["")";
  for (const std::string& family : families) {
    list += "," + connection.QueryText("SELECT json_quote(?)", family);
  }
  return list + "]";
}

v1::Mark FindHead(sql::Connection& connection) {
  sql::Rows rows = connection.Query(
      "SELECT log, position, stamp FROM node, marks"
      " WHERE position = (SELECT coalesce(max(id), 0) FROM facts)");
  v1::Mark head;
  if (!rows.Next()) return head;
  head.set_log(std::string(rows.Bytes(0)));
  head.set_position(rows.Integer(1));
  head.set_stamp(rows.Integer(2));
  return head;
}

}  // namespace

int64_t FactLog::LastPosition(sql::Connection& connection) {
  return connection.QueryInteger("SELECT max(id) FROM facts");
}

int64_t FactLog::LastPosition() { return LastPosition(*database_.Borrow()); }

v1::Mark FactLog::MarkHead(sql::Connection& connection) {
  connection.Run("INSERT OR IGNORE INTO marks VALUES (?, random())", LastPosition(connection));
  return FindHead(connection);
}

v1::Mark FactLog::Head() {
  const Database::PooledConnection connection = database_.Borrow();
  v1::Mark head = FindHead(*connection);
  if (!head.log().empty()) return head;
  sql::Transaction transaction(*connection);
  head = MarkHead(*connection);
  transaction.Commit();
  return head;
}

bool FactLog::Knows(const v1::Mark& mark) {
  return database_.Borrow()->QueryInteger(
             "SELECT count(*) FROM node, marks WHERE log = ? AND position = ? AND stamp = ?",
             mark.log(), mark.position(), mark.stamp()) > 0;
}

int64_t FactLog::Read(const LogQuery& query, v1::Page& page) {
  if (query.after >= query.through) return query.through;
  const Database::PooledConnection connection = database_.Borrow();
  const int64_t kinds =
      query.trials ? -1 : ~static_cast<int64_t>(FactKind::kTiming | FactKind::kFailure);
  const auto select = [&](const char* sql, const auto&... more) {
    return connection->Query(sql, query.after, query.through, query.except_source, kinds, kPageRows,
                             more...);
  };
  sql::Rows rows = query.families.empty()
                       ? select(kReadEveryFamily)
                       : select(kReadFamilies, FamilyList(*connection, query.families));
  const auto body = [&](int column) {
    return IsIntact(rows, column, rows.Bytes(1)) ? rows.Bytes(column) : kCorruptRecord;
  };
  for (PageBuilder builder(page); rows.Next();) {
    builder.Add(rows.Bytes(1), body(2), body(4));
    if (builder.full()) return rows.Integer(0);
  }
  return query.through;
}

void FactLog::ReadMisses(const v1::PullRequest& request, bool only_own,
                         v1::PullResponse& response) {
  const Database::PooledConnection connection = database_.Borrow();
  MissPageBuilder builder(request, response,
                          connection->QueryInteger("SELECT last_miss FROM node"));
  sql::Rows rows = connection->Query(
      "SELECT position, body, origin, count FROM misses"
      " WHERE position > ?1 AND ?2 IN ('', origin) ORDER BY position",
      builder.after(), only_own ? OwnOrigin(*connection) : "");
  while (rows.Next() &&
         builder.Add(rows.Integer(0), rows.Bytes(1), rows.Bytes(2), rows.Integer(3))) {
  }
}

Cursor FactLog::OpenCursor(const v1::Mark& head, const std::vector<std::string>& families) {
  const Database::PooledConnection connection = database_.Borrow();
  sql::Transaction transaction(*connection);
  connection->Run(
      "INSERT INTO cursors (log, position, stamp, pushed, pulled, families)"
      " SELECT ?1, ?2, ?3, 0, 0, '' WHERE ?1 NOT IN (SELECT log FROM cursors)",
      head.log(), head.position(), head.stamp());
  Cursor cursor{.seen = head, .families = families};
  for (sql::Rows rows = connection->Query(
           "SELECT id, position, stamp, pushed, pulled, families FROM cursors WHERE log = ?",
           head.log());
       rows.Next();) {
    cursor.id = rows.Integer(0);
    cursor.seen.set_position(rows.Integer(1));
    cursor.seen.set_stamp(rows.Integer(2));
    cursor.pushed = rows.Integer(3);
    const std::vector<std::string> before = Split(rows.Bytes(5), "\n");
    if (before.empty() || (!families.empty() && std::ranges::includes(before, families))) {
      cursor.pulled = rows.Integer(4);
    }
  }
  transaction.Commit();
  return cursor;
}

void FactLog::Forget(const Cursor& cursor) {
  database_.Borrow()->Run("DELETE FROM cursors WHERE id = ?", cursor.id);
}

}  // namespace warptune
