#include <gtest/gtest.h>

#include <algorithm>

#include "tuner/worker/test_buffer.h"

namespace warptune {
namespace {

// Memory that a test can reach, on a device that loads and runs nothing.
class OpenMemory final : public Device, private Executor {
 public:
  OpenMemory() { info_.set_backend("cuda"); }

  std::vector<std::span<std::byte>> allocations;

  Executor& executor() const override { return self_; }
  uint64_t FreeBytes() override { return 0; }
  Allocation Allocate(size_t bytes) override {
    return {allocations.emplace_back(new std::byte[bytes], bytes).data(),
            std::default_delete<std::byte[]>()};
  }
  void Upload(std::byte* to, std::span<const std::byte> from) override {
    std::ranges::copy(from, to);
  }
  void Download(std::span<std::byte> to, const std::byte* from) override {
    std::copy_n(from, to.size(), to.data());
  }
  void Synchronize() override {}
  Sample Time(const std::function<void()>&, v1::CacheMode) override { return {}; }

 private:
  const v1::Device& info() const override { return info_; }
  std::unique_ptr<Module> Load(const std::string&) override { return nullptr; }
  void EncodeTensorMap(TensorMap&, std::byte*, const TensorMapLayout&) override {}
  void Fill(std::byte*, uint8_t, size_t, const WorkQueue&) override {}
  void Copy(std::byte* to, const std::byte* from, size_t bytes, const WorkQueue&) override {
    std::copy_n(from, bytes, to);
  }
  void Enqueue(void*, const Geometry&, void**, const WorkQueue&) override {}

  Executor& self_ = *this;
  v1::Device info_;
};

TEST(Mirrors, AreRepairedAfterAStrayWrite) {
  v1::Argument argument;
  argument.set_kind(v1::Argument::IN);
  argument.set_dtype("f32");
  internal::BufferRule rule;
  rule.add_inputs()->set_high(1);
  OpenMemory device;
  const Comparer comparer(device, "");
  TestBuffer buffer(device, argument, Scope(), rule, kFullAlignment, 1);
  const std::span<std::byte> live = device.allocations.back();
  buffer.Mirror(comparer);
  const auto after_reset = [&] {
    buffer.Reset(0);
    return std::vector(live.begin(), live.end());
  };

  const std::vector<std::byte> pristine = after_reset();
  EXPECT_FALSE(buffer.RepairMirrors());
  device.allocations.back()[buffer.data() - live.data()] ^= std::byte{1};
  EXPECT_FALSE(after_reset() == pristine);
  EXPECT_TRUE(buffer.RepairMirrors());
  EXPECT_TRUE(after_reset() == pristine);
}

}  // namespace
}  // namespace warptune
