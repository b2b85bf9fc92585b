// What a warm call costs on the host, by the number of threads that share a kernel. It uses the
// daemon of $WARPTUNE_HOME, and starts one if need be.

#include <benchmark/benchmark.h>
#include <warptune/client.h>

#include <array>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <thread>

namespace warptune::client {
namespace {

// The tensors of a linear layer, with `count` different numbers of rows. Nothing reads their data.
std::vector<std::array<Tensor, 3>> Layers(int64_t count) {
  const auto matrix = [](int64_t rows, int64_t columns) {
    return Tensor{.dims = {rows, columns}, .strides = {columns, 1}};
  };
  std::vector<std::array<Tensor, 3>> layers;
  for (int64_t m = 64; m < 64 + count; ++m)
    layers.push_back({matrix(m, 768), matrix(m, 768), matrix(768, 768)});
  return layers;
}

// From three tensors to a Call, which is then released.
void CachedLookup(benchmark::State& state, const Kernel& gemm) {
  const auto layers = Layers(state.range(0));
  for (const auto& [c, a, b] : layers) gemm.PrepareBest({c, a, b});
  size_t next = 0;
  for ([[maybe_unused]] const auto iteration : state) {
    const auto& [c, a, b] = layers[next];
    if (++next == layers.size()) next = 0;
    Call call = gemm.Prepare({c, a, b});
    benchmark::DoNotOptimize(call);
  }
}

// The usual alternative, which is given M, N and K and checks nothing else.
void LockedMap(benchmark::State& state) {
  static std::shared_mutex mutex;
  static const std::map<std::array<int64_t, 3>, std::shared_ptr<int>> cache = {
      {{64, 768, 768}, std::make_shared<int>()}};
  for ([[maybe_unused]] const auto iteration : state) {
    const std::shared_lock lock(mutex);
    std::shared_ptr<int> found = cache.at({64, 768, 768});
    benchmark::DoNotOptimize(found);
  }
}

// A lookup, the checks, the rebinding and a CPU kernel of one block, on other addresses each time.
void LookupAndLaunch(benchmark::State& state, const Kernel& scale) {
  alignas(64) std::array<float, 64> memory{};
  size_t offset = 0;
  Tensor x{.dims = {1}}, y{.dims = {1}};
  for ([[maybe_unused]] const auto iteration : state) {
    offset = (offset + 4) % 32;
    x.data = &memory[offset];
    y.data = &memory[offset + 32];
    scale.Prepare({y, x, 0.5}).Launch({y, x, 0.5});
  }
}

}  // namespace
}  // namespace warptune::client

int main(int argc, char** argv) try {
  using namespace warptune::client;
  benchmark::Initialize(&argc, argv);
  const Client client({.environment = {"WARPTUNE_MISSES=off", "WARPTUNE_EXIT_WHEN_IDLE=2s"}});
  const Kernel gemm = client.Open("gemm"), scale = client.Open(WARPTUNE_ROOT "/examples/scale");
  const float element = 0;
  const Tensor one{.data = &element, .dims = {1}};
  client.Tune(scale.Infer({{}, one, 0.5}).problem);

  const auto threads = static_cast<int>(std::max(8U, std::thread::hardware_concurrency()));
  benchmark::RegisterBenchmark("cached_lookup", CachedLookup, gemm)
      ->ArgName("shapes")
      ->Arg(1)
      ->Arg(100)
      ->Arg(1000)
      ->ThreadRange(1, threads);
  benchmark::RegisterBenchmark("locked_map", LockedMap)->ThreadRange(1, threads);
  benchmark::RegisterBenchmark("lookup_and_launch", LookupAndLaunch, scale)
      ->ThreadRange(1, threads);
  benchmark::RunSpecifiedBenchmarks();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
