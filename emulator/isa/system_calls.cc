#include "emulator/isa/system_calls.h"

#include <cstdio>
#include <cstring>
#include <string>

#include "emulator/machine/memory_access.h"

namespace warptune::emulator {
namespace {

template <typename T>
T Fetch(Warp& w, int lane, uint64_t address) {
  T value;
  const Place place = Resolve(w, lane, address, {Space::kGeneric, sizeof(T), 1, false});
  RequireWritten(w, lane, place, sizeof(T), "what this prints");
  std::memcpy(&value, place.data, sizeof(T));
  return value;
}

// The string that the pointer at `address` points to.
std::string FetchString(Warp& w, int lane, uint64_t address) {
  std::string text;
  for (auto at = Fetch<uint64_t>(w, lane, address); Fetch<char>(w, lane, at) != '\0'; ++at) {
    text += Fetch<char>(w, lane, at);
  }
  return text;
}

uint32_t RunPrintf(Warp& w, int lane, std::span<const uint64_t> arguments) {
  const std::string format = FetchString(w, lane, arguments[0]);
  auto cursor = Fetch<uint64_t>(w, lane, arguments[1]);
  uint32_t count = 0;
  const auto next = [&](uint64_t bytes) {
    ++count;
    cursor = RoundUp(cursor, bytes) + bytes;
    return cursor - bytes;
  };
  std::string text;
  for (size_t i = 0; i < format.size(); ++i) {
    // Only a conversion that is known to be harmless goes to the host's printf.
    const size_t last = format.find_first_not_of("-+ #0123456789.hl", i + 1);
    if (format[i] != '%' || last == std::string::npos ||
        std::strchr("%diouxXcpsaAeEfFgG", format[last]) == nullptr) {
      text += format[i];
      continue;
    }
    const std::string spec = format.substr(i, last - i + 1);
    const char conversion = format[i = last];
    if (conversion == '%') {
      text += '%';
    } else if (conversion == 's') {
      const std::string narrow = spec.substr(0, spec.find_first_of("hls")) + 's';
      text += Format(narrow.c_str(), FetchString(w, lane, next(8)).c_str());
    } else if (std::strchr("aAeEfFgG", conversion) != nullptr) {
      text += Format(spec.c_str(), Fetch<double>(w, lane, next(8)));
    } else if (conversion == 'p' || spec.find('l') != std::string::npos) {
      text += Format(spec.c_str(), Fetch<uint64_t>(w, lane, next(8)));
    } else {
      text += Format(spec.c_str(), Fetch<uint32_t>(w, lane, next(4)));
    }
  }
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
  return count;
}

uint32_t RunAssertFail(Warp& w, int lane, std::span<const uint64_t> arguments) {
  w.Report(lane, Status::kAssert, "assertion failed: " + FetchString(w, lane, arguments[0]));
}

}  // namespace

const SystemCall* FindSystemCall(std::string_view name) {
  static constexpr SystemCall kPrintf{2, RunPrintf};
  static constexpr SystemCall kAssertFail{5, RunAssertFail};
  return name == "vprintf" ? &kPrintf : name == "__assertfail" ? &kAssertFail : nullptr;
}

}  // namespace warptune::emulator
