#include "tuner/build/binary_cache.h"

#include <gtest/gtest.h>

#include <thread>

#include "base/digest.h"

namespace warptune {
namespace {

internal::Binary BinaryOf(const std::string& code) {
  internal::Binary binary;
  binary.set_code(code);
  return binary;
}

TEST(BinaryCache, ADamagedEntryIsAMiss) {
  const TemporaryDirectory folder;
  BinaryCache cache(folder.path(), 1 << 20);
  const std::string key = Digest("key");
  cache.Put(key, BinaryOf("machine\ncode"));
  EXPECT_EQ(cache.Get(key)->code(), "machine\ncode");

  const std::string entry = *ReadFile(folder.path() / key);
  for (size_t at = 0; at < entry.size(); ++at) {
    std::string flipped = entry;
    flipped[at] ^= 1;
    for (const std::string& damaged : {flipped, entry.substr(0, at)}) {
      WriteFile(folder.path() / key, damaged);
      ASSERT_FALSE(cache.Get(key)) << at;
    }
  }
  WriteFile(folder.path() / Digest("other"), entry);
  EXPECT_FALSE(cache.Get(Digest("other")));
  EXPECT_FALSE(cache.Get("../" + key));
}

TEST(BinaryCache, StaysInItsBoundAndKeepsWhatIsUsed) {
  const TemporaryDirectory folder;
  BinaryCache cache(folder.path(), 20'000);
  for (int i = 0; i < 100; ++i) {
    cache.Put(Digest(std::to_string(i)), BinaryOf(std::string(1000, 'x')));
    ASSERT_TRUE(cache.Get(Digest("0"))) << i;
    uintmax_t total = 0;
    for (const auto& file : fs::directory_iterator(folder.path())) total += file.file_size();
    ASSERT_LE(total, 20'000);
  }
  EXPECT_TRUE(cache.Get(Digest("99")));
  EXPECT_FALSE(cache.Get(Digest("1")));
}

TEST(BinaryCache, AReaderNeverSeesAnEntryHalfWritten) {
  const TemporaryDirectory folder;
  const std::string key = Digest("key"), code(200'000, 'x');
  BinaryCache ours(folder.path(), 1 << 30), theirs(folder.path(), 1 << 30);
  ours.Put(key, BinaryOf(code));
  const std::jthread writer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) theirs.Put(key, BinaryOf(code));
  });
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(ours.Get(key));
}

}  // namespace
}  // namespace warptune
