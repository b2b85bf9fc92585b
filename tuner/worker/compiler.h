#pragma once

#include <memory>
#include <string>
#include <vector>

#include "warptune/internal/worker.pb.h"

namespace warptune {

// One backend's compiler, inside a worker process.
class Compiler {
 public:
  virtual ~Compiler() = default;

  // What loads this same compiler again.
  virtual std::string path() const = 0;

  // Its name and full version.
  virtual std::string Toolchain() const = 0;

  // Throws a KernelError with the log if the source does not compile.
  virtual internal::Binary Compile(const internal::Compile& request) const = 0;
};

// Each looks for the compiler if `path` is empty, and throws Unavailable if there is none.
// A driver runs the code of no NVRTC of a later major version; 0 is for no driver.
std::unique_ptr<Compiler> LoadNvrtc(const std::string& path, int driver_major);
std::unique_ptr<Compiler> LoadHiprtc(const std::string& path);
std::unique_ptr<Compiler> LoadHostCompiler(const std::string& path);

// `flags`, the request's include folders, and the request's own flags.
std::vector<std::string> CompilerFlags(std::vector<std::string> flags,
                                       const internal::Compile& request);

}  // namespace warptune
