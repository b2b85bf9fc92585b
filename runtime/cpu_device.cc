#include "runtime/cpu_device.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "runtime/cpu_info.h"
#include "runtime/thread_pool.h"

namespace warptune {
namespace {

// Mirrors BlockRange in templates/include/warptune/cpu_dialect.cuh.
struct BlockRange {
  Dim3 grid, block;
  uint64_t first, last;
  void* const* arguments;
  void* scratch;
};

// What each of the pool's threads owns.
struct ThreadState {
  Allocation scratch;
  UniqueFd schedstat;
};

class CpuModule final : public Module {
 public:
  CpuModule(const std::string& code, std::function<void(size_t)> reserve_scratch)
      : file_(memfd_create("warptune-kernel", MFD_CLOEXEC)),
        reserve_scratch_(std::move(reserve_scratch)) {
    if (!file_) throw SystemError("create", "a file in memory");
    // The loader knows a library by its path, so the descriptor stays open while it is loaded.
    const std::string path = fmt::format("/proc/self/fd/{}", file_.get());
    WriteFile(path, code);
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr) throw KernelError(v1::Failure::LAUNCH_ERROR, dlerror());
  }

  ~CpuModule() override {
    dlclose(handle_);
    // A library that refuses to unload keeps its path, which no later one may then have.
    const std::string path = fmt::format("/proc/self/fd/{}", file_.get());
    if (dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr) file_.Release();
  }

  void* Prepare(const std::string& entry, const Geometry& geometry) override {
    void* function = dlsym(handle_, ("wt_blocks_" + entry).c_str());
    if (function == nullptr) throw KernelError(v1::Failure::LAUNCH_ERROR, "no entry " + entry);
    reserve_scratch_(geometry.shared_bytes);
    return function;
  }

  std::span<std::byte> Variable(const std::string& name) override {
    const auto* ends = static_cast<std::byte**>(dlsym(handle_, ("wt_variable_" + name).c_str()));
    if (ends == nullptr) throw KernelError(v1::Failure::LAUNCH_ERROR, "no variable " + name);
    return {ends[0], ends[1]};
  }

 private:
  UniqueFd file_;
  std::function<void(size_t)> reserve_scratch_;
  void* handle_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice() : info_(DescribeCpu()), threads_(info_.units()), pool_(info_.units()) {
    pool_.Run([&](int thread) {
      threads_[thread].schedstat =
          UniqueFd(open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC));
    });
  }

  const v1::Device& info() const override { return info_; }
  uint64_t FreeBytes() override { return FreeHostBytes(); }
  Allocation Allocate(size_t bytes) override { return MapPages(bytes); }

  void Fill(std::byte* to, uint8_t value, size_t bytes) override { std::memset(to, value, bytes); }

  void Copy(std::byte* to, const std::byte* from, size_t bytes) override {
    std::memcpy(to, from, bytes);
  }

  void Upload(std::byte* to, std::span<const std::byte> from) override {
    Copy(to, from.data(), from.size());
  }

  void Download(std::span<std::byte> to, const std::byte* from) override {
    Copy(to.data(), from, to.size());
  }

  std::unique_ptr<Module> Load(const std::string& code) override {
    return std::make_unique<CpuModule>(code, [this](size_t bytes) {
      if (bytes <= scratch_bytes_) return;
      for (ThreadState& thread : threads_) thread.scratch = MapPages(bytes);
      scratch_bytes_ = bytes;
    });
  }

  TensorMap EncodeTensorMap(std::byte* /*data*/, const TensorMapLayout& /*layout*/) override {
    throw KernelError(v1::Failure::LAUNCH_ERROR, "the cpu backend has no tensor maps");
  }

  void Enqueue(void* function, const Geometry& geometry, void** arguments) override {
    const auto run_blocks = [&](int thread, uint64_t first, uint64_t last) {
      const BlockRange range{geometry.grid, geometry.block, first,
                             last,          arguments,      threads_[thread].scratch.get()};
      reinterpret_cast<void (*)(const BlockRange*)>(function)(&range);
    };
    const uint64_t blocks = uint64_t{geometry.grid[0]} * geometry.grid[1] * geometry.grid[2];
    const uint64_t threads = pool_.size();
    if (blocks <= 1 || threads == 1) {
      run_blocks(0, 0, blocks);
      return;
    }
    // A thread's first chunk is always the same, so it finds its data in its own cache. The rest
    // go to whoever is free, in chunks small enough to even out the end.
    const uint64_t chunk = std::max<uint64_t>(1, blocks / (threads * 16));
    std::atomic<uint64_t> next = chunk * threads;
    pool_.Run([&](int thread) {
      for (uint64_t first = chunk * thread; first < blocks; first = next.fetch_add(chunk)) {
        run_blocks(thread, first, std::min(first + chunk, blocks));
      }
    });
  }

  void Synchronize() override {}

  Sample Time(const std::function<void()>& enqueue, v1::CacheMode cache) override {
    if (cache == v1::COLD) EvictCaches();
    pool_.Run([](int) {});  // Waking the threads is not the kernel's time.
    const double waited_us = RunQueueWaitUs();
    const Stopwatch watch;
    enqueue();
    const double time_us = watch.elapsed_us();
    return {.time_us = time_us, .contended = RunQueueWaitUs() - waited_us > 0.05 * time_us};
  }

 private:
  void EvictCaches() {
    if (!eviction_) {
      eviction_share_ = std::max(2 * LastLevelCacheBytes() / pool_.size(), 2 * info_.l2_bytes());
      eviction_ = MapPages(eviction_share_ * pool_.size());
    }
    // Not memset, which bypasses the cache at this size.
    pool_.Run([&](int thread) {
      volatile std::byte* share = eviction_.get() + thread * eviction_share_;
      for (size_t i = 0; i < eviction_share_; i += 64) share[i] = std::byte{1};
    });
  }

  // How long, in all, the threads have been runnable while something else had their core.
  double RunQueueWaitUs() const {
    double wait_ns = 0;
    for (const ThreadState& thread : threads_) {
      char text[96] = {};
      if (pread(thread.schedstat.get(), text, sizeof text - 1, 0) <= 0) continue;
      if (const char* second = std::strchr(text, ' ')) wait_ns += std::strtod(second, nullptr);
    }
    return wait_ns / 1e3;
  }

  v1::Device info_;
  std::vector<ThreadState> threads_;
  size_t scratch_bytes_ = 0;
  Allocation eviction_;
  size_t eviction_share_ = 0;
  ThreadPool pool_;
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

std::unique_ptr<Device> OpenCpu() { return std::make_unique<CpuDevice>(); }

}  // namespace warptune
