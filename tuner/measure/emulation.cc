#include "tuner/measure/emulation.h"

#include <algorithm>
#include <cctype>
#include <map>

namespace warptune {
namespace {

// Each source's name in a build, and the path by which its author knows it.
std::map<fs::path, std::string> SourcePaths(const Template& source) {
  std::map<fs::path, std::string> paths;
  const auto add = [&](const Kernel& kernel) {
    if (kernel.sources == nullptr) return;
    for (const auto& [name, text] : kernel.sources->files) {
      paths[name] = source.folder.Display(name);
    }
    for (const auto& [name, text] : kernel.sources->builtin) paths.emplace(name, name);
  };
  std::ranges::for_each(source.kernels, add);
  add(source.reference);
  return paths;
}

// How well a path in a finding fits a name: by the parts that they end in, and then by those that
// the name has left. The path may have lost folders, or gained the compiler's working directory.
std::pair<int, int> Fit(fs::path shown, fs::path name) {
  int shared = 0;
  for (; name.has_filename() && name.filename() == shown.filename(); ++shared) {
    name = name.parent_path();
    shown = shown.parent_path();
  }
  // One of the toolkit's headers can have the name of a template's.
  const bool installed = shown.is_absolute() && std::count(shown.begin(), shown.end(), "include");
  return {installed ? 0 : shared, -static_cast<int>(std::distance(name.begin(), name.end()))};
}

// Where the path starts that ends at `end`. Paths may hold spaces, but follow only these words.
size_t StartOfPath(const std::string& message, size_t end) {
  size_t start = 0;
  for (const std::string_view before : {" at ", " from ", ", "}) {
    const size_t found = message.rfind(before, end);
    if (found != std::string::npos) start = std::max(start, found + before.size());
  }
  return start;
}

}  // namespace

bool IsBeyondEmulator(std::string_view message) {
  return message.find("the emulator cannot run ") != std::string_view::npos;
}

void NameRealFiles(const Problem& problem, std::string& message) {
  if (!problem.device().emulated()) return;
  const std::map<fs::path, std::string> paths = SourcePaths(problem.source());
  // From the end, so that a replacement moves nothing that is still to be read.
  for (size_t end = message.size(); end > 0 && !paths.empty();) {
    end = message.rfind(':', end - 1);
    if (end == std::string::npos) return;
    if (std::isdigit(static_cast<unsigned char>(message[end + 1])) == 0) continue;
    const size_t start = StartOfPath(message, end);
    const fs::path shown = message.substr(start, end - start);
    const auto fit = [&](const auto& entry) { return Fit(shown, entry.first); };
    const auto best = std::ranges::max_element(paths, {}, fit);
    if (fit(*best).first == 0) continue;
    message.replace(start, end - start, best->second);
    end = start;
  }
}

}  // namespace warptune
