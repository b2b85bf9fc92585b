#include "runtime/cpu/device.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "runtime/cpu/executor.h"
#include "runtime/cpu/info.h"

namespace warptune {
namespace {

class CpuDevice final : public Device {
 public:
  CpuDevice() : pool_(executor_->pool()), schedstats_(pool_.size()) {
    pool_.Run([&](int thread) {
      schedstats_[thread] = UniqueFd(open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC));
    });
  }

  Executor& executor() const override { return *executor_; }
  uint64_t FreeBytes() override { return FreeHostBytes(); }
  Allocation Allocate(size_t bytes) override { return MapPages(bytes); }

  void Upload(std::byte* to, std::span<const std::byte> from) override {
    Copy(to, from.data(), from.size());
  }

  void Download(std::span<std::byte> to, const std::byte* from) override {
    Copy(to.data(), from, to.size());
  }

  void Synchronize() override {}

  Sample Time(const std::function<void()>& enqueue, v1::CacheMode cache) override {
    if (cache == v1::COLD) EvictCaches();
    pool_.Run([](int) {});  // Waking the threads is not the kernel's time.
    const uint64_t taken_over = pool_.turns_taken_over();
    std::vector<double> before_us(pool_.size()), waited_us(pool_.size());
    for (int thread = 0; thread < pool_.size(); ++thread) before_us[thread] = WaitedUs(thread);
    const Stopwatch watch;
    enqueue();
    const double time_us = watch.elapsed_us();
    for (int thread = 0; thread < pool_.size(); ++thread) {
      waited_us[thread] = WaitedUs(thread) - before_us[thread];
    }
    if (pool_.turns_taken_over() != taken_over) {
      // A wait is counted only when it ends, so a thread that missed the whole run has to come.
      pool_.Run([&](int thread) {
        const double in_all_us = WaitedUs(thread) - before_us[thread];
        const double after_run_us = watch.elapsed_us() - time_us;
        waited_us[thread] = std::max(waited_us[thread], in_all_us - after_run_us);
      });
    }
    const double total_us = std::accumulate(waited_us.begin(), waited_us.end(), 0.0);
    return {.time_us = time_us, .contended = total_us > 0.05 * time_us};
  }

 private:
  void EvictCaches() {
    if (!eviction_) {
      eviction_share_ = std::max(2 * LastLevelCacheBytes() / pool_.size(), 2 * info().l2_bytes());
      eviction_ = MapPages(eviction_share_ * pool_.size());
    }
    // Not memset, which bypasses the cache at this size.
    pool_.Run([&](int thread) {
      volatile std::byte* share = eviction_.get() + thread * eviction_share_;
      for (size_t i = 0; i < eviction_share_; i += 64) share[i] = std::byte{1};
    });
  }

  // How long, in all, the thread has been runnable while something else had its core.
  double WaitedUs(int thread) const {
    char text[96] = {};
    if (pread(schedstats_[thread].get(), text, sizeof text - 1, 0) <= 0) return 0;
    const char* second = std::strchr(text, ' ');
    return second == nullptr ? 0 : std::strtod(second, nullptr) / 1e3;
  }

  // Several times what it costs to wake a sleeping thread on a virtual machine.
  static constexpr double kSpinUs = 500;

  std::unique_ptr<CpuExecutor> executor_ = std::make_unique<CpuExecutor>(kSpinUs);
  ThreadPool& pool_;
  std::vector<UniqueFd> schedstats_;  // one for each of its threads
  Allocation eviction_;
  size_t eviction_share_ = 0;
};

}  // namespace

Allocation MapPages(size_t bytes) {
  constexpr size_t kFence = 1 << 20;
  const size_t total = bytes + 2 * kFence;
  void* region = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (region != MAP_FAILED) {
    Allocation pages(static_cast<std::byte*>(region) + kFence,
                     [region, total](std::byte*) { munmap(region, total); });
    if (mprotect(pages.get(), bytes, PROT_READ | PROT_WRITE) == 0) return pages;
  }
  throw KernelError(v1::Failure::OUT_OF_MEMORY, "cannot allocate " + FormatBytes(bytes));
}

void PreferHugePages(std::byte* pages, size_t bytes) { madvise(pages, bytes, MADV_HUGEPAGE); }

std::unique_ptr<Device> OpenCpu() { return std::make_unique<CpuDevice>(); }

}  // namespace warptune
