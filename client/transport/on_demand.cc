#include "client/transport/on_demand.h"

#include <dlfcn.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <set>
#include <thread>

#include "base/clock.h"
#include "base/digest.h"
#include "base/named_lock.h"
#include "base/process.h"
#include "base/text.h"
#include "runtime/cpu/info.h"

namespace warptune::client {
namespace {

// It probes each GPU first, which can take many seconds on a cold host.
constexpr double kStartLimitS = 60;

// Schedulers and containers hide GPUs by denying their files, and number the rest from 0. So two
// jobs with the same CUDA_VISIBLE_DEVICES can have different GPUs.
std::set<std::string> AccessibleGpuFiles() {
  std::set<std::string> files;
  std::error_code ignored;
  for (const char* folder : {"/dev", "/dev/dri"}) {
    for (const fs::path& file : fs::directory_iterator(folder, ignored)) {
      const std::string name = file.filename();
      const bool is_nvidia = name.starts_with("nvidia") && ParseInteger(name.substr(6));
      if ((is_nvidia || name.starts_with("renderD")) && access(file.c_str(), R_OK | W_OK) == 0) {
        files.insert(name);
      }
    }
  }
  return files;
}

// A child has the cores of the thread that starts it, and the caller's are not ours to change.
UniqueFd StartOnCores(const std::vector<int>& cores, const std::vector<std::string>& argv,
                      const std::vector<std::string>& environment, int output) {
  const auto start = [&] {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (const int core : cores) CPU_SET(core, &set);
    sched_setaffinity(0, sizeof set, &set);
    return StartDetached(argv, environment, output);
  };
  return std::async(std::launch::async, start).get();
}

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

// One try at starting the daemon.
class LocalDaemon::Attempt {
 public:
  Attempt(const LocalDaemon& daemon, const Home& writable, const std::string& name)
      : output_(memfd_create("warptune-start", MFD_CLOEXEC)) {
    if (!output_) throw SystemError("create", "a file in memory");
    if (!daemon.program_.is_absolute() || !IsProgram(daemon.program_)) {
      throw Unavailable(
          "no daemon is running, and there is no program '{}' to start one; put it on PATH or set "
          "WARPTUNE_PROGRAM",
          daemon.program_.native());
    }
    const std::string caller = fmt::format("{} ({})", program_invocation_short_name, getpid());
    std::vector<std::string> argv = {daemon.program_, "serve", "--on-demand=" + name,
                                     "--started-by=" + caller};
    if (writable.state != daemon.home_.state) argv.push_back("--state=" + writable.state.native());

    // What has been set since the environment was taken is removed.
    std::vector<std::string> variables;
    const DaemonEnvironment now;
    for (const auto& [variable, value] : now.all()) variables.push_back(variable);
    for (const auto& [variable, value] : daemon.environment_.all()) {
      variables.push_back(fmt::format("{}={}", variable, value));
    }
    if (const auto home = daemon.environment_.all().find("WARPTUNE_HOME");
        home != daemon.environment_.all().end() && !home->second.empty()) {
      variables.push_back("WARPTUNE_HOME=" + daemon.home_.state.native());
    }
    variables.push_back("TMPDIR=" + writable.scratch().native());
    alive_ = StartOnCores(daemon.cores_, argv, variables, output_.get());
  }

  bool HasEnded() const {
    pollfd event{alive_.get(), POLLIN};
    return ::poll(&event, 1, 0) > 0;
  }

  // What it wrote before it had opened its log.
  std::string Output() const {
    const fs::path file = fmt::format("/proc/self/fd/{}", output_.get());
    return Printable(Trim(ReadFile(file).value_or("")), 1000);
  }

 private:
  UniqueFd output_, alive_;
};

LocalDaemon::LocalDaemon(Home home, fs::path program, const std::vector<std::string>& overrides)
    : home_(std::move(home)),
      program_(std::move(program)),
      environment_(overrides),
      cores_(AllowedCores()),
      usable_cores_(UsableCores()) {}

std::string LocalDaemon::EnvironmentName() const {
  KeyBuilder key;
  std::error_code ignored;
  for (const auto& [name, value] : environment_.Significant()) key.Add(name, value);
  std::vector<fs::path> files = environment_.Files(home_, fs::canonical(program_, ignored));
  // The same compiler is often on PATH under two folders, such as /bin and /usr/bin.
  for (fs::path& file : files) {
    file = fs::weakly_canonical(file.parent_path(), ignored) / file.filename();
  }
  for (const auto& [file, stamp] : DaemonEnvironment::Stamp(files)) key.Add(file.native(), stamp);
  for (const int core : cores_) key.Add("core", std::to_string(core));
  rlimit open_files{};
  getrlimit(RLIMIT_NOFILE, &open_files);
  return key.Add("usable cores", std::to_string(usable_cores_))
      .AddEach("gpu", AccessibleGpuFiles())
      .Add("open files", std::to_string(open_files.rlim_max))
      .Add("user", std::to_string(geteuid()))
      .Add("mounts", fs::read_symlink("/proc/self/ns/mnt", ignored).native())
      .Finish()
      .substr(0, Home::kEnvironmentDigits);
}

fs::path LocalDaemon::Socket() const {
  if (ListenerOn(home_.socket())) return home_.socket();
  return home_.ForDaemonsOnDemand().socket(EnvironmentName());
}

void LocalDaemon::Start(const std::function<void()>& poll) const {
  if (ListenerOn(home_.socket())) return;
  const Home writable = home_.ForDaemonsOnDemand();
  const std::string name = EnvironmentName();
  CreateDirectories(writable.state);
  NamedLock starter(writable.locks(), "start " + name);
  std::optional<Attempt> attempt;
  const Stopwatch waiting;
  while (true) {
    // The lock comes first, as its last holder may have started the daemon just now.
    const bool is_starter = starter.TryLock();
    if (ListenerOn(writable.socket(name))) return;
    if (waiting.elapsed_s() > kStartLimitS) {
      throw Unavailable("the daemon did not start within {} s", kStartLimitS);
    }
    if (is_starter && !attempt) {
      attempt.emplace(*this, writable, name);
    } else if (attempt && attempt->HasEnded()) {
      // Another of this environment is about to listen, or about to exit.
      const std::string output = attempt->Output();
      if (output.find("already serving") == std::string::npos) {
        throw Unavailable("the daemon does not start: {}",
                          output.empty() ? "see " + writable.log().native() : output);
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
      attempt.reset();
    }
    poll();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void LocalDaemon::NoteIfOnScratch() const {
  static constinit std::atomic_flag noted;
  if (ListenerOn(home_.socket())) return;
  const Home writable = home_.ForDaemonsOnDemand();
  if (writable.state == home_.state || noted.test_and_set()) return;
  std::fputs(fmt::format("warptune: note: {}\n", writable.notice).c_str(), stderr);
}

}  // namespace warptune::client
