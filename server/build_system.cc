#include "server/build_system.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/cpu/info.h"

namespace warptune {
namespace {

uint64_t CacheBoundBytes() {
  const std::string setting = Environment("WARPTUNE_CACHE_MB");
  const int64_t mib = setting.empty() ? 1024 : ParseInteger(setting).value_or(-1);
  if (mib < 0 || mib > INT32_MAX) {
    throw InvalidInput("WARPTUNE_CACHE_MB is '{}', not a number of megabytes", setting);
  }
  return static_cast<uint64_t>(mib) << 20;
}

// At least two, so that one slow compile stalls nothing. More than 16 would only run further ahead
// of a device than a search can plan.
int CompileWorkers() { return std::clamp(UsableCores(), 2, 16); }

}  // namespace

BuildSystem::BuildSystem(const Home& home, WorkerProgram program)
    : host(std::move(program)),
      cache(home.cache / "binaries", CacheBoundBytes()),
      pool(host, cache, CompileWorkers()) {}

}  // namespace warptune
