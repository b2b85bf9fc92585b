#include "base/text.h"
#include "runtime/gpu/driver.h"
#include "tuner/worker/keyed_files.h"
#include "tuner/worker/rtc.h"

namespace warptune {
namespace {

std::vector<std::string> HiprtcPaths() {
  if (const std::string chosen = Environment("WARPTUNE_HIPRTC"); !chosen.empty()) return {chosen};
  // Until ROCm 5.3, hiprtc was part of the runtime.
  std::vector<std::string> paths = RocmLibraryPaths("hiprtc");
  for (const std::string& path : RocmLibraryPaths("amdhip64")) {
    if (path.ends_with(".5")) paths.push_back(path);
  }
  return paths;
}

// The first major version of ROCm that compiles for the GPU.
int FirstRocmFor(std::string_view arch) {
  if (arch.starts_with("gfx95")) return 7;
  return arch.starts_with("gfx94") || arch.starts_with("gfx11") || arch.starts_with("gfx12") ? 6
                                                                                             : 5;
}

class Hiprtc final : public RtcCompiler {
 public:
  explicit Hiprtc(const std::vector<std::string>& candidates)
      : RtcCompiler(Vendor::kAmd, candidates) {}

  // hiprtcVersion is the same in every release, so the file's name has to tell.
  std::string Toolchain() const override {
    const std::string file = library_.path().filename();
    const size_t at = file.find(".so.");
    return "hiprtc " + (at == std::string::npos ? file : file.substr(at + 4));
  }

  internal::Binary Compile(const internal::Compile& request) const override {
    const std::optional<int64_t> major = ParseInteger(Split(Toolchain(), " .").at(1));
    // Asked for a GPU that it has never heard of, it aborts without a word.
    if (const int needed = FirstRocmFor(request.arch()); major && *major < needed) {
      throw Unavailable("{} needs ROCm {}, and this is {}", request.arch(), needed, Toolchain());
    }
    const bool old = major == 5;
    const std::string target = (old ? "--gpu-architecture=" : "--offload-arch=") + request.arch();
    std::vector<std::string> flags = CompilerFlags({target, "-std=c++17", "-O3"}, request);
    ListFilesRead(request, flags);
    return Run(MainSource(request), flags, Output::kMachineCode);
  }
};

}  // namespace

std::unique_ptr<Compiler> LoadHiprtc(const std::string& path) {
  return std::make_unique<Hiprtc>(path.empty() ? HiprtcPaths() : std::vector{path});
}

}  // namespace warptune
