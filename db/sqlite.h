#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_identity.h"

struct sqlite3;
struct sqlite3_stmt;

namespace warptune::sql {

struct Blob {
  std::string_view bytes;
};

class Connection;

// One run of a statement. It must not outlive its connection.
class Rows {
 public:
  Rows(const Rows&) = delete;
  Rows(Rows&& other) noexcept
      : connection_(other.connection_), statement_(std::exchange(other.statement_, nullptr)) {}
  ~Rows();

  bool Next();

  // Of the current row, and valid until the next.
  int64_t Integer(int column) const;
  std::string_view Bytes(int column) const;
  bool IsNull(int column) const;

 private:
  friend class Connection;

  Rows(Connection& connection, sqlite3_stmt* statement)
      : connection_(connection), statement_(statement) {}

  void Bind(int index, int64_t value);
  void Bind(int index, std::string_view text);
  void Bind(int index, Blob blob);
  void BindNull(int index);

  template <class Value>
  void Bind(int index, const std::optional<Value>& value) {
    value ? Bind(index, *value) : BindNull(index);
  }

  Connection& connection_;
  sqlite3_stmt* statement_;
};

// What the connections to one file have found out about it.
class Health {
 public:
  // The first call notes which file and log are at the path. A connection has to keep them open.
  void Watch(const fs::path& database);

  // Throws Unavailable if either has been deleted or replaced since. SQLite would go on writing to
  // a file that nobody can open again.
  void RequireInPlace() const;

  std::atomic<bool> checked = false;
  std::atomic<bool> damaged = false;  // Nothing is written to it from then on.

 private:
  mutable std::mutex mutex_;
  std::vector<FileIdentity> files_;
};

// For one thread at a time. SQLite's errors are thrown with the file's name and the remedy.
// A file in a folder that cannot be written is opened for reading.
class Connection {
 public:
  // A writer waits for another as long as that one is at work, and for `patience` if it is not.
  explicit Connection(fs::path path, std::shared_ptr<Health> health = std::make_shared<Health>(),
                      std::chrono::milliseconds patience = std::chrono::seconds(30));
  Connection(const Connection&) = delete;
  ~Connection();

  const fs::path& path() const { return path_; }

  // Runs statements that take no values.
  void Execute(const std::string& sql);

  // `sql` is a literal, and is prepared once. Values are bound, never formatted into it.
  template <class... Values>
  Rows Query(const char* sql, const Values&... values) {
    Rows rows(*this, Prepare(sql));
    [[maybe_unused]] int index = 0;
    (rows.Bind(++index, values), ...);
    return rows;
  }

  // The first column of the one row that the query gives.
  template <class... Values>
  int64_t QueryInteger(const char* sql, const Values&... values) {
    Rows rows = Query(sql, values...);
    return rows.Next() ? rows.Integer(0) : 0;
  }

  // The same, as text.
  template <class... Values>
  std::string QueryText(const char* sql, const Values&... values) {
    Rows rows = Query(sql, values...);
    return rows.Next() ? std::string(rows.Bytes(0)) : "";
  }

  // Runs a statement that gives no rows. Returns how many it changed.
  template <class... Values>
  int64_t Run(const char* sql, const Values&... values) {
    Query(sql, values...).Next();
    return changes();
  }

  int64_t last_rowid() const;

  // Switches the file to write-ahead logging, where readers and the writer never wait for each
  // other.
  void UseWriteAheadLog();

  // Copies the log into the file, as far as readers allow, and keeps all writers out meanwhile. If
  // one is at work or the copy fails, it is left to a later commit: each calls this once the log is
  // long. No other checkpoint is safe.
  void Checkpoint() noexcept;

  // Throws if the file is damaged. The first call reads all of it, unless it is large.
  void RequireWritable();

  // Frees the cached pages, unless they are few. Any other connection's commit voids them anyway.
  void ShedCache();

  // From now on, it commits nothing if another program has changed the schema's version.
  void HoldToVersion(int64_t version) { version_ = version; }

  // Whether it sees the file as it was when it was opened, and so must not be kept.
  bool frozen() const { return frozen_; }

  // Has a frozen connection read another file from now on, still under the name of its own.
  void ReadInstead(const fs::path& copy);

 private:
  friend class Rows;
  friend class Transaction;

  void Open(const fs::path& file);
  sqlite3_stmt* Prepare(const char* sql);
  void Check(int status) const;
  std::string Explain(int status) const;
  int64_t changes() const;
  bool AwaitWriter(int calls_so_far);
  void ShowSignOfLife();

  fs::path path_;
  std::shared_ptr<Health> health_;
  std::chrono::milliseconds patience_;
  bool frozen_ = false;
  std::optional<int64_t> version_;
  // When this or the other writer last gave a sign of life, and what the other's was.
  std::chrono::steady_clock::time_point shown_at_, seen_at_;
  fs::file_time_type seen_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

// Holds the write lock, and rolls back unless it is committed.
class Transaction {
 public:
  explicit Transaction(Connection& connection);
  Transaction(const Transaction&) = delete;
  ~Transaction();

  void Commit();

 private:
  Connection& connection_;
};

}  // namespace warptune::sql
