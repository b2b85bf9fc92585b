// Compiles only if the tables of gpu_abi.h and rtc_abi.h agree with a vendor's real headers. Run,
// it prints each symbol that warptune binds, after the kind of library that must have it.

#if CHECK_CUDA
#include <cuda.h>
#include <nvrtc.h>
#ifdef cuEventElapsedTime  // CUDA 13 points the name at a twin, and its driver still has both.
#undef cuEventElapsedTime
extern "C" decltype(cuEventElapsedTime_v2) cuEventElapsedTime;
#endif
#undef cuStreamGetCaptureInfo  // Likewise, and the header hides the first version.
extern "C" CUresult cuStreamGetCaptureInfo(CUstream, CUstreamCaptureStatus*, cuuint64_t*);
#define EITHER(cuda, hip) cuda
#else
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#define EITHER(cuda, hip) hip
#if HIP_VERSION_MAJOR >= \
    6  // It points the name at a new layout, and keeps the old under the symbol.
#include <hip/hip_deprecated.h>
#undef hipGetDeviceProperties
extern "C" decltype(hipGetDevicePropertiesR0000) hipGetDeviceProperties;
using Properties = hipDeviceProp_tR0000;
#else
using Properties = hipDeviceProp_t;
#endif
#endif

#include <cstdio>
#include <type_traits>

#include "runtime/gpu/abi.h"
#include "tuner/worker/rtc_abi.h"

using namespace warptune::gpu;

// Integers, enumerations and pointers of one size are passed alike. For a pointer to a number, so
// must be what it points to.
template <class Ours, class Theirs>
constexpr bool PassedAlike() {
  using A = std::remove_pointer_t<Ours>;
  using B = std::remove_pointer_t<Theirs>;
  if constexpr (std::is_arithmetic_v<A> && std::is_arithmetic_v<B>) {
    if (sizeof(A) != sizeof(B) || std::is_floating_point_v<A> != std::is_floating_point_v<B>) {
      return false;
    }
  }
  return sizeof(Ours) == sizeof(Theirs);
}

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool CalledAlike(OurResult (*)(Ours...), TheirResult (*)(Theirs...)) {
  return PassedAlike<OurResult, TheirResult>() && (PassedAlike<Ours, Theirs>() && ...);
}

#define STRING(symbol) #symbol
#define CHECK_FUNCTION(library, symbol, ...)                                           \
  static_assert(CalledAlike(std::add_pointer_t<__VA_ARGS__>(), decltype (&symbol)())); \
  std::puts(library " " STRING(symbol));

int main() {
#define X(member, cuda, hip, ...) CHECK_FUNCTION("driver", EITHER(cuda, hip), __VA_ARGS__)
  WARPTUNE_GPU_FUNCTIONS(X)
#undef X
#define X(member, symbol, ...) CHECK_FUNCTION("driver", symbol, __VA_ARGS__)
  EITHER(WARPTUNE_CUDA_FUNCTIONS, WARPTUNE_HIP_FUNCTIONS)(X)
#undef X
#define X(member, cuda, hip, ...) CHECK_FUNCTION("compiler", EITHER(cuda, hip), __VA_ARGS__)
      WARPTUNE_RTC_FUNCTIONS(X)
#undef X
#define X(name, cuda, cuda_value, hip, hip_value) \
  static_assert(EITHER(cuda, hip) == EITHER(cuda_value, hip_value));
          WARPTUNE_GPU_ATTRIBUTES(X)
#undef X
#define X(name, cuda, hip, value) static_assert(EITHER(cuda, hip) == name);
              WARPTUNE_GPU_CONSTANTS(X)
#undef X

#if CHECK_CUDA
#define X(member, symbol, ...) CHECK_FUNCTION("compiler", symbol, __VA_ARGS__)
                  WARPTUNE_NVRTC_FUNCTIONS(X)
#undef X
#define X(name, enumerator, value) static_assert(enumerator == name);
                      WARPTUNE_CUDA_CONSTANTS(X)
#undef X
                          static_assert(sizeof(CUuuid) == 16 && sizeof(CUtensorMap) == 128);
  static_assert(sizeof(CUlaunchAttribute) == sizeof(LaunchAttribute));
  static_assert(offsetof(CUlaunchAttribute, value.clusterDim) == offsetof(LaunchAttribute, value));
  static_assert(sizeof(CUlaunchConfig) == sizeof(LaunchConfig));
  static_assert(offsetof(CUlaunchConfig, sharedMemBytes) == offsetof(LaunchConfig, shared_bytes));
  static_assert(offsetof(CUlaunchConfig, hStream) == offsetof(LaunchConfig, stream));
  static_assert(offsetof(CUlaunchConfig, attrs) == offsetof(LaunchConfig, attributes));
#else
                  static_assert(sizeof(hipUUID) == 16);
  static_assert(sizeof(Properties) == sizeof(HipProperties));
  static_assert(offsetof(Properties, gcnArchName) == offsetof(HipProperties, arch));
#endif
}
