#include "runtime/gpu/device.h"

#include <algorithm>

#include "runtime/gpu/executor.h"

namespace warptune {
namespace {

using gpu::Owned;

// Makes a device current on this thread, and keeps its context alive.
class PrimaryContext {
 public:
  PrimaryContext(const GpuDriver& driver, int ordinal) : driver_(driver) {
    if (!driver.is_cuda()) {
      driver.Check(driver.device_set(ordinal));
      return;
    }
    gpu::Handle context = nullptr;
    driver.Check(driver.device_get(&device_, ordinal));
    driver.Check(driver.context_retain(&context, device_));
    driver.Check(driver.context_set(context));
  }
  PrimaryContext(const PrimaryContext&) = delete;
  ~PrimaryContext() {
    if (driver_.is_cuda()) driver_.context_release(device_);
  }

 private:
  const GpuDriver& driver_;
  int device_ = 0;
};

class GpuDevice final : public Device {
 public:
  GpuDevice(GpuDriver driver, int ordinal)
      : driver_(driver),
        executor_(MakeGpuExecutor(driver_, ordinal)),
        context_(driver_, ordinal),
        stream_(Create(driver_.stream_create, gpu::kStreamNonBlocking), driver_.stream_destroy),
        released_(NewEvent()),
        start_(NewEvent()),
        stop_(NewEvent()) {}

  Executor& executor() const override { return *executor_; }

  uint64_t FreeBytes() override {
    size_t free = 0, total = 0;
    driver_.Check(driver_.memory_info(&free, &total));
    return free;
  }

  Allocation Allocate(size_t bytes) override {
    void* data = nullptr;
    driver_.Check(driver_.allocate(&data, std::max<size_t>(bytes, 1)));
    return {static_cast<std::byte*>(data), driver_.free};
  }

  void Upload(std::byte* to, std::span<const std::byte> from) override {
    if (!from.empty()) driver_.Check(driver_.upload(to, from.data(), from.size(), stream_.get()));
    Synchronize();
  }

  void Download(std::span<std::byte> to, const std::byte* from) override {
    if (!to.empty()) driver_.Check(driver_.download(to.data(), from, to.size(), stream_.get()));
    Synchronize();
  }

  // Whatever its code, an error here came from work that was under way, and poisons the context.
  void Synchronize() override {
    try {
      driver_.Check(driver_.stream_synchronize(stream_.get()));
    } catch (const KernelError& error) {
      if (error.kind() == v1::Failure::TIMEOUT) throw;
      throw KernelError(v1::Failure::CRASH, error.what());
    }
  }

  void* stream() const override { return stream_.get(); }

  void UseHoldKernel(const std::string& code) override {
    hold_module_ = Load(code);
    hold_ = hold_module_->Prepare("wt_hold", {});
    evict_ = hold_module_->Prepare("wt_evict", {});
  }

  // The stream gets: [flush] hold, `released`, probe, `start`, the work, `stop`. The hold lasts
  // until the host has queued the rest, so the device never waits for the host between the last
  // two events. The probe spins for a known number of cycles, which gives the clock rate.
  Sample Time(const std::function<void()>& enqueue, v1::CacheMode cache) override {
    constexpr int64_t kProbeCycles = 100'000;
    constexpr int64_t kMaxHoldCycles = 20'000'000;
    // A probe this slow was not throttled: it sat out another process's time slice.
    constexpr double kPreemptedMhz = 100;

    if (cache == v1::COLD) FlushL2();
    Spin(hold_cycles_);
    Record(released_);
    Spin(kProbeCycles);
    Record(start_);
    enqueue();
    Record(stop_);
    const bool held = driver_.event_query(released_.get()) == gpu::kNotReady;
    Synchronize();

    Sample sample{.time_us = ElapsedUs(start_, stop_)};
    if (hold_ != nullptr) {
      sample.clock_mhz = kProbeCycles / ElapsedUs(released_, start_);
      // If the host was held up, the sample may include that.
      sample.contended = !held || sample.clock_mhz < kPreemptedMhz;
      if (!held) hold_cycles_ = std::min(2 * hold_cycles_, kMaxHoldCycles);
      if (held) hold_cycles_ = std::max(hold_cycles_ - hold_cycles_ / 64, kMinHoldCycles);
    }
    return sample;
  }

 private:
  static constexpr int64_t kMinHoldCycles = 200'000;

  gpu::Handle Create(int (*create)(gpu::Handle*, unsigned), unsigned flags) const {
    gpu::Handle handle = nullptr;
    driver_.Check(create(&handle, flags));
    return handle;
  }

  Owned NewEvent() const { return {Create(driver_.event_create, 0), driver_.event_destroy}; }

  void FlushL2() {
    constexpr uint32_t kThreads = 256, kBlockBytes = kThreads * 16;
    if (hold_ == nullptr || info().emulated()) return;
    const uint32_t blocks = FlushBytes(info()) / kBlockBytes + 1;
    if (!zeros_) {
      zeros_ = Allocate(size_t{blocks} * kBlockBytes);
      Fill(zeros_.get(), 0, size_t{blocks} * kBlockBytes);
    }
    std::byte* zeros = zeros_.get();
    void* arguments[] = {&zeros};
    executor_->Enqueue(evict_, {.grid = {blocks, 1, 1}, .block = {kThreads, 1, 1}}, arguments,
                       {stream()});
  }

  void Spin(int64_t cycles) {
    void* arguments[] = {&cycles};
    if (hold_ != nullptr) executor_->Enqueue(hold_, {}, arguments, {stream()});
  }

  void Record(const Owned& event) {
    driver_.Check(driver_.event_record(event.get(), stream_.get()));
  }

  double ElapsedUs(const Owned& from, const Owned& to) const {
    float time_ms = 0;
    driver_.Check(driver_.event_elapsed(&time_ms, from.get(), to.get()));
    return time_ms * 1e3;
  }

  GpuDriver driver_;
  std::unique_ptr<Executor> executor_;
  PrimaryContext context_;
  Owned stream_, released_, start_, stop_;
  Allocation zeros_;
  std::unique_ptr<Module> hold_module_;
  void *hold_ = nullptr, *evict_ = nullptr;
  int64_t hold_cycles_ = kMinHoldCycles;
};

// AMD's cache behind L2, which HIP does not report. These are the largest of each family.
uint64_t InfinityCacheBytes(std::string_view arch) {
  constexpr std::pair<std::string_view, uint64_t> kFamilyMib[] = {{"gfx94", 256},  {"gfx95", 256},
                                                                  {"gfx103", 128}, {"gfx110", 96},
                                                                  {"gfx115", 32},  {"gfx120", 64}};
  for (const auto& [family, mib] : kFamilyMib) {
    if (arch.starts_with(family)) return mib << 20;
  }
  return 0;
}

}  // namespace

// Caches do not evict in strict order of age, so it takes several times their size to clear them.
uint64_t FlushBytes(const v1::Device& gpu) {
  return 4 * std::max<uint64_t>(gpu.l2_bytes(), InfinityCacheBytes(gpu.arch()));
}

std::unique_ptr<Device> OpenGpu(GpuDriver driver, int ordinal) {
  return std::make_unique<GpuDevice>(driver, ordinal);
}

}  // namespace warptune
