#include "runtime/gpu/executor.h"

#include <gtest/gtest.h>

#include <cstring>

namespace warptune {
namespace {

// The bits that are clear in the map of an f16 matrix, where the driver sets them all.
template <int kMajor>
std::vector<int> ClearedBits(uint64_t rows, uint64_t columns, uint64_t pitch) {
  setenv("WARPTUNE_CUDA_DRIVER", WARPTUNE_EMULATOR, 1);
  GpuDriver driver(gpu::Api::kCuda);
  unsetenv("WARPTUNE_CUDA_DRIVER");
  driver.device_attribute = [](int* value, int attribute, int /*device*/) {
    *value = attribute == gpu::kCapabilityMajor ? kMajor : 0;
    return 0;
  };
  driver.tensor_map_encode = [](void* map, auto...) {
    std::memset(map, 0xff, sizeof(TensorMap));
    return 0;
  };
  TensorMap map;
  MakeGpuExecutor(driver, 0)->EncodeTensorMap(
      map, nullptr, {&GetDType("f16"), {columns, rows}, {2, 2 * pitch}, {8, 8}, 0});
  std::vector<int> cleared;
  for (int bit = 0; bit < 1024; ++bit) {
    if ((std::to_integer<int>(map.opaque[bit / 8]) >> bit % 8 & 1) == 0) cleared.push_back(bit);
  }
  return cleared;
}

TEST(TensorMaps, OfLessThan128KiBAreMendedOnBlackwell) {
  const std::vector<int> none, mended{85};
  EXPECT_EQ(ClearedBits<10>(255, 256, 256), mended);
  EXPECT_EQ(ClearedBits<12>(255, 256, 256), mended);
  EXPECT_EQ(ClearedBits<9>(255, 256, 256), none);
  EXPECT_EQ(ClearedBits<10>(256, 256, 256), none);
  // What counts is the distance from the first byte to the last.
  EXPECT_EQ(ClearedBits<10>(256, 255, 256), mended);
  EXPECT_EQ(ClearedBits<10>(256, 8, 264), none);
}

}  // namespace
}  // namespace warptune
