#include "tuner/search/resources.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/entry.h"

namespace warptune {
namespace {

// The number before `unit`, or 0.
int64_t AmountOf(std::string_view line, std::string_view unit) {
  const size_t end = line.find(unit);
  if (end == std::string_view::npos) return 0;
  const size_t start = line.find_last_not_of("0123456789", end - 1) + 1;
  return ParseInteger(line.substr(start, end - start)).value_or(0);
}

int64_t RoundedUp(int64_t number, int64_t unit) { return (number + unit - 1) / unit * unit; }

}  // namespace

std::optional<Resources> Resources::Reported(std::string_view log, const std::string& entry) {
  const std::string plain = fmt::format("entry function '{}'", entry);
  const std::string mangled = fmt::format("entry function '{}'", EntrySymbols(log).Of(entry));
  const size_t used = log.find(": Used ", std::min(log.find(plain), log.find(mangled)));
  if (used == std::string_view::npos) return std::nullopt;
  const std::string_view line = log.substr(used, log.find('\n', used) - used);
  return Resources{AmountOf(line, " registers"), AmountOf(line, " bytes smem")};
}

std::vector<PerformanceWarning> PerformanceWarning::Reported(std::string_view log) {
  std::vector<PerformanceWarning> warnings;
  // "ptxas info    : (C7510) Potential Performance Loss: …"
  for (const std::string& line : Split(log, "\n")) {
    const size_t at = line.find("(C75");
    if (!line.starts_with("ptxas") || at == std::string::npos) continue;
    const std::string code = line.substr(at + 1, line.find(')', at) - at - 1);
    if (std::ranges::count(warnings, code, &PerformanceWarning::code) > 0) continue;
    warnings.push_back({code, line.substr(at)});
  }
  return warnings;
}

std::optional<std::string> WhyHopeless(const Resources& resources, const Geometry& geometry,
                                       const v1::Device& device) {
  // A multiprocessor has four partitions of 16,384 registers. Each takes whole warps, and a thread
  // gets its registers in eights.
  constexpr int64_t kRegisters = 65'536, kWarpSize = 32, kPartitions = 4;
  const int64_t threads = int64_t{geometry.block[0]} * geometry.block[1] * geometry.block[2];
  if (RoundedUp(threads, kWarpSize * kPartitions) * RoundedUp(resources.registers, 8) >
      kRegisters) {
    return fmt::format("{} threads of {} registers do not fit in a multiprocessor's {}", threads,
                       resources.registers, kRegisters);
  }
  if (resources.shared_bytes + geometry.shared_bytes >
      static_cast<int64_t>(device.shared_bytes())) {
    return fmt::format(
        "{} bytes of static and {} of dynamic shared memory are over the limit of {}",
        resources.shared_bytes, geometry.shared_bytes, device.shared_bytes());
  }
  return std::nullopt;
}

}  // namespace warptune
