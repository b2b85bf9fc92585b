#include "tuner/manifest/source/system_headers.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "tuner/manifest/source/tokens.h"

namespace warptune {
namespace {

struct StandIn {
  std::string_view headers;
  std::string_view real_one_if;  // it is installed, and this holds
  std::string_view otherwise;    // a header in templates/include; the prelude has all the rest
};

constexpr StandIn kStandIns[] = {
    {"assert.h float.h inttypes.h limits.h math.h stdbool.h stddef.h stdint.h stdio.h stdlib.h "
     "string.h",
     "WT_CPU", "warptune/standard/types.cuh"},
    {"algorithm cassert cfloat cinttypes climits cmath cstddef cstdint cstdio cstdlib cstring "
     "limits type_traits utility",
     "WT_CPU", "warptune/standard/library.cuh"},
    {"builtin_types.h cuda_runtime.h cuda_runtime_api.h device_functions.h "
     "device_launch_parameters.h math_constants.h vector_functions.h vector_types.h",
     "WT_CUDA", "warptune/standard/runtime.cuh"},
    {"cuda.h hip/hip_runtime.h hip/hip_runtime_api.h", "0", "warptune/standard/runtime.cuh"},
    {"cub/cub.cuh", "0", "warptune/standard/cub.cuh"},
};

constexpr std::string_view kHostHeaders =
    "any array atomic bitset cctype cerrno chrono complex condition_variable csignal cstdarg ctime "
    "deque exception filesystem fstream functional future iomanip ios iosfwd iostream istream "
    "iterator list locale map memory mutex numeric optional ostream queue random regex set sstream "
    "stack stdexcept string string_view thread tuple typeinfo unordered_map unordered_set valarray "
    "variant vector "
    "ctype.h errno.h fcntl.h getopt.h malloc.h memory.h mpi.h omp.h pthread.h signal.h stdarg.h "
    "strings.h time.h unistd.h "
    "cublas.h cublasLt.h cublas_v2.h cuda_profiler_api.h cudnn.h cufft.h curand.h cusolverDn.h "
    "cusparse.h helper_cuda.h helper_functions.h helper_timer.h nccl.h nvToolsExt.h nvml.h nvrtc.h "
    "cub/util_allocator.cuh thrust/copy.h thrust/device_ptr.h thrust/device_vector.h "
    "thrust/execution_policy.h thrust/fill.h thrust/host_vector.h thrust/reduce.h thrust/scan.h "
    "thrust/sequence.h thrust/sort.h thrust/transform.h";

constexpr std::string_view kHostHeaderPrefixes[] = {
    "sys/", "cub/device/device_", "nvtx3/", "ATen/", "torch/", "pybind11/", "c10/"};

}  // namespace

std::optional<std::string> StandInFor(std::string_view header) {
  for (const auto& [headers, real_one_if, otherwise] : kStandIns) {
    if (header.find(' ') != std::string_view::npos || !source::IsListed(header, headers)) continue;
    // As a system header, it may use #include_next under -pedantic.
    return fmt::format(
        "#if WT_CPU\n#pragma GCC system_header\n#endif\n"
        "#if ({1}) && __has_include_next(<{0}>)\n#include_next <{0}>\n"
        "#else\n#include <{2}>\n#endif\n",
        header, real_one_if, otherwise);
  }
  return std::nullopt;
}

bool IsToolkitLibrary(std::string_view header) {
  // A file of this name is written, so it must stay in its folder.
  const auto is_plain = [](char c) { return IsWordCharacter(c) || c == '/' || c == '.'; };
  return std::ranges::all_of(header, is_plain) && header.find("..") == std::string_view::npos &&
         source::IsListed(header.substr(0, header.find('/')),
                          "cub cuda thrust cooperative_groups cooperative_groups.h mma.h");
}

bool IsHostHeader(std::string_view header) {
  return source::IsListed(header, kHostHeaders) ||
         std::ranges::any_of(kHostHeaderPrefixes,
                             [&](std::string_view prefix) { return header.starts_with(prefix); });
}

}  // namespace warptune
