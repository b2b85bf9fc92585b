#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "db/record.h"

namespace warptune {

// A node's SQLite file. Any number of threads and processes can use it, and reading never waits
// for writing.
class Database {
 public:
  // A connection that goes back to the idle ones when it is dropped.
  using PooledConnection = std::shared_ptr<sql::Connection>;

  explicit Database(fs::path path) : path_(std::move(path)) {}

  // A crowd of callers shares this many. Closing one would not free its descriptor, which SQLite
  // keeps for as long as another is open.
  static size_t UsualConnections();

  const fs::path& path() const { return path_; }

  // Readers ask first, so that the file is created by the first write.
  bool Exists() const;

  // Throws Unavailable if the file has been deleted or replaced since it was first opened. So does
  // every write from then on.
  void RequireInPlace() const { health_->RequireInPlace(); }

  // Creates or migrates the file if need be, and throws if it is unusable.
  PooledConnection Borrow();

  template <class Message>
  Message Decode(std::string_view bytes) const {
    Message message;
    if (!Parse(bytes, message)) RefuseCorruptRecord();
    return message;
  }

  // The record that starts at this column. Throws if it is corrupt.
  template <class Message>
  Message Read(const sql::Rows& row, int column, std::string_view context_key) const {
    if (!IsIntact(row, column, context_key)) RefuseCorruptRecord();
    return Decode<Message>(row.Bytes(column));
  }

  [[noreturn]] void RefuseCorruptRecord() const;

 private:
  using Clock = std::chrono::steady_clock;

  // Returns an idle connection, or null if the caller is to open one.
  std::unique_ptr<sql::Connection> AwaitTurn();
  void EndTurn(std::unique_ptr<sql::Connection> connection);
  std::unique_ptr<sql::Connection> Open();
  void ReadMigratedCopy(sql::Connection& frozen);

  fs::path path_;
  std::shared_ptr<sql::Health> health_ = std::make_shared<sql::Health>();
  std::atomic<bool> log_checked_ = false;
  std::mutex mutex_;
  std::vector<std::unique_ptr<sql::Connection>> idle_;
  size_t lent_ = 0;
  Clock::time_point moved_at_;  // when a connection was last lent or returned
  std::condition_variable returned_;

  // Of an older version's file that cannot be written.
  std::mutex copy_mutex_;
  std::unique_ptr<TemporaryDirectory> copy_folder_;
  fs::file_time_type copied_version_;
};

}  // namespace warptune
