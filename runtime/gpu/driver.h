#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "base/library.h"
#include "runtime/gpu/abi.h"
#include "warptune/v1/facts.pb.h"

namespace warptune {
namespace gpu {

// Only the vendor's own functions are set, besides the common ones.
struct Functions {
#define X(member, cuda, hip, ...) std::add_pointer_t<__VA_ARGS__> member = nullptr;
  WARPTUNE_GPU_FUNCTIONS(X)
#undef X
#define X(member, symbol, ...) std::add_pointer_t<__VA_ARGS__> member = nullptr;
  WARPTUNE_CUDA_FUNCTIONS(X)
  WARPTUNE_HIP_FUNCTIONS(X)
#undef X
};

enum class Api { kCuda, kHip };

using Owned = std::unique_ptr<void, int (*)(Handle)>;

}  // namespace gpu

// The CUDA driver or the HIP runtime, whose functions differ in little but their names.
class GpuDriver : public gpu::Functions {
 public:
  // Loads and initialises the driver. Throws Unavailable, saying why not. The
  // emulator is looked for under `prefix`.
  explicit GpuDriver(gpu::Api api, const fs::path& prefix = InstallPrefix());

  bool is_cuda() const { return api_ == gpu::Api::kCuda; }

  fs::path path() const { return library_.path(); }

  // Major and minor.
  std::pair<int, int> Version() const;

  int DeviceCount() const;
  v1::Device DescribeDevice(int ordinal) const;

  // Throws a KernelError unless `status` is success.
  void Check(int status) const;

 private:
  const char* backend() const { return is_cuda() ? "cuda" : "hip"; }
  std::string ErrorText(int status) const;

  gpu::Api api_;
  Library library_;
};

// Where ROCm's library `name` may be: under ROCM_PATH and then on the loader's path, in each the
// newest major version first.
std::vector<std::string> RocmLibraryPaths(const std::string& name);

}  // namespace warptune
