#include "base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/files.h"
#include "base/text.h"

namespace warptune {
namespace {

std::vector<char*> PointersTo(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> EnvironmentWith(const std::vector<std::string>& overrides) {
  std::vector<std::string> merged;
  for (char** entry = environ; *entry != nullptr; ++entry) merged.emplace_back(*entry);
  for (const std::string& pair : overrides) {
    const std::string prefix = pair.substr(0, pair.find('=')) + '=';
    std::erase_if(merged, [&](const std::string& old) { return old.starts_with(prefix); });
    if (pair.starts_with(prefix)) merged.push_back(pair);
  }
  return merged;
}

// glibc can close them all at once only from 2.34 on. A new descriptor takes the lowest free
// number, so the margin covers those that other threads open before the child starts.
int64_t HighestDescriptorToClose() {
  constexpr int kMargin = 64;
  int64_t highest = 0;
  std::error_code error;
  for (const fs::path& entry : fs::directory_iterator("/proc/self/fd", error)) {
    highest = std::max(highest, ParseInteger(entry.filename().native()).value_or(0));
  }
  return error ? sysconf(_SC_OPEN_MAX) : highest + kMargin;  // Even listing them takes one.
}

pid_t Spawn(const std::vector<std::string>& argv, const std::vector<std::string>& environment,
            std::optional<int> channel, int output, int flags = 0) {
  const int64_t highest = HighestDescriptorToClose();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  if (channel) {  // In two steps, since glibc 2.28 leaves FD_CLOEXEC on a copy onto itself.
    posix_spawn_file_actions_adddup2(&actions, *channel, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, Process::kChannelFd);
  }
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (int fd = Process::kChannelFd + channel.has_value(); fd <= highest; ++fd) {
    posix_spawn_file_actions_addclose(&actions, fd);
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | flags);

  const std::vector<std::string> merged = EnvironmentWith(environment);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0].c_str(), &actions, &attributes,
                                 PointersTo(argv).data(), PointersTo(merged).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Unavailable("cannot run {}: {}", argv[0], std::strerror(error));
  return pid;
}

int Reap(pid_t pid) {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  return status;
}

}  // namespace

Process::Process(const std::vector<std::string>& argv, const std::vector<std::string>& environment,
                 int channel, int output)
    : pid_(Spawn(argv, environment, channel, output, POSIX_SPAWN_SETPGROUP)) {}

void Process::Signal(int signal) const {
  if (!status_) kill(-pid_, signal);
}

int Process::Kill() {
  if (!status_) {
    kill(-pid_, SIGKILL);
    kill(pid_, SIGKILL);  // in case it left its group
    status_ = Reap(pid_);
    // If this process is a subreaper, the child's orphans are now its own.
    while (TEMP_FAILURE_RETRY(waitpid(-pid_, nullptr, 0)) > 0) {
    }
  }
  return *status_;
}

UniqueFd StartDetached(const std::vector<std::string>& argv,
                       const std::vector<std::string>& environment, int output) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw SystemError("create", "a pipe");
  UniqueFd reader(ends[0]);
  // A shell forks it and exits, which costs less than a fork of a large process.
  std::vector<std::string> command = {"/bin/sh", "-c", R"(cd / && exec "$@" &)", "sh"};
  command.insert(command.end(), argv.begin(), argv.end());
  Reap(Spawn(command, environment, UniqueFd(ends[1]).get(), output, POSIX_SPAWN_SETSID));
  return reader;
}

CommandResult RunCommand(const std::vector<std::string>& argv) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw SystemError("create", "a pipe");
  const UniqueFd reader(ends[0]);
  const pid_t pid = Spawn(argv, {"LC_ALL=C"}, std::nullopt, UniqueFd(ends[1]).get());
  std::string output = ReadAll(reader.get());
  return {Reap(pid), std::move(output)};
}

std::string DescribeWaitStatus(int status) {
  if (WIFSIGNALED(status)) return strsignal(WTERMSIG(status));
  return fmt::format("exit status {}", WEXITSTATUS(status));
}

}  // namespace warptune
