#include "runtime/cpu/info.h"

#include <sched.h>

#include <algorithm>
#include <map>

#include "base/files.h"
#include "base/text.h"

namespace warptune {
namespace {

struct CpuLevel {
  std::string_view arch;
  std::string_view features;  // all that the level needs
  uint32_t vector_bytes;
  uint32_t vector_registers;
};

// Best first.
constexpr CpuLevel kCpuLevels[] = {
    {"x86-64-v4", "avx avx2 avx512bw avx512dq avx512f avx512vl f16c fma sse2", 64, 32},
    {"x86-64-v3", "avx avx2 f16c fma sse2", 32, 16},
    {"x86-64", "sse2", 16, 16},
    {"armv8-a", "asimd", 16, 32},
};

// Instruction sets, as opposed to the flags that come and go with microcode and kernel updates.
constexpr std::string_view kFeaturePrefixes[] = {"sse",   "ssse", "avx", "amx",  "fma", "f16c",
                                                 "asimd", "bmi",  "sve", "bf16", "i8mm"};

// The first value of each "name: value" line.
std::map<std::string, std::string> ReadFields(const fs::path& path) {
  std::map<std::string, std::string> fields;
  for (const std::string& line : Split(ReadFile(path).value_or(""), "\n")) {
    const size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    fields.emplace(Trim(line.substr(0, colon)), Trim(line.substr(colon + 1)));
  }
  return fields;
}

// The number that starts `text`, as in "32K" or "1024 kB".
std::optional<int64_t> LeadingNumber(const std::string& text) {
  return ParseInteger(text.substr(0, text.find_first_not_of("0123456789")));
}

std::optional<int64_t> ReadNumber(const fs::path& path) {
  return LeadingNumber(ReadFile(path).value_or(""));
}

uint64_t CacheBytes(int level) {
  for (int index = 0; index < 5; ++index) {
    const fs::path cache = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}", index);
    if (ReadNumber(cache / "level") == level && ReadFile(cache / "type") != "Instruction\n") {
      return ReadNumber(cache / "size").value_or(0) * 1024;
    }
  }
  return 0;
}

uint64_t HostBytes(const char* field, std::optional<int64_t> container_limit) {
  const int64_t bytes = LeadingNumber(ReadFields("/proc/meminfo")[field]).value_or(0) * 1024;
  return std::min(bytes, container_limit.value_or(bytes));
}

uint32_t CpuThreads() {
  if (const std::string setting = Environment("WARPTUNE_CPU_THREADS"); !setting.empty()) {
    const int64_t threads = ParseInteger(setting).value_or(0);
    if (threads < 1 || threads > CPU_SETSIZE) {
      throw InvalidInput("WARPTUNE_CPU_THREADS is '{}', not from 1 to {}", setting, CPU_SETSIZE);
    }
    return threads;
  }
  return UsableCores();
}

v1::Device TypicalCpu(const CpuLevel& level) {
  v1::Device cpu;
  cpu.set_backend("cpu");
  cpu.set_arch(std::string(level.arch));
  cpu.set_vector_bytes(level.vector_bytes);
  cpu.set_vector_registers(level.vector_registers);
  cpu.set_units(CpuThreads());
  cpu.set_warp_size(1);
  cpu.set_max_threads(1024);
  cpu.set_shared_bytes(uint64_t{1} << 30);
  cpu.set_l1_bytes(32 << 10);
  cpu.set_l2_bytes(1 << 20);
  cpu.set_memory_bytes(HostBytes("MemTotal", ReadNumber("/sys/fs/cgroup/memory.max")));
  return cpu;
}

}  // namespace

v1::Device DescribeCpu() {
  auto fields = ReadFields("/proc/cpuinfo");
  std::vector<std::string> features = Split(fields["flags"] + " " + fields["Features"], " ");
  std::erase_if(features, [](const std::string& feature) {
    return std::ranges::none_of(kFeaturePrefixes,
                                [&](std::string_view start) { return feature.starts_with(start); });
  });
  std::ranges::sort(features);
  const auto* level = std::ranges::find_if(kCpuLevels, [&](const CpuLevel& candidate) {
    return std::ranges::includes(features, Split(candidate.features, " "));
  });
  if (level == std::end(kCpuLevels)) throw Unavailable("this CPU is neither x86-64 nor Armv8");

  v1::Device cpu = TypicalCpu(*level);
  cpu.set_id("cpu");
  cpu.set_uuid("cpu");
  // Hypervisors give one name to several generations, so the numbers are part of it.
  cpu.set_name(fields.contains("CPU part")
                   ? fmt::format("Arm {} part {}", fields["CPU implementer"], fields["CPU part"])
                   : fmt::format("{} (family {}, model {})", fields["model name"],
                                 fields["cpu family"], fields["model"]));
  cpu.mutable_features()->Add(features.begin(), features.end());
  if (const uint64_t bytes = CacheBytes(1)) cpu.set_l1_bytes(bytes);
  if (const uint64_t bytes = CacheBytes(2)) cpu.set_l2_bytes(bytes);
  return cpu;
}

std::optional<v1::Device> DescribeCpuLevel(const std::string& arch) {
  const auto* level = std::ranges::find(kCpuLevels, arch, &CpuLevel::arch);
  if (level == std::end(kCpuLevels)) return std::nullopt;
  v1::Device cpu = TypicalCpu(*level);
  for (const std::string& feature : Split(level->features, " ")) cpu.add_features(feature);
  return cpu;
}

std::vector<int> AllowedCores() {
  std::vector<int> cores;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

int UsableCores() {
  int64_t cores = std::ssize(AllowedCores());
  const auto quota = Split(ReadFile("/sys/fs/cgroup/cpu.max").value_or(""), " ");
  if (quota.size() == 2 && quota[0] != "max") {
    cores = std::min<int64_t>(cores, std::stoll(quota[0]) / std::stoll(quota[1]));
  }
  return std::max<int64_t>(cores, 1);
}

uint64_t FreeHostBytes() {
  std::optional<int64_t> room = ReadNumber("/sys/fs/cgroup/memory.max");
  // The rest of what the container holds is mostly cached files, which give way.
  for (const std::string& line : Split(ReadFile("/sys/fs/cgroup/memory.stat").value_or(""), "\n")) {
    if (!room || !(line.starts_with("anon ") || line.starts_with("shmem "))) continue;
    const int64_t held = LeadingNumber(line.substr(line.find(' ') + 1)).value_or(0);
    room = std::max<int64_t>(*room - held, 0);
  }
  return HostBytes("MemAvailable", room);
}

uint64_t LastLevelCacheBytes() {
  return std::max({CacheBytes(2), CacheBytes(3), uint64_t{8} << 20});
}

}  // namespace warptune
