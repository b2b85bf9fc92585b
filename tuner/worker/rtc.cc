#include "tuner/worker/rtc.h"

#include "runtime/device.h"

namespace warptune {
namespace {

// The toolkit's headers take it that NVRTC has no INFINITY or LONG_MAX, and define them again. The
// warnings would push real errors out of a message.
void DropRedefinitionWarnings(std::string& log) {
  constexpr std::string_view kMark = " of warptune/standard/macros.cuh)\n";
  for (size_t at = 0; (at = log.find(kMark, at)) != std::string::npos;) {
    const size_t start = log.rfind('\n', at) + 1, end = log.find("\n\n", at);
    if (log.find("warning #47-D", start) > at || end == std::string::npos) {
      at += kMark.size();
    } else {
      log.erase(start, end + 2 - start);
      at = start;
    }
  }
}

}  // namespace

RtcCompiler::RtcCompiler(Vendor vendor, const std::vector<std::string>& candidates)
    : library_(candidates) {
#define X(member, nvrtc, hiprtc, ...) \
  library_.Bind(vendor == Vendor::kNvidia ? #nvrtc : #hiprtc, member##_);
  WARPTUNE_RTC_FUNCTIONS(X)
#undef X
  if (vendor != Vendor::kNvidia) return;
#define X(member, symbol, ...) library_.Bind(#symbol, member##_);
  WARPTUNE_NVRTC_FUNCTIONS(X)
#undef X
}

internal::Binary RtcCompiler::Run(const std::string& source, const std::vector<std::string>& flags,
                                  Output output) const {
  void* program = nullptr;
  if (const int status = create_(&program, source.c_str(), "main.cu", 0, nullptr, nullptr)) {
    throw Unavailable("{} fails with error {}", path(), status);
  }
  const std::unique_ptr<void*, int (*)(void**)> owner(&program, destroy_);
  const auto fetch = [&](auto get_size, auto get) {
    size_t size = 0;
    get_size(program, &size);
    std::string bytes(size, '\0');
    if (size > 0) get(program, bytes.data());
    return bytes;
  };

  std::vector<const char*> pointers;
  pointers.reserve(flags.size());
  for (const std::string& flag : flags) pointers.push_back(flag.c_str());
  const int status = compile_(program, static_cast<int>(pointers.size()), pointers.data());
  std::string log = fetch(log_size_, log_);
  std::erase(log, '\0');
  DropRedefinitionWarnings(log);
  constexpr int kOutOfMemory = 1;  // for both vendors
  if (status == kOutOfMemory) {
    throw KernelError(v1::Failure::OUT_OF_MEMORY, "the compiler ran out of memory");
  }
  if (status != 0) {
    throw KernelError(v1::Failure::COMPILE_ERROR,
                      log.empty() ? fmt::format("error {}", status) : log);
  }
  internal::Binary binary;
  binary.set_code(output == Output::kPtx ? fetch(ptx_size_, ptx_) : fetch(code_size_, code_));
  binary.set_log(log);
  return binary;
}

std::string MainSource(const internal::Compile& request) {
  const fs::path path = fs::path(request.directory()) / "main.cu";
  if (auto source = ReadFile(path)) return *source;
  throw SystemError("read", path.native());
}

std::vector<std::string> CompilerFlags(std::vector<std::string> flags,
                                       const internal::Compile& request) {
  for (const std::string& dir : request.include_dirs()) flags.push_back("-I" + dir);
  flags.insert(flags.end(), request.flags().begin(), request.flags().end());
  return flags;
}

}  // namespace warptune
