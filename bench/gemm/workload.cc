#include "bench/gemm/workload.h"

#include <cmath>
#include <numbers>

#include "base/random.h"
#include "bench/gemm/timing.h"

namespace warptune::bench {
namespace {

// A prime, so that no two rows of an operand are alike.
constexpr int64_t kPoolSize = 1'000'003;
constexpr int64_t kStartOfA = 0, kStartOfB = 333'331, kStartOfBias = 777'781;
constexpr int kElementsChecked = 64;

std::vector<double> RandomPool(const DType& dtype) {
  Random random(1);
  std::vector<double> pool(kPoolSize);
  for (double& value : pool) {
    std::byte element[sizeof(double)];
    dtype.Store(2 * random.Unit() - 1, element);
    value = dtype.Load(element);
  }
  return pool;
}

double GeluTanh(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

}  // namespace

Workload::Workload(Device& device, const Case& problem, const DType& dtype)
    : device_(device), problem_(problem), dtype_(dtype), pool_(RandomPool(dtype)) {
  // Side by side, as a heap would place them. Mapped apart, they slow oneDNN's small cases by half.
  const auto room = [&](int64_t elements) { return (elements * dtype.bytes + 255) / 256 * 256; };
  const int64_t m = problem.m, n = problem.n, k = problem.k;
  memory_ = device.Allocate(room(m * k) + room(n * k) + room(n) + room(m * n));
  a_ = memory_.get();
  b_ = a_ + room(m * k);
  bias_ = b_ + room(n * k);
  c_ = bias_ + room(n);
  FillRandom(a_, m * k, kStartOfA);
  FillRandom(b_, n * k, kStartOfB);
  FillRandom(bias_, n, kStartOfBias);
}

void Workload::FillRandom(std::byte* buffer, int64_t elements, int64_t start) const {
  std::vector<std::byte> cycle(std::min(elements, kPoolSize) * dtype_.bytes);
  for (int64_t i = 0; i < std::min(elements, kPoolSize); ++i) {
    dtype_.Store(pool_[(start + i) % kPoolSize], &cycle[i * dtype_.bytes]);
  }
  const size_t bytes = elements * dtype_.bytes;
  for (size_t done = 0; done < bytes; done += cycle.size()) {
    device_.Upload(buffer + done, std::span(cycle).first(std::min(cycle.size(), bytes - done)));
  }
}

double Workload::Expected(int64_t row, int64_t column) const {
  const auto [m, n, k, transposed_b, fused] = problem_;
  double sum = 0;
  for (int64_t depth = 0; depth < k; ++depth) {
    const int64_t in_b = transposed_b ? column * k + depth : depth * n + column;
    sum += pool_[(kStartOfA + row * k + depth) % kPoolSize] * pool_[(kStartOfB + in_b) % kPoolSize];
  }
  return fused ? GeluTanh(sum + pool_[(kStartOfBias + column) % kPoolSize]) : sum;
}

Contender Workload::Admit(const std::string& name, const std::function<void()>& enqueue) const {
  const int64_t elements = problem_.m * problem_.n;
  device_.Fill(c(), 0xff, elements * dtype_.bytes);
  enqueue();

  const double typical = std::sqrt(static_cast<double>(problem_.k)) / 3;
  Random random(2);
  for (int i = 0; i < kElementsChecked; ++i) {
    const int64_t at = i == 0 ? elements - 1 : static_cast<int64_t>(random.Below(elements));
    std::byte element[sizeof(double)];
    device_.Download(std::span(element, dtype_.bytes), c() + at * dtype_.bytes);
    const double got = dtype_.Load(element), want = Expected(at / problem_.n, at % problem_.n);
    if (!(std::abs(got - want) <= dtype_.relative_tolerance * (std::abs(want) + typical))) {
      throw Failed("{} gives {} for element {} of {}, not {}", name, got, at, problem_.Name(),
                   want);
    }
  }
  return {name, [this, enqueue] { return SampleUs(device_, enqueue); }};
}

}  // namespace warptune::bench
