#include "runtime/gpu_device.h"

#include <algorithm>
#include <cctype>
#include <set>

namespace warptune {
namespace {

using Owned = std::unique_ptr<void, int (*)(gpu::Handle)>;

// The C++ symbols in a binary or in PTX.
std::set<std::string> MangledNames(std::string_view code) {
  const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::set<std::string> names;
  for (size_t at = 0; (at = code.find("_Z", at)) != std::string_view::npos;) {
    const std::string_view rest = code.substr(at);
    at += names.emplace(rest.begin(), std::ranges::find_if_not(rest, in_name)).first->size();
  }
  return names;
}

class GpuModule final : public Module {
 public:
  GpuModule(const GpuDriver& driver, const std::string& code)
      : driver_(driver), module_(nullptr, driver.module_unload), mangled_(MangledNames(code)) {
    gpu::Handle module = nullptr;
    driver_.Check(driver_.module_load(&module, code.c_str()));
    module_.reset(module);
  }

  void* Prepare(const std::string& entry, const Geometry& geometry) override {
    gpu::Handle function = nullptr;
    int status = driver_.module_function(&function, module_.get(), entry.c_str());
    // Without extern "C", the symbol goes on with the parameters' types. The build has proved that
    // there is no overload.
    const std::string prefix = fmt::format("_Z{}{}", entry.size(), entry);
    const auto symbol = mangled_.lower_bound(prefix);
    if (status != 0 && symbol != mangled_.end() && symbol->starts_with(prefix)) {
      status = driver_.module_function(&function, module_.get(), symbol->c_str());
    }
    driver_.Check(status);
    if (driver_.is_cuda()) {
      // CUDA grants more than 48 KiB only on request. Earlier launches keep what they asked for.
      const auto wanted = static_cast<int>(geometry.shared_bytes);
      int granted = 0;
      driver_.Check(driver_.function_attribute(&granted, gpu::kMaxDynamicShared, function));
      if (wanted > granted) {
        driver_.Check(driver_.function_set_attribute(function, gpu::kMaxDynamicShared, wanted));
      }
    }
    return function;
  }

  std::span<std::byte> Variable(const std::string& name) override {
    void* address = nullptr;
    size_t bytes = 0;
    if (driver_.module_variable(&address, &bytes, module_.get(), name.c_str()) != 0) {
      throw KernelError(v1::Failure::LAUNCH_ERROR, "there is no __constant__ variable " + name);
    }
    return {static_cast<std::byte*>(address), bytes};
  }

 private:
  const GpuDriver& driver_;
  Owned module_;
  std::set<std::string> mangled_;
};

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

int MapDataType(const DType& dtype) {
  if (dtype.name == "f16") return gpu::kMapFloat16;
  if (dtype.name == "bf16") return gpu::kMapBfloat16;
  if (dtype.name == "f32") return gpu::kMapFloat32;
  return dtype.bytes == 1 ? gpu::kMapUint8 : dtype.bytes == 4 ? gpu::kMapUint32 : gpu::kMapUint64;
}

int MapSwizzle(uint32_t bytes) {
  if (bytes == 0) return gpu::kMapNoSwizzle;
  return bytes == 32 ? gpu::kMapSwizzle32 : bytes == 64 ? gpu::kMapSwizzle64 : gpu::kMapSwizzle128;
}

class GpuDevice final : public Device {
 public:
  GpuDevice(GpuDriver driver, int ordinal)
      : driver_(std::move(driver)),
        info_(driver_.DescribeDevice(ordinal)),
        context_(driver_, ordinal),
        stream_(Create(driver_.stream_create, gpu::kStreamNonBlocking), driver_.stream_destroy),
        released_(NewEvent()),
        start_(NewEvent()),
        stop_(NewEvent()) {}

  const v1::Device& info() const override { return info_; }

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

  void Fill(std::byte* to, uint8_t value, size_t bytes) override {
    if (bytes > 0) driver_.Check(driver_.fill(to, value, bytes, stream_.get()));
  }

  void Copy(std::byte* to, const std::byte* from, size_t bytes) override {
    if (bytes > 0) driver_.Check(driver_.copy(to, from, bytes, stream_.get()));
  }

  void Upload(std::byte* to, std::span<const std::byte> from) override {
    if (!from.empty()) driver_.Check(driver_.upload(to, from.data(), from.size(), stream_.get()));
    Synchronize();
  }

  void Download(std::span<std::byte> to, const std::byte* from) override {
    if (!to.empty()) driver_.Check(driver_.download(to.data(), from, to.size(), stream_.get()));
    Synchronize();
  }

  std::unique_ptr<Module> Load(const std::string& code) override {
    return std::make_unique<GpuModule>(driver_, code);
  }

  TensorMap EncodeTensorMap(std::byte* data, const TensorMapLayout& layout) override {
    RequireCuda("tensor maps");
    // The driver wants the innermost dimension first, and no stride for it.
    const std::vector<uint64_t> dims(layout.dims.rbegin(), layout.dims.rend());
    const std::vector<uint32_t> box(layout.box.rbegin(), layout.box.rend());
    const std::vector<uint32_t> steps(dims.size(), 1);
    std::vector<uint64_t> strides(layout.strides.rbegin(), layout.strides.rend());
    for (uint64_t& stride : strides) stride *= layout.dtype->bytes;
    TensorMap map{};
    driver_.Check(driver_.tensor_map_encode(
        &map, MapDataType(*layout.dtype), dims.size(), data, dims.data(), strides.data() + 1,
        box.data(), steps.data(), gpu::kMapNoInterleave, MapSwizzle(layout.swizzle_bytes),
        gpu::kMapPromote256, gpu::kMapFillZeros));
    return map;
  }

  void Enqueue(void* function, const Geometry& geometry, void** arguments) override {
    const auto& [grid, block, cluster, shared_bytes] = geometry;
    if (cluster == Dim3{1, 1, 1}) {
      driver_.Check(driver_.launch(function, grid[0], grid[1], grid[2], block[0], block[1],
                                   block[2], shared_bytes, stream_.get(), arguments, nullptr));
      return;
    }
    RequireCuda("clusters");
    gpu::LaunchAttribute attribute{gpu::kClusterDimension, {cluster[0], cluster[1], cluster[2]}};
    const gpu::LaunchConfig config{{grid[0], grid[1], grid[2]},
                                   {block[0], block[1], block[2]},
                                   shared_bytes,
                                   stream_.get(),
                                   &attribute,
                                   1};
    driver_.Check(driver_.launch_ex(&config, function, arguments, nullptr));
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

  void RequireCuda(const std::string& feature) const {
    if (!driver_.is_cuda()) {
      throw KernelError(v1::Failure::LAUNCH_ERROR, "the hip backend has no " + feature);
    }
  }

  void FlushL2() {
    if (!flush_) flush_ = Allocate(info_.l2_bytes());
    Fill(flush_.get(), 0, info_.l2_bytes());
  }

  void Spin(int64_t cycles) {
    void* arguments[] = {&cycles};
    if (hold_ != nullptr) Enqueue(hold_, {}, arguments);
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
  v1::Device info_;
  PrimaryContext context_;
  Owned stream_, released_, start_, stop_;
  Allocation flush_;
  std::unique_ptr<Module> hold_module_;
  void* hold_ = nullptr;
  int64_t hold_cycles_ = kMinHoldCycles;
};

}  // namespace

std::unique_ptr<Device> OpenGpu(GpuDriver driver, int ordinal) {
  return std::make_unique<GpuDevice>(std::move(driver), ordinal);
}

}  // namespace warptune
