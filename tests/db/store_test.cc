#include "db/store.h"

#include <sqlite3.h>

#include <latch>
#include <set>
#include <thread>

#include "base/random.h"
#include "db/schema.h"
#include "tests/errors.h"

namespace warptune {
namespace {

class StoreTest : public testing::Test {
 protected:
  static v1::Fact Timed(double time_us) {
    v1::Fact fact;
    fact.mutable_trial()->mutable_timing()->set_median_us(time_us);
    return fact;
  }

  TemporaryDirectory folder_;
  fs::path path_ = folder_.path() / "state/warptune.db";
};

TEST_F(StoreTest, ReadingCreatesNothing) {
  Store store(path_);
  EXPECT_TRUE(store.Facts("key", FactKind::kTiming).empty());
  EXPECT_TRUE(store.Contexts("").empty());
  EXPECT_FALSE(fs::exists(path_));
}

TEST_F(StoreTest, AgreesWithAModelAcrossReopening) {
  std::map<std::string, std::vector<double>> model;
  Random random(1);
  for (int opening = 0; opening < 3; ++opening) {
    Store store(path_);
    for (int i = 0; i < 20; ++i) {
      const std::string key = fmt::format("'; DROP TABLE facts; -- {}", random.Below(4));
      v1::Fact fact = Timed(random.Unit());
      if (random.Below(3) == 0) fact.mutable_trial()->mutable_failure();
      if (fact.trial().has_timing()) model[key].push_back(fact.trial().timing().median_us());
      EXPECT_EQ(store.Append(key, {}, fact).sequence(), 20 * opening + i + 1);
    }
    for (const auto& [key, expected] : model) {
      std::vector<double> times;
      for (const v1::Fact& fact : store.Facts(key, FactKind::kTiming)) {
        times.push_back(fact.trial().timing().median_us());
      }
      EXPECT_EQ(times, expected);
    }
  }
}

TEST_F(StoreTest, ConcurrentWritersLoseNothing) {
  {
    std::vector<std::jthread> writers(6);
    for (std::jthread& writer : writers) {
      writer = std::jthread([&] {
        Store store(path_);
        for (int i = 0; i < 10; ++i) store.Append("key", {}, Timed(1));
      });
    }
  }
  const std::vector<v1::Fact> facts = Store(path_).Facts("key", FactKind::kTiming);
  ASSERT_EQ(facts.size(), 60);
  for (size_t i = 0; i < facts.size(); ++i) {
    EXPECT_EQ(facts[i].id().sequence(), i + 1);
    EXPECT_EQ(facts[i].id().origin(), facts[0].id().origin());
  }
}

TEST_F(StoreTest, ReadsWhileAnotherWrites) {
  Store store(path_);
  store.Append("key", {}, Timed(1));
  sql::Connection writer(path_);
  writer.Execute("BEGIN EXCLUSIVE; DELETE FROM facts");
  EXPECT_EQ(store.Facts("key", FactKind::kTiming).size(), 1);
}

TEST_F(StoreTest, ACrowdOfReadersSharesAFewConnections) {
  const auto crowd = static_cast<ptrdiff_t>(16 * Database::UsualConnections());
  const auto descriptors = [] { return std::ranges::distance(fs::directory_iterator("/dev/fd")); };
  Database database(path_);
  database.Borrow();
  const auto before = descriptors();
  {
    std::latch ready(crowd);
    std::vector<std::jthread> readers(crowd);
    for (std::jthread& reader : readers) {
      reader = std::jthread([&] {
        ready.arrive_and_wait();
        const Database::PooledConnection connection = database.Borrow();
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      });
    }
  }
  EXPECT_LT(descriptors() - before, crowd / 3);
}

TEST_F(StoreTest, ConnectionsThatAreNeverReturnedHoldUpNobody) {
  Database database(path_);
  std::set<Database::PooledConnection> held;
  const size_t many = 3 + Database::UsualConnections();
  for (size_t i = 0; i < many; ++i) held.insert(database.Borrow());
  EXPECT_EQ(held.size(), many);
}

TEST_F(StoreTest, AnIdleConnectionDoesNotKeepWhatItHasRead) {
  Database database(path_);
  database.Borrow()->Execute("CREATE TABLE bulk AS SELECT zeroblob(1500000) AS body");
  const int64_t before = sqlite3_memory_used();
  Database reader(path_);
  EXPECT_EQ(reader.Borrow()->QueryInteger("SELECT length(hex(body)) FROM bulk"), 3'000'000);
  EXPECT_LT(sqlite3_memory_used() - before, 500'000);
}

TEST_F(StoreTest, MigratesWhollyOrNotAtAll) {
  Store(path_).Append("key", {}, Timed(1));
  std::vector<const char*> later(Migrations().begin(), Migrations().end());
  later.insert(later.end(), {"ALTER TABLE facts ADD COLUMN extra", "NONSENSE"});
  sql::Connection connection(path_);
  EXPECT_ERROR(Migrate(connection, later), "NONSENSE");
  EXPECT_EQ(connection.QueryInteger("PRAGMA user_version"), Migrations().size());

  later.back() = "UPDATE facts SET extra = 7";
  Migrate(connection, later);
  EXPECT_EQ(connection.QueryInteger("SELECT sum(extra) FROM facts"), 7);
  EXPECT_ERROR(Store(path_).Open(), "upgrade warptune");
}

TEST_F(StoreTest, LeavesOtherFilesAsTheyAre) {
  CreateDirectories(path_.parent_path());
  sql::Connection(path_).Execute("CREATE TABLE recipes (name)");
  const auto before = ReadFile(path_);
  EXPECT_ERROR(Store(path_).Open(), "is not a warptune database");
  EXPECT_EQ(ReadFile(path_), before);

  const std::string noise(5000, 'x');
  WriteFile(path_, noise);
  EXPECT_ERROR(Store(path_).Open(), path_.native());
  EXPECT_EQ(ReadFile(path_), noise);
}

}  // namespace
}  // namespace warptune
