#include "client/transport/on_demand.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"

namespace warptune::client {
namespace {

// It probes each GPU first, which can take many seconds on a cold host.
constexpr double kStartLimitS = 60;
constexpr uintmax_t kMaxLogBytes = 1 << 20;

bool IsProgram(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

// One try at starting it.
class Attempt {
 public:
  Attempt(const Home& home, const fs::path& program, std::vector<std::string> environment)
      : log_(home.state / "daemon.log") {
    std::error_code missing;
    log_start_ = fs::file_size(log_, missing);
    if (!missing && log_start_ > kMaxLogBytes) fs::rename(log_, log_.native() + ".1", missing);
    if (missing || log_start_ > kMaxLogBytes) log_start_ = 0;
    const UniqueFd log(open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    if (!log) throw SystemError("write", log_.native());

    // It serves every rank, whichever GPUs this one was given.
    environment.insert(environment.begin(),
                       {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"});
    if (!Environment("WARPTUNE_HOME").empty()) {
      environment.push_back("WARPTUNE_HOME=" + home.state.native());
    }
    std::string idle = Environment("WARPTUNE_EXIT_WHEN_IDLE");
    for (const std::string& pair : environment) {
      if (pair.starts_with("WARPTUNE_EXIT_WHEN_IDLE=")) idle = pair.substr(pair.find('=') + 1);
    }
    alive_ = StartDetached({program, "serve", "--exit-when-idle", idle.empty() ? "10m" : idle},
                           environment, log.get());
  }

  bool HasEnded() const {
    pollfd event{alive_.get(), POLLIN};
    return ::poll(&event, 1, 0) > 0;
  }

  std::string Output() const {
    const std::string all = ReadFile(log_).value_or("");
    return Printable(Trim(std::string_view(all).substr(std::min(log_start_, all.size()))), 1000);
  }

 private:
  fs::path log_;
  uintmax_t log_start_;
  UniqueFd alive_;
};

// Unlocks at once, even if a fork has copied the descriptor meanwhile.
struct StartLock {
  ~StartLock() {
    if (file) flock(file.get(), LOCK_UN);
  }

  UniqueFd file;
};

}  // namespace

fs::path FindProgram(const std::string& chosen) {
  std::string name = chosen.empty() ? Environment("WARPTUNE_PROGRAM") : chosen;
  if (name.find('/') != std::string::npos) return fs::absolute(name);
  std::vector<std::string> folders = Split(Environment("PATH"), ":");
  if (name.empty()) {
    name = "warptune";
    // For the main program, the loader knows only argv[0].
    Dl_info self{};
    dladdr(reinterpret_cast<const void*>(&FindProgram), &self);
    std::error_code ignored;
    for (const char* file : {"/proc/self/exe", self.dli_fname == nullptr ? "" : self.dli_fname}) {
      const fs::path real = fs::canonical(file, ignored);
      if (!real.empty()) folders.insert(folders.begin(), real.parent_path().parent_path() / "bin");
    }
  }
  for (const fs::path folder : folders) {
    if (IsProgram(folder / name)) return fs::canonical(folder / name);
  }
  return name;
}

void StartDaemon(const Home& home, const fs::path& program,
                 const std::vector<std::string>& environment, const std::function<void()>& poll) {
  CreateDirectories(home.state);
  StartLock lock;
  std::optional<Attempt> attempt;
  const Stopwatch waiting;
  while (!home.DaemonListens()) {
    if (waiting.elapsed_s() > kStartLimitS) {
      throw Unavailable("the daemon did not start within {} s; see {}", kStartLimitS,
                        (home.state / "daemon.log").native());
    }
    if (!lock.file) {
      lock.file = TryLockFile(home.state / "start.lock");
      if (lock.file) continue;  // The last holder may have started it just now.
    } else if (!attempt) {
      if (!program.is_absolute() || !IsProgram(program)) {
        throw Unavailable(
            "no daemon is running, and there is no program '{}' to start one; put "
            "it on PATH or set WARPTUNE_PROGRAM",
            program.native());
      }
      attempt.emplace(home, program, environment);
    } else if (attempt->HasEnded()) {
      // Another that holds the home is about to listen, or about to exit.
      const std::string output = attempt->Output();
      if (output.find("already serving") == std::string::npos) {
        throw Unavailable("the daemon does not start: {}", output);
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
      attempt.reset();
    }
    poll();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace warptune::client
