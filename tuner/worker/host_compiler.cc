#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "runtime/device.h"
#include "tuner/build/blame.h"
#include "tuner/worker/compiler.h"
#include "tuner/worker/keyed_files.h"

namespace warptune {
namespace {

#if defined(__aarch64__)
constexpr const char* kNativeFlag = "-mcpu=native";
#else
constexpr const char* kNativeFlag = "-march=native";
#endif

CommandResult RunCompiler(const std::vector<std::string>& command) {
  CommandResult result = RunCommand(command);
  if (result.status == 0) return result;
  if (WasKilled(result.status)) result.output += "\nthe compiler was killed";
  if (WasKilled(result.status) || TellsOfKill(result.output)) {
    throw KernelError(v1::Failure::OUT_OF_MEMORY, result.output);
  }
  return result;
}

class HostCompiler final : public Compiler {
 public:
  explicit HostCompiler(std::string command) : command_(std::move(command)) {
    const CommandResult result = RunCompiler({command_, "--version"});
    const std::vector<std::string> lines = Split(result.output, "\n");
    if (result.status != 0 || lines.empty()) throw Unavailable("`{} --version` fails", command_);
    // GCC starts with the name that it was called by.
    const std::string& first = lines.front();
    const size_t space = first.find(" (");
    version_ = space < first.find("clang") ? "gcc" + first.substr(space) : first;
  }

  std::string path() const override { return command_; }
  std::string Toolchain() const override { return Printable(version_); }

  internal::Binary Compile(const internal::Compile& request) const override {
    const fs::path folder = request.directory();
    // Unique symbols would keep every variant loaded, and shared with the next.
    std::vector<std::string> command = CompilerFlags(
        {command_, "-std=c++17", "-O3", request.native() ? kNativeFlag : "-march=" + request.arch(),
         "-ffp-contract=fast", "-fno-math-errno", "-fvisibility=hidden", "-fPIC", "-shared",
         "-pipe", "-Wno-psabi"},
        request);
    ListFilesRead(request, command);
    command.insert(command.end(), {"-o", folder / "kernel.so", "-x", "c++", folder / "main.cu"});
    const CommandResult result = RunWithFewLibraries(command);
    if (result.status != 0) {
      throw KernelError(v1::Failure::COMPILE_ERROR,
                        result.output.empty() ? DescribeWaitStatus(result.status) : result.output);
    }
    std::string code = ReadFile(folder / "kernel.so").value_or("");
    if (code.empty()) throw Unavailable("{} wrote no code to {}", command_, folder.native());
    internal::Binary binary;
    binary.set_code(std::move(code));
    binary.set_log(result.output);
    return binary;
  }

 private:
  // Reading the C++ library takes the linker as long as all the rest, and few kernels need it.
  CommandResult RunWithFewLibraries(const std::vector<std::string>& command) const {
    if (!needs_all_libraries_) {
      std::vector<std::string> lean = command;
      // The one symbol that is left open is the loader's own.
      lean.insert(lean.begin() + 1, {"-nodefaultlibs", "-Wl,-z,defs,--no-as-needed", "-lm", "-lc",
                                     "-Wl,--ignore-unresolved-symbol=__tls_get_addr"});
      CommandResult result = RunCompiler(lean);
      // GCC's driver and Clang's say these when the linker fails.
      needs_all_libraries_ = result.output.find("ld returned") != std::string::npos ||
                             result.output.find("linker command failed") != std::string::npos;
      if (!needs_all_libraries_) return result;
    }
    return RunCompiler(command);
  }

  std::string command_;
  std::string version_;
  mutable bool needs_all_libraries_ = false;
};

}  // namespace

std::unique_ptr<Compiler> LoadHostCompiler(const std::string& path) {
  const std::string chosen = path.empty() ? Environment("WARPTUNE_CXX") : path;
  // A build may run in another working directory.
  if (fs::path(chosen).has_parent_path())
    return std::make_unique<HostCompiler>(fs::absolute(chosen));
  if (!chosen.empty()) return std::make_unique<HostCompiler>(chosen);
  for (const char* command : {"g++", "clang++"}) {
    try {
      return std::make_unique<HostCompiler>(command);
    } catch (const Error& error) {
      if (error.code() != Error::Code::kUnavailable) throw;
    }
  }
  throw Unavailable(
      "CPU kernels need g++ or clang++: run `sudo apt install g++`, `sudo dnf install gcc-c++` or, "
      "without root, `conda install -c conda-forge gxx`; or set WARPTUNE_CXX");
}

}  // namespace warptune
