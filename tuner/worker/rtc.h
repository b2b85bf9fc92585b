#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "base/library.h"
#include "tuner/worker/compiler.h"
#include "tuner/worker/rtc_abi.h"

namespace warptune {

// What NVRTC and hiprtc have in common, which is nearly all.
class RtcCompiler : public Compiler {
 public:
  std::string path() const override { return library_.path(); }

 protected:
  enum class Vendor { kNvidia, kAmd };
  enum class Output { kMachineCode, kPtx };

  RtcCompiler(Vendor vendor, const std::vector<std::string>& candidates);

  internal::Binary Run(const std::string& source, const std::vector<std::string>& flags,
                       Output output) const;

  Library library_;
#define X(member, nvrtc, hiprtc, ...) std::add_pointer_t<__VA_ARGS__> member##_ = nullptr;
  WARPTUNE_RTC_FUNCTIONS(X)
#undef X
#define X(member, symbol, ...) std::add_pointer_t<__VA_ARGS__> member##_ = nullptr;
  WARPTUNE_NVRTC_FUNCTIONS(X)
#undef X
};

// The staged main.cu.
std::string MainSource(const internal::Compile& request);

}  // namespace warptune
