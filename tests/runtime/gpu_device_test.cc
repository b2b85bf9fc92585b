#include "runtime/gpu/device.h"

#include <gtest/gtest.h>

namespace warptune {
namespace {

uint64_t FlushMib(const std::string& arch, uint64_t l2_mib) {
  v1::Device gpu;
  gpu.set_arch(arch);
  gpu.set_l2_bytes(l2_mib << 20);
  return FlushBytes(gpu) >> 20;
}

TEST(FlushBytes, GetsPastTheLastCache) {
  EXPECT_EQ(FlushMib("sm_90a", 50), 4 * 50);
  EXPECT_EQ(FlushMib("gfx90a", 8), 4 * 8);
  EXPECT_EQ(FlushMib("gfx942", 4), 4 * 256);
  EXPECT_EQ(FlushMib("gfx950", 4), 4 * 256);
  EXPECT_EQ(FlushMib("gfx1030", 4), 4 * 128);
  EXPECT_EQ(FlushMib("gfx1100", 6), 4 * 96);
  EXPECT_EQ(FlushMib("gfx1201", 8), 4 * 64);
}

}  // namespace
}  // namespace warptune
