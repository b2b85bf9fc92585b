#include "server/daemon/on_demand.h"

#include <fcntl.h>
#include <unistd.h>

#include <thread>

#include "base/named_lock.h"
#include "db/upkeep.h"

namespace warptune {
namespace {

constexpr double kUsualExitWhenIdleS = 600;
constexpr uintmax_t kMaxLogBytes = 1 << 20;

}  // namespace

DaemonConfig SettingsOnDemand(DaemonConfig config) {
  config.listen.clear();
  config.shared_socket.clear();
  config.metrics.clear();
  config.http.clear();
  config.exit_when_idle_s = config.exit_when_idle_s.value_or(kUsualExitWhenIdleS);
  config.log.with_pid = true;
  return config;
}

void CopyDatabaseOnce(const Home& read_only, const Home& writable) {
  NamedLock copying(writable.locks(), "copy");
  while (!copying.TryLock()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::error_code unreadable;
  if (fs::exists(writable.database()) || !fs::exists(read_only.database(), unreadable)) return;
  Database original(read_only.database());
  WriteWhole(writable.database(), [&](const fs::path& staged) { Backup(original, staged); });
}

void RemoveAbandonedSockets(const Home& home) {
  for (const std::string& environment : home.Environments()) {
    std::error_code ignored;
    NamedLock serving(home.locks(), ServingLock(environment));
    if (serving.TryLock()) fs::remove(home.socket(environment), ignored);
  }
}

Dependencies::Dependencies(const Home& home)
    : home_(home), program_(fs::read_symlink("/proc/self/exe")), stamps_(Stamp()) {}

void Dependencies::AddCompilers(Host& host) {
  for (const v1::Device& device : host.Devices()) {
    const fs::path compiler = host.Report(device.backend()).compiler();
    if (compiler.is_absolute()) compilers_.push_back(compiler);
  }
  stamps_.merge(DaemonEnvironment::Stamp(compilers_));
}

std::optional<fs::path> Dependencies::FindChanged() const {
  DaemonEnvironment::FileStamps now = Stamp();
  for (const auto& [file, stamp] : stamps_) {
    if (now[file] != stamp) return file;
    now.erase(file);
  }
  return now.empty() ? std::nullopt : std::optional(now.begin()->first);
}

DaemonEnvironment::FileStamps Dependencies::Stamp() const {
  std::vector<fs::path> files = environment_.Files(home_, program_);
  files.insert(files.end(), compilers_.begin(), compilers_.end());
  return DaemonEnvironment::Stamp(files);
}

SharedLog::SharedLog(Home home) : home_(std::move(home)) { Open(); }

void SharedLog::Rotate() {
  const auto is_large = [this] {
    std::error_code missing;
    return fs::file_size(home_.log(), missing) > kMaxLogBytes && !missing;
  };
  if (is_large()) {
    std::error_code ignored;
    NamedLock rotating(home_.locks(), "rotate");
    if (rotating.TryLock() && is_large()) {
      fs::rename(home_.log(), home_.log().native() + ".1", ignored);
    }
  }
  if (!file_ || file_->IsGone()) Open();
}

// If it cannot be opened, as on a full disk, the output stays where it was until the next try.
void SharedLog::Open() {
  file_.reset();
  const UniqueFd log(open(home_.log().c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!log) return;
  file_.emplace(home_.log());
  dup2(log.get(), STDOUT_FILENO);
  dup2(log.get(), STDERR_FILENO);
}

}  // namespace warptune
