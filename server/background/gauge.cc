#include "server/background/gauge.h"

#include <algorithm>

#include <memory>
#include <mutex>

#include "base/clock.h"
#include "base/library.h"
#include "base/text.h"
#include "runtime/backend.h"
#include "runtime/cpu/info.h"

namespace warptune {
namespace {

// A host's own chores keep its cores a little busy.
constexpr double kBusyCpuShare = 0.15;
constexpr auto kCpuWindow = std::chrono::milliseconds(250);

class Nvml {
 public:
  std::optional<Load> Read(const v1::Device& device) {
    std::call_once(opening_, [this] { Open(); });
    void* handle = nullptr;
    Utilization utilization{};
    Memory memory{};
    // A MIG instance has no such figures.
    if (!ready_ || find_(device.uuid().c_str(), &handle) != 0 ||
        utilization_(handle, &utilization) != 0 || memory_(handle, &memory) != 0) {
      return std::nullopt;
    }
    return Load{utilization.kernel_percent > 0, memory.free};
  }

 private:
  struct Utilization {
    unsigned kernel_percent, memory_percent;
  };
  struct Memory {
    uint64_t total, free, used;
  };

  void Open() try {
    const Library library({"libnvidia-ml.so.1"});
    int (*initialise)() = nullptr;
    library.Bind("nvmlInit_v2", initialise);
    library.Bind("nvmlDeviceGetHandleByUUID", find_);
    library.Bind("nvmlDeviceGetUtilizationRates", utilization_);
    library.Bind("nvmlDeviceGetMemoryInfo", memory_);
    ready_ = initialise() == 0;
  } catch (const Error&) {
    ready_ = false;
  }

  std::once_flag opening_;
  bool ready_ = false;
  int (*find_)(const char*, void**) = nullptr;
  int (*utilization_)(void*, Utilization*) = nullptr;
  int (*memory_)(void*, Memory*) = nullptr;
};

std::optional<Load> ReadAmdLoad(const fs::path& root, const v1::Device& device) {
  const std::string uuid = Join(Split(device.uuid(), "-"), "");
  std::error_code missing;
  for (const auto& card : fs::directory_iterator(root / "sys/class/drm", missing)) {
    const auto read = [&](const char* name) {
      return std::string(Trim(ReadFile(card.path() / "device" / name).value_or("")));
    };
    // The bytes of a HIP UUID are the characters of the card's unique id.
    std::string spelt = "GPU";
    for (const char digit : read("unique_id")) spelt += fmt::format("{:02x}", int{digit});
    if (spelt != uuid) continue;
    const auto percent = ParseInteger(read("gpu_busy_percent"));
    const auto total = ParseInteger(read("mem_info_vram_total"));
    const auto used = ParseInteger(read("mem_info_vram_used"));
    if (percent && total && used) return Load{*percent > 0, static_cast<uint64_t>(*total - *used)};
  }
  return std::nullopt;
}

struct CpuTicks {
  int64_t working = 0, resting = 0;
};

// Of the cores that this process may use.
CpuTicks ParseCpuTicks(const std::string& stat) {
  const std::vector<int> allowed = AllowedCores();
  CpuTicks ticks;
  for (const std::string& line : Split(stat, "\n")) {
    // cpuN user nice system idle iowait
    const std::vector<std::string> fields = Split(line, " ");
    if (fields.size() < 6 || !line.starts_with("cpu")) continue;
    const std::optional<int64_t> core = ParseInteger(fields[0].substr(3));
    if (!core || !std::ranges::binary_search(allowed, *core)) continue;
    for (size_t i = 1; i < 6; ++i) {
      (i < 4 ? ticks.working : ticks.resting) += ParseInteger(fields[i]).value_or(0);
    }
  }
  return ticks;
}

std::optional<Load> ReadCpuLoad(const fs::path& root, const std::stop_token& stop) {
  const auto read = [&] { return ReadFile(root / "proc/stat").value_or(""); };
  const std::string before = read();
  SleepFor(kCpuWindow, stop);
  const std::optional<bool> busy = CpuIsBusy(before, read());
  return busy ? std::optional(Load{*busy, FreeHostBytes()}) : std::nullopt;
}

}  // namespace

std::optional<bool> CpuIsBusy(const std::string& earlier_stat, const std::string& later_stat) {
  const CpuTicks before = ParseCpuTicks(earlier_stat), after = ParseCpuTicks(later_stat);
  const int64_t working = after.working - before.working;
  const int64_t all = working + after.resting - before.resting;
  return all > 0 ? std::optional(working > kBusyCpuShare * all) : std::nullopt;
}

Gauge SystemGauge(const fs::path& root) {
  return [root, nvml = std::make_shared<Nvml>()](const v1::Device& device,
                                                 const std::stop_token& stop) {
    switch (BackendOf(device).load_gauge) {
      case Backend::LoadGauge::kNvml:
        return nvml->Read(device);
      case Backend::LoadGauge::kAmdgpu:
        return ReadAmdLoad(root, device);
      case Backend::LoadGauge::kProcStat:
        return ReadCpuLoad(root, stop);
    }
    return std::optional<Load>();
  };
}

}  // namespace warptune
