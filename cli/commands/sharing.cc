#include "cli/commands/sharing.h"

#include <sys/stat.h>
#include <unistd.h>

#include "runtime/backend.h"
#include "tuner/build/host.h"

namespace warptune {

std::vector<Parameter> WithSelectionParameters(std::vector<Parameter> parameters) {
  parameters.insert(parameters.end(),
                    {{"--template", "NAME", "Only this template's facts"},
                     {"--device", "KEY",
                      "Only this device's: its key, the start of one (cuda/sm_90a), or cuda:0"},
                     {"--toolchain", "NAME", "Only this toolchain's, as `devices` prints it"}});
  return parameters;
}

v1::Selection ReadSelection(const Invocation& call) {
  // An unset shell variable must not select everything.
  for (const char* flag : {"--template", "--device", "--toolchain"}) {
    if (call.Has(flag) && call.Text(flag).empty()) throw InvalidInput("{} is empty", flag);
  }
  const std::string device = call.Text("--device");
  const bool is_id = device.find(':') != std::string::npos;
  v1::Selection selection;
  selection.set_template_name(call.Text("--template"));
  selection.set_device(is_id ? DeviceKey(Host().Find(device)) : device);
  selection.set_toolchain(call.Text("--toolchain"));
  return selection;
}

bool IsStandardOutput(const fs::path& file) {
  struct stat named{}, output{};
  return stat(file.c_str(), &named) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
         named.st_dev == output.st_dev && named.st_ino == output.st_ino;
}

void CheckDestination(const fs::path& file, const fs::path& database) {
  for (const char* suffix : {"", "-wal", "-shm"}) {
    const fs::path part = database.native() + suffix;
    std::error_code missing;
    if (fs::equivalent(file, part, missing) ||
        fs::weakly_canonical(file, missing) == fs::weakly_canonical(part, missing)) {
      throw InvalidInput("{} is the database itself", file.native());
    }
  }
  if (file.empty() || fs::is_directory(file) ||
      !fs::is_directory(fs::absolute(file).parent_path())) {
    throw InvalidInput("cannot write {}: it is a folder, or its folder is missing", file.native());
  }
}

}  // namespace warptune
