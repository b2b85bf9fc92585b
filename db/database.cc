#include "db/database.h"

#include <algorithm>
#include <thread>

#include "db/schema.h"
#include "db/wal.h"

namespace warptune {
namespace {

// When no connection has changed hands for this long, their holders may be waiting for a writer,
// or for a second connection. One more is opened then.
constexpr std::chrono::milliseconds kStandstill(50);

}  // namespace

size_t Database::UsualConnections() {
  static const size_t usual = std::max(8U, 2 * std::thread::hardware_concurrency());
  return usual;
}

bool Database::Exists() const {
  std::error_code error;
  return fs::exists(path_, error) || error;
}

Database::PooledConnection Database::Borrow() {
  std::unique_ptr<sql::Connection> connection = AwaitTurn();
  try {
    if (!connection) connection = Open();
  } catch (...) {
    EndTurn(nullptr);
    throw;
  }
  return {connection.release(), [this](sql::Connection* returned) {
            EndTurn(std::unique_ptr<sql::Connection>(returned));
          }};
}

std::unique_ptr<sql::Connection> Database::AwaitTurn() {
  std::unique_lock lock(mutex_);
  while (idle_.empty() && lent_ >= UsualConnections() && Clock::now() < moved_at_ + kStandstill) {
    returned_.wait_until(lock, moved_at_ + kStandstill);
  }
  ++lent_;
  moved_at_ = Clock::now();
  if (idle_.empty()) return nullptr;
  std::unique_ptr<sql::Connection> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

void Database::EndTurn(std::unique_ptr<sql::Connection> connection) {
  if (connection) connection->ShedCache();
  const std::lock_guard lock(mutex_);
  --lent_;
  moved_at_ = Clock::now();
  if (connection && !connection->frozen() && idle_.size() < UsualConnections()) {
    idle_.push_back(std::move(connection));
  }
  returned_.notify_one();
}

std::unique_ptr<sql::Connection> Database::Open() {
  RequireInPlace();
  CreateDirectories(path_.parent_path());
  if (!log_checked_) sql::RequireWholeLog(path_);
  log_checked_ = true;
  auto connection = std::make_unique<sql::Connection>(path_, health_);
  if (connection->frozen() && IsOutdated(*connection)) ReadMigratedCopy(*connection);
  Migrate(*connection);
  connection->HoldToVersion(std::ssize(Migrations()));
  if (!connection->frozen()) health_->Watch(path_);
  return connection;
}

void Database::ReadMigratedCopy(sql::Connection& frozen) {
  const std::lock_guard lock(copy_mutex_);
  const fs::file_time_type version = fs::last_write_time(path_);
  if (!copy_folder_ || version != copied_version_) {
    auto folder = std::make_unique<TemporaryDirectory>();
    const fs::path file = folder->path() / path_.filename();
    frozen.Run("VACUUM INTO ?", file.native());
    sql::Connection copy(file);
    Migrate(copy);
    copy_folder_ = std::move(folder);
    copied_version_ = version;
  }
  frozen.ReadInstead(copy_folder_->path() / path_.filename());
}

void Database::RefuseCorruptRecord() const {
  throw Failed("{} is damaged: a record is corrupt; `warptune fsck` says which", path_.native());
}

}  // namespace warptune
