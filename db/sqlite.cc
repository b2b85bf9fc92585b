#include "db/sqlite.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "db/wal.h"

namespace warptune::sql {
namespace {

using SteadyClock = std::chrono::steady_clock;

// Checking this much takes about a tenth of a second.
constexpr uintmax_t kMostCheckedBytes = 32 << 20;

constexpr int kPagesBetweenCheckpoints = 1000;

constexpr const char* kAdviceOnDamage =
    "It was left as it is; restore a backup, or move it away to start afresh";

// To read a file that has no log, SQLite would have to create one, unless it is told that nothing
// can change.
bool MustBeFrozen(const fs::path& path) {
  std::error_code missing;
  return fs::exists(path, missing) && !fs::exists(LogOf(path), missing) &&
         (access(path.c_str(), W_OK) != 0 ||
          access(fs::absolute(path).parent_path().c_str(), W_OK) != 0);
}

std::string FrozenUri(const fs::path& path) {
  std::string uri = "file:";
  for (const unsigned char c : path.native()) uri += fmt::format("%{:02x}", c);
  return uri + "?immutable=1";
}

}  // namespace

void Health::Watch(const fs::path& database) {
  const std::lock_guard lock(mutex_);
  if (files_.empty()) files_ = {FileIdentity(database), FileIdentity(LogOf(database))};
}

void Health::RequireInPlace() const {
  const std::lock_guard lock(mutex_);
  for (const FileIdentity& file : files_) {
    if (!file.IsGone()) continue;
    throw Unavailable("{} was deleted or replaced while in use, so nothing more can be stored",
                      file.path().native());
  }
}

Rows::~Rows() { sqlite3_reset(statement_); }

bool Rows::Next() {
  const int status = sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) connection_.Check(status);
  return status == SQLITE_ROW;
}

int64_t Rows::Integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Rows::Bytes(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

bool Rows::IsNull(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

void Rows::BindNull(int index) { connection_.Check(sqlite3_bind_null(statement_, index)); }

void Rows::Bind(int index, int64_t value) {
  connection_.Check(sqlite3_bind_int64(statement_, index, value));
}

void Rows::Bind(int index, std::string_view text) {
  connection_.Check(sqlite3_bind_text64(statement_, index, text.empty() ? "" : text.data(),
                                        text.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Rows::Bind(int index, Blob blob) {
  connection_.Check(sqlite3_bind_blob64(statement_, index,
                                        blob.bytes.empty() ? "" : blob.bytes.data(),
                                        blob.bytes.size(), SQLITE_TRANSIENT));
}

Connection::Connection(fs::path path, std::shared_ptr<Health> health,
                       std::chrono::milliseconds patience)
    : path_(std::move(path)),
      health_(std::move(health)),
      patience_(patience),
      frozen_(MustBeFrozen(path_)),
      handle_(nullptr, sqlite3_close) {
  Open(path_);
}

void Connection::ReadInstead(const fs::path& copy) {
  statements_.clear();
  Open(copy);
}

void Connection::Open(const fs::path& file) {
  const int mode =
      frozen_ ? SQLITE_OPEN_READONLY | SQLITE_OPEN_URI : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* handle = nullptr;
  const int status = sqlite3_open_v2(frozen_ ? FrozenUri(file).c_str() : file.c_str(), &handle,
                                     mode | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  Check(status);
  const auto await = [](void* self, int calls) -> int {
    return static_cast<Connection*>(self)->AwaitWriter(calls);
  };
  const auto show = [](void* self) {
    static_cast<Connection*>(self)->ShowSignOfLife();
    return 0;
  };
  const auto committed = [](void* self, sqlite3*, const char*, int log_pages) {
    if (log_pages >= kPagesBetweenCheckpoints) static_cast<Connection*>(self)->Checkpoint();
    return SQLITE_OK;
  };
  constexpr int kStepsBetweenSigns = 10'000;
  sqlite3_busy_handler(handle, await, this);
  sqlite3_progress_handler(handle, kStepsBetweenSigns, show, this);
  sqlite3_wal_hook(handle, committed, this);  // in place of SQLite's own checkpoints
  // Closing copies the log into the file, which this one has yet to read.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  Execute(
      "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608");
}

Connection::~Connection() {
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int{health_->damaged},
                    nullptr);
}

// Before 3.51.3, SQLite can lose commits if a writer starts the log afresh while a checkpoint
// begins (its "WAL-reset bug"). So a second connection holds the write lock, which binds every
// thread and process. A FULL checkpoint would take that lock itself, but goes on without it if it
// is busy. The checkpoint on closing is safe, as it runs only if no other connection is open.
void Connection::Checkpoint() noexcept try {
  health_->RequireInPlace();
  Connection other(path_, health_, /*patience=*/{});
  const Transaction write_lock(other);
  sqlite3_wal_checkpoint(handle_.get(), "main");
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the log still has every commit.
}

// The sign is the time of the last change to the log, or during a checkpoint to the file.
void Connection::ShowSignOfLife() {
  if (sqlite3_txn_state(handle_.get(), "main") != SQLITE_TXN_WRITE) return;
  if (SteadyClock::now() - shown_at_ < patience_ / 20) return;
  shown_at_ = SteadyClock::now();
  utimensat(AT_FDCWD, LogOf(path_).c_str(), nullptr, 0);
}

bool Connection::AwaitWriter(int calls_so_far) {
  std::error_code missing;
  const fs::file_time_type sign =
      std::max(fs::last_write_time(LogOf(path_), missing), fs::last_write_time(path_, missing));
  if (std::exchange(seen_, sign) != sign || calls_so_far == 0) seen_at_ = SteadyClock::now();
  if (SteadyClock::now() - seen_at_ > patience_) return false;
  sqlite3_sleep(std::min(1 + calls_so_far, 20));
  return true;
}

void Connection::RequireWritable() {
  if (frozen_) Check(SQLITE_READONLY);
  health_->RequireInPlace();
  if (std::error_code error;
      !health_->checked && fs::file_size(path_, error) <= kMostCheckedBytes) {
    if (QueryText("PRAGMA quick_check(1)") != "ok") health_->damaged = true;
  }
  health_->checked = true;
  if (health_->damaged) Check(SQLITE_CORRUPT);
}

void Connection::Execute(const std::string& sql) {
  Check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Connection::ShedCache() {
  constexpr int kKeptBytes = 128 << 10;
  int used = 0, most = 0;
  sqlite3_db_status(handle_.get(), SQLITE_DBSTATUS_CACHE_USED, &used, &most, 0);
  if (used > kKeptBytes) sqlite3_db_release_memory(handle_.get());
}

int64_t Connection::last_rowid() const { return sqlite3_last_insert_rowid(handle_.get()); }

int64_t Connection::changes() const { return sqlite3_changes64(handle_.get()); }

void Connection::UseWriteAheadLog() {
  RequireWritable();
  // When several processes create the file at once, SQLite refuses here instead of waiting.
  for (int calls = 0;; ++calls) {
    const int status =
        sqlite3_exec(handle_.get(), "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
    if (status == SQLITE_BUSY && AwaitWriter(calls)) continue;
    Check(status);
    return;
  }
}

sqlite3_stmt* Connection::Prepare(const char* sql) {
  if (const auto known = statements_.find(sql); known != statements_.end()) {
    return known->second.get();
  }
  sqlite3_stmt* statement = nullptr;
  Check(sqlite3_prepare_v3(handle_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
  statements_.try_emplace(sql, statement, sqlite3_finalize);
  return statement;
}

void Connection::Check(int status) const {
  if (status == SQLITE_OK) return;
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB) health_->damaged = true;
  const bool passing = status == SQLITE_FULL || status == SQLITE_IOERR || status == SQLITE_BUSY;
  throw Error(passing ? Error::Code::kUnavailable : Error::Code::kFailed,
              path_.native() + Explain(status));
}

std::string Connection::Explain(int status) const {
  const fs::path folder = fs::absolute(path_).parent_path();
  switch (status) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return fmt::format(" is damaged: {}. {}", sqlite3_errstr(status), kAdviceOnDamage);
    case SQLITE_BUSY:
      return " is locked by a process that has stopped or stands idle";
    case SQLITE_FULL:
      return ": No space left on device";
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
      if (access(folder.c_str(), W_OK) != 0 ||
          (access(path_.c_str(), W_OK) != 0 && errno != ENOENT)) {
        return fmt::format(" cannot be written: {}; WARPTUNE_HOME chooses the folder",
                           std::generic_category().message(errno));
      }
      [[fallthrough]];
    case SQLITE_IOERR:
      if (const int cause = sqlite3_system_errno(handle_.get())) {
        return ": " + std::generic_category().message(cause);
      }
      [[fallthrough]];
    default:
      return fmt::format(": {}", sqlite3_errmsg(handle_.get()));
  }
}

Transaction::Transaction(Connection& connection) : connection_(connection) {
  connection_.RequireWritable();
  connection_.Execute("BEGIN IMMEDIATE");
}

void Transaction::Commit() {
  connection_.RequireWritable();
  const std::optional<int64_t> version = connection_.version_;
  if (version && connection_.QueryInteger("PRAGMA user_version") != *version) {
    throw Failed("{} has been given another schema version; upgrade warptune, and restart it",
                 connection_.path().native());
  }
  connection_.Execute("COMMIT");
  connection_.health_->RequireInPlace();
}

Transaction::~Transaction() {
  sqlite3* handle = connection_.handle_.get();
  if (sqlite3_get_autocommit(handle) == 0)
    sqlite3_exec(handle, "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace warptune::sql
