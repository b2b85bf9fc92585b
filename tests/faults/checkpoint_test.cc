// SQLite before 3.51.3 loses commits if one of them starts the write-ahead log afresh just after a
// checkpoint has read the log's header. These tests make that happen, from inside the checkpoint.

#include <sqlite3.h>

#include <functional>

#include "db/sqlite.h"
#include "db/wal.h"
#include "tests/errors.h"

namespace warptune {
namespace {

// While it lives, new connections to a database tell it of two moments in a checkpoint. Each action
// runs once.
class CheckpointSpy : sqlite3_vfs {
 public:
  CheckpointSpy() : sqlite3_vfs(*sqlite3_vfs_find(nullptr)) {
    zName = "spy";
    xOpen = Open;
    sqlite3_vfs_register(this, 1);
  }
  CheckpointSpy(const CheckpointSpy&) = delete;
  ~CheckpointSpy() { sqlite3_vfs_unregister(this); }

  std::function<void()> before_start, after_reading_header;

 private:
  struct Methods : sqlite3_io_methods {
    const sqlite3_io_methods* real;
    CheckpointSpy* spy;
  };

  static int Open(sqlite3_vfs* vfs, const char* name, sqlite3_file* file, int flags, int* granted) {
    auto& spy = *static_cast<CheckpointSpy*>(vfs);
    const int status = spy.real_->xOpen(spy.real_, name, file, flags, granted);
    if (status != SQLITE_OK || (flags & SQLITE_OPEN_MAIN_DB) == 0) return status;
    spy.methods_ = {*file->pMethods, file->pMethods, &spy};
    spy.methods_.xShmLock = Lock;
    spy.methods_.xUnfetch = Unfetch;
    file->pMethods = &spy.methods_;
    return status;
  }

  static int Lock(sqlite3_file* file, int slot, int count, int flags) {
    constexpr int kCheckpointSlot = 1;
    const auto& methods = *static_cast<const Methods*>(file->pMethods);
    if (slot == kCheckpointSlot && count == 1) {
      const bool starts = (flags & SQLITE_SHM_LOCK) != 0;
      if (starts) RunOnce(methods.spy->before_start);
      methods.spy->checkpointing_ = starts;
    }
    return methods.real->xShmLock(file, slot, count, flags);
  }

  // A checkpoint calls this if the header shows a commit that its connection had not seen.
  static int Unfetch(sqlite3_file* file, sqlite3_int64 offset, void* page) {
    const auto& methods = *static_cast<const Methods*>(file->pMethods);
    if (methods.spy->checkpointing_) RunOnce(methods.spy->after_reading_header);
    return methods.real->xUnfetch(file, offset, page);
  }

  static void RunOnce(std::function<void()>& action) {
    if (action) std::exchange(action, nullptr)();
  }

  sqlite3_vfs* real_ = sqlite3_vfs_find(nullptr);
  Methods methods_{};
  bool checkpointing_ = false;
};

class Checkpoints : public testing::Test {
 protected:
  Checkpoints() {
    first_.UseWriteAheadLog();
    first_.Execute("CREATE TABLE blobs (body)");
  }

  void Write(sql::Connection& connection, int64_t bytes) {
    sql::Transaction transaction(connection);
    connection.Run("INSERT INTO blobs VALUES (randomblob(?))", bytes);
    transaction.Commit();
    ++committed_;
  }

  static constexpr int64_t kMiB = 1 << 20;

  CheckpointSpy spy_;
  TemporaryDirectory folder_;
  fs::path path_ = folder_.path() / "db";
  sql::Connection first_{path_};
  int committed_ = 0;
};

TEST_F(Checkpoints, NoCommitGetsInBetweenAndNoneIsLost) {
  sql::Connection second(path_, std::make_shared<sql::Health>(), std::chrono::milliseconds(1));
  int refused = 0;
  const auto intrude = [&] {
    try {
      Write(second, 10'000);
    } catch (const Error&) {
      ++refused;
    }
  };
  // The first intruder would empty the log with a checkpoint of its own, and the second reset it.
  spy_.before_start = spy_.after_reading_header = intrude;
  Write(first_, 5 * kMiB);
  EXPECT_EQ(committed_, 1);
  EXPECT_GT(refused, 0);

  Write(first_, 6 * kMiB);
  Write(second, 1);
  sql::Connection reader(path_);
  EXPECT_EQ(reader.QueryText("PRAGMA integrity_check(1)"), "ok");
  EXPECT_EQ(reader.QueryInteger("SELECT count(*) FROM blobs"), committed_);
}

TEST_F(Checkpoints, TheLogStaysSmall) {
  for (int i = 0; i < 12; ++i) Write(first_, kMiB);
  EXPECT_LT(fs::file_size(sql::LogOf(path_)), 6 * kMiB);
}

}  // namespace
}  // namespace warptune
