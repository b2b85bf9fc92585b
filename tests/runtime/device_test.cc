#include "runtime/device.h"

#include <gtest/gtest.h>

#include "runtime/cpu/thread_pool.h"

namespace warptune {
namespace {

v1::Device SomeGpu() {
  v1::Device gpu;
  gpu.set_id("cuda:0");
  gpu.set_backend("cuda");
  gpu.set_name("NVIDIA H100 80GB HBM3");
  gpu.set_arch("sm_90a");
  gpu.set_units(132);
  gpu.set_memory_bytes(uint64_t{81559} << 20);
  return gpu;
}

TEST(DeviceKey, IgnoresNameOrdinalAndReservedMemory) {
  v1::Device renamed = SomeGpu();
  renamed.set_id("cuda:5");
  renamed.set_name("H100-SXM5");
  renamed.set_uuid("GPU-other");
  renamed.set_memory_bytes(uint64_t{80994} << 20);
  EXPECT_EQ(DeviceKey(renamed), "cuda/sm_90a/132u/80GiB");
  EXPECT_EQ(DeviceKey(renamed), DeviceKey(SomeGpu()));
}

TEST(DeviceKey, TellsApartCardsOfOneName) {
  v1::Device fewer_units = SomeGpu(), more_memory = SomeGpu(), emulated = SomeGpu();
  fewer_units.set_units(114);
  more_memory.set_memory_bytes(uint64_t{143771} << 20);
  emulated.set_emulated(true);
  for (const v1::Device& other : {fewer_units, more_memory, emulated}) {
    EXPECT_NE(DeviceKey(other), DeviceKey(SomeGpu()));
  }
}

TEST(ThreadPool, RunsOnEachThreadOnceAwakeOrAsleep) {
  ThreadPool pool(3, 500);
  std::vector<int> runs(3);
  for (int round = 1; round <= 50; ++round) {
    if (round % 10 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(3));
    pool.Run([&](int thread) { ++runs[thread]; });
    ASSERT_EQ(runs, std::vector<int>(3, round));
  }
}

TEST(ThreadPool, SharesOutEachTurnExactlyOnce) {
  ThreadPool pool(4, 0);
  std::vector<int> runs(4);
  for (int round = 1; round <= 2000; ++round) {
    int* counts = runs.data();
    pool.Share([](const void* state, int turn) { ++(*static_cast<int* const*>(state))[turn]; },
               static_cast<const void*>(&counts));
    ASSERT_EQ(runs, std::vector<int>(4, round));
  }
}

}  // namespace
}  // namespace warptune
