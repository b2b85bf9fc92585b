#include "runtime/backend.h"

#include <gmock/gmock.h>

namespace warptune {
namespace {

TEST(Backend, AnUnknownOneIsTakenForNoOther) {
  v1::Device device;
  device.set_backend("metal");
  EXPECT_EQ(FindBackend("metal"), nullptr);
  EXPECT_THAT([&] { DeviceKey(device); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("there are cuda, hip, cpu")));
  for (const std::string id : {"metal:0", "cpu:0", "cuda", "cuda:x", ""}) {
    EXPECT_THAT([&] { OpenDevice(id); },
                testing::ThrowsMessage<Error>(testing::HasSubstr("there is no device")));
  }
}

TEST(Backend, TheHostOpensWhatItDiscovers) {
  const Discovery found = GetBackend("cpu").discover();
  ASSERT_EQ(found.devices.size(), 1);
  EXPECT_TRUE(BackendOf(found.devices[0]).is_host);
  EXPECT_EQ(DeviceKey(OpenDevice(found.devices[0].id())->info()), DeviceKey(found.devices[0]));
}

}  // namespace
}  // namespace warptune
