#include "base/daemon_environment.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"

namespace warptune {
namespace {

// Any other variable of ours is significant, so that a new one is safe by default.
constexpr std::string_view kInsignificantVariables[] = {
    "WARPTUNE_HOME",       "WARPTUNE_PROGRAM",    "WARPTUNE_SNAPSHOT",       "WARPTUNE_ADDRESS",
    "WARPTUNE_TOKEN",      "WARPTUNE_TOKEN_FILE", "WARPTUNE_PLAINTEXT",      "WARPTUNE_CA_FILE",
    "WARPTUNE_CERT_FILE",  "WARPTUNE_KEY_FILE",   "WARPTUNE_EXIT_WHEN_IDLE", "WARPTUNE_LOG_LEVEL",
    "WARPTUNE_LOG_FORMAT", "WARPTUNE_PROGRESS",   "WARPTUNE_TOOLCHAIN"};

// Drivers and compilers read these. Here an empty value is not the same as none.
constexpr std::string_view kVendorVariables[] = {
    "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER",    "CUDA_MPS_PIPE_DIRECTORY",
    "HIP_VISIBLE_DEVICES",  "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
    "COMPILER_PATH",        "GCC_EXEC_PREFIX",      "HSA_OVERRIDE_GFX_VERSION",
    "LIBRARY_PATH"};

// Each lists files or folders that a daemon depends on.
constexpr std::string_view kFileVariables[] = {
    "WARPTUNE_CONFIG",     "WARPTUNE_TEMPLATES",     "WARPTUNE_LEASE_DIR",   "WARPTUNE_EMULATOR",
    "WARPTUNE_NVRTC",      "WARPTUNE_HIPRTC",        "WARPTUNE_CUDA_DRIVER", "CUDA_HOME",
    "WARPTUNE_HIP_DRIVER", "WARPTUNE_NVIDIA_WHEELS", "LD_LIBRARY_PATH",      "ROCM_PATH"};

bool IsListed(const auto& names, std::string_view name) {
  return std::ranges::find(names, name) != std::end(names);
}

// A bare name in WARPTUNE_CXX is looked for on PATH, wherever the daemon runs.
std::string WithAbsolutePaths(const std::string& name, const std::string& value) {
  const bool is_command = name == "WARPTUNE_CXX" && value.find('/') != std::string::npos;
  if (!is_command && name != "PATH" && !IsListed(kFileVariables, name)) return value;
  std::vector<std::string> paths = Split(value, ":");
  bool changed = false;
  for (std::string& path : paths) {
    std::error_code ignored;
    if (path.starts_with('/') || !fs::exists(path, ignored)) continue;
    path = fs::absolute(path, ignored).lexically_normal();
    changed = true;
  }
  return changed ? Join(paths, ":") : value;
}

}  // namespace

DaemonEnvironment::DaemonEnvironment(const std::vector<std::string>& overrides) {
  const auto apply = [this](const std::string& pair) {
    const size_t equals = pair.find('=');
    const std::string name = pair.substr(0, equals);
    all_.erase(name);
    if (equals != std::string::npos) all_[name] = WithAbsolutePaths(name, pair.substr(equals + 1));
  };
  for (char** entry = environ; *entry != nullptr; ++entry) apply(*entry);
  std::ranges::for_each(overrides, apply);
}

DaemonEnvironment::Variables DaemonEnvironment::Significant() const {
  Variables significant;
  for (const auto& [name, value] : all_) {
    const bool ours = name.starts_with("WARPTUNE_") && !IsListed(kInsignificantVariables, name);
    const bool counts_if_set = ours || IsListed(kFileVariables, name);
    if (counts_if_set ? !value.empty() : IsListed(kVendorVariables, name)) {
      significant[name] = value;
    }
  }
  return significant;
}

std::vector<fs::path> DaemonEnvironment::Files(const Home& home, const fs::path& program) const {
  std::vector<fs::path> files = {program};
  if (Get("WARPTUNE_CONFIG").empty()) files.push_back(home.settings());
  for (const std::string_view name : kFileVariables) {
    for (const std::string& path : Split(Get(std::string(name)), ":")) {
      if (path.starts_with('/')) files.emplace_back(path);
    }
  }
  // GCC finds its assembler and linker on PATH too.
  const std::string chosen = Get("WARPTUNE_CXX");
  const std::vector<std::string> folders = Split(Get("PATH", "/bin:/usr/bin"), ":");
  if (chosen.starts_with('/')) files.emplace_back(chosen);
  for (const char* tool : {chosen.empty() ? "g++" : chosen.c_str(), "clang++", "as", "ld"}) {
    const auto folder = std::ranges::find_if(
        folders, [&](const fs::path& candidate) { return IsProgram(candidate / tool); });
    if (folder != folders.end()) files.push_back(fs::path(*folder) / tool);
  }
  return files;
}

DaemonEnvironment::FileStamps DaemonEnvironment::Stamp(const std::vector<fs::path>& files) {
  FileStamps stamps;
  for (const fs::path& file : files) {
    struct stat status{};
    if (stat(file.c_str(), &status) != 0) continue;
    // A folder's time changes with whatever else is put in it.
    stamps[file] = S_ISDIR(status.st_mode)
                       ? "folder"
                       : fmt::format("{} {} {}.{}", status.st_ino, status.st_size,
                                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  }
  return stamps;
}

std::string DaemonEnvironment::Get(const std::string& name, const std::string& if_unset) const {
  const auto found = all_.find(name);
  return found == all_.end() ? if_unset : found->second;
}

bool IsProgram(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

}  // namespace warptune
