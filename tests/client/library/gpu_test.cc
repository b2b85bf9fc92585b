// The suite Cuda runs on the emulator, and on hardware as a stage of tests/gpu/run.

#include "tests/client/library/cuda.h"

namespace warptune::client {
namespace {

constexpr Device kGpu{Backend::kCuda, 0};

class Cuda : public testing::Test {
 protected:
  void SetUp() override {
    CUDA(cuInit, 0);
    CUDA(cuDevicePrimaryCtxRetain, &context_, 0);
    CUDA(cuCtxSetCurrent, context_);
    CUDA(cuStreamCreate, &stream_, 0);  // blocking, so that work on the default stream would show
  }

  // In the strictest mode, which also restricts other threads.
  void Capture(const std::function<void()>& enqueue) {
    void* graph = nullptr;
    CUDA(cuStreamBeginCapture_v2, stream_, 0);
    enqueue();
    CUDA(cuStreamEndCapture, stream_, &graph);
    CUDA(cuGraphInstantiateWithFlags, &graph_, graph, uint64_t{0});
  }

  void Replay() { CUDA(cuGraphLaunch, graph_, stream_); }

  void *context_ = nullptr, *stream_ = nullptr, *graph_ = nullptr;
};

TEST_F(Cuda, LaunchesFromAThreadWithNoContext) {
  const Client client;
  const OnGpu x(Host({24}).values, {3, 8}), y(Host({24}).values, {3, 8});
  std::jthread([&] {
    const Call call = client.Open(TestTemplate("affine")).Prepare({{}, x.tensor});
    call.Launch({y.tensor, x.tensor}, {stream_});
    client.Synchronize(kGpu, stream_);
    void* current = &current;
    CUDA(cuCtxGetCurrent, &current);
    EXPECT_EQ(current, nullptr);
  }).join();
  EXPECT_EQ(y.Get(), Affine(24));
}

TEST_F(Cuda, AMissDuringACaptureIsCapturedLikeAHit) {
  const Kernel sums = Client().Open(TestTemplate("row_sums"));
  const std::vector<float> before(6, -1);
  const OnGpu x(Host({21}).values, {3, 7}), workspace(before, {6});
  OnGpu y(before, {3});
  y.tensor.strides = {2};
  Capture([&] {
    sums.Prepare({y.tensor, x.tensor}).Launch({y.tensor, x.tensor}, {stream_, workspace.memory()});
  });
  EXPECT_EQ(y.Get(), before);
  // It is not vouched for, so the daemon checked it in the middle of the capture.
  EXPECT_EQ(sums.Prepare({y.tensor, x.tensor}).choice().evidence, Evidence::kProblem);
  Replay();
  EXPECT_THAT(y.Get(), testing::ElementsAre(21, -1, 70, -1, 119, -1));
  x.Set(std::vector<float>(21, 1));
  Replay();  // It has to clear the workspace again.
  EXPECT_THAT(y.Get(), testing::ElementsAre(7, -1, 7, -1, 7, -1));
}

TEST_F(Cuda, AGraphNeverKeepsAProvisionalKernel) {
  const Kernel sums = Client().Open(TestTemplate("row_sums"));
  const std::vector<float> before(2, -1);
  const OnGpu ragged(Host({7}).values, {1, 7}), x(Host({32}).values, {1, 32}), y(before, {1}),
      workspace(before, {2});
  sums.Prepare({y.tensor, ragged.tensor});
  const Call call = sums.Prepare({y.tensor, x.tensor});
  ASSERT_TRUE(call.provisional());
  ASSERT_EQ(call.choice().kernel, "atomic");
  Capture([&] { call.Launch({y.tensor, x.tensor}, {stream_, workspace.memory()}); });
  Replay();
  EXPECT_EQ(y.Get()[0], 496);
  EXPECT_EQ(workspace.Get(), before);  // The best kernel has none.
  EXPECT_EQ(sums.Prepare({y.tensor, x.tensor}).choice().kernel, "unrolled");

  call.Launch({y.tensor, x.tensor}, {stream_, workspace.memory()});
  EXPECT_EQ(workspace.Get()[0], 496);
}

TEST_F(Cuda, AGraphOutlivesItsClientAndANewWinner) {
  const OnGpu x(Host({32}).values, {4, 8}), y(Host({32}).values, {4, 8});
  // The thread's own cache ends with it.
  std::jthread([&] {
    CUDA(cuCtxSetCurrent, context_);
    const Kernel kernel = Client().Open(TestTemplate("affine"));
    Capture([&] {
      kernel.Prepare({{}, x.tensor}).Launch({y.tensor, x.tensor}, {stream_});
      Client().Tune(AffineProblem(4, 8, kGpu));
      // Prepare loads the winner, in the middle of this capture.
      EXPECT_TRUE(Eventually(
          [&] { return kernel.Prepare({{}, x.tensor}).choice().match == Match::kExact; }));
      EXPECT_TRUE(IsUndelayed(kernel.Prepare({{}, x.tensor}).choice()));
    });
  }).join();
  Replay();
  EXPECT_EQ(y.Get(), Affine(32));
}

// On Hopper this kernel takes tensor maps, which hold the addresses.
TEST_F(Cuda, GemmIsReboundToOtherTensors) {
  constexpr uint16_t kOne = 0x3f80, kTwo = 0x4000, k128 = 0x4300, k256 = 0x4380;
  const auto filled = [](uint16_t value) { return std::vector<uint16_t>(128 * 128, value); };
  const OnGpu ones(filled(kOne), {128, 128}, DType::kBF16),
      twos(filled(kTwo), {128, 128}, DType::kBF16), first(filled(0), {128, 128}, DType::kBF16),
      second(filled(0), {128, 128}, DType::kBF16);
  const Kernel gemm = Client().Open("gemm", {.options = {{"layout", "nt"}}});
  const Call call = gemm.Prepare({{}, ones.tensor, ones.tensor});
  const OnGpu workspace(std::vector<char>(call.workspace_bytes() + 1), {});
  Capture([&] {
    call.Launch({first.tensor, ones.tensor, ones.tensor}, {stream_, workspace.memory()});
    call.Launch({second.tensor, twos.tensor, ones.tensor}, {stream_, workspace.memory()});
  });
  Replay();
  EXPECT_EQ(first.Get(), filled(k128));
  EXPECT_EQ(second.Get(), filled(k256));
  RecordProperty("kernel", call.choice().kernel);
}

TEST_F(Cuda, LaunchesWithConstantsMayRunOnSeveralStreams) {
  const Kernel kernel = Client().Open(TestTemplate("scaled"));
  const std::vector<float> one{1};
  const OnGpu x(one, {1}), captured(one, {1}), first(one, {1}), second(one, {1});
  const OnGpu<float> two({2}, {1}), three({3}, {1}), four({4}, {1});
  const Call call = kernel.Prepare({{}, x.tensor, two.tensor});
  std::array<void*, 2> others{};
  for (void*& stream : others) CUDA(cuStreamCreate, &stream, 1);
  Capture([&] { call.Launch({captured.tensor, x.tensor, two.tensor}, {stream_}); });
  Replay();
  call.Launch({first.tensor, x.tensor, three.tensor}, {others[0]});
  call.Launch({second.tensor, x.tensor, four.tensor}, {others[1]});
  EXPECT_EQ(captured.Get(), two.Get());
  EXPECT_EQ(first.Get(), three.Get());
  EXPECT_EQ(second.Get(), four.Get());
}

using TwoGpus = Cuda;

// The daemon numbers them the other way round.
TEST_F(TwoGpus, TheTensorsDecideAndTheCallersContextStays) {
  const Client client({.environment = {"WARPTUNE_EMULATE=sm_80,sm_90a"}});
  void* second = nullptr;
  CUDA(cuDevicePrimaryCtxRetain, &second, 1);
  CUDA(cuCtxSetCurrent, second);
  const OnGpu x(Host({8}).values, {2, 4}, DType::kF32, 1),
      y(Host({8}).values, {2, 4}, DType::kF32, 1);
  CUDA(cuCtxSetCurrent, context_);
  client.Open(TestTemplate("affine")).Prepare({{}, x.tensor}).Launch({y.tensor, x.tensor});
  void* current = nullptr;
  CUDA(cuCtxGetCurrent, &current);
  EXPECT_EQ(current, context_);
  CUDA(cuCtxSetCurrent, second);
  EXPECT_EQ(y.Get(), Affine(8));

  client.Tune(AffineProblem(2, 4, {Backend::kCuda, 1}));
  EXPECT_EQ(client.Lookup(AffineProblem(2, 4, {Backend::kCuda, 1})).match, Match::kExact);
  EXPECT_NE(client.Lookup(AffineProblem(2, 4, kGpu)).match, Match::kExact);
  EXPECT_REFUSED(client.Lookup(AffineProblem(2, 4, {Backend::kCuda, 2})), kUnavailable,
                 "no device 'cuda:2'");
}

TEST(RemadeContext, GetsItsOwnCode) {
  const Kernel kernel = Client().Open(TestTemplate("affine"));
  CUDA(cuInit, 0);
  for (int life = 0; life < 2; ++life) {
    void* context = nullptr;
    CUDA(cuDevicePrimaryCtxRetain, &context, 0);
    CUDA(cuCtxSetCurrent, context);
    {
      const OnGpu x(Host({8}).values, {2, 4}), y(Host({8}).values, {2, 4});
      kernel.Prepare({{}, x.tensor}).Launch({y.tensor, x.tensor});
      EXPECT_EQ(y.Get(), Affine(8));
    }
    CUDA(cuDevicePrimaryCtxRelease_v2, 0);
  }
}

}  // namespace
}  // namespace warptune::client
