#pragma once

// All that warptune assumes about the CUDA driver and the HIP runtime, so that it builds without
// either. The tables are macros because the tests expand them against the vendors' real headers.

#include <cstddef>
#include <cstdint>

namespace warptune::gpu {

using Handle = void*;  // a context, stream, event, module or function

struct LaunchAttribute {
  int id;
  alignas(8) unsigned value[16];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  Handle stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

// What hipGetDeviceProperties fills. ROCm 6 and 7 keep this layout under that symbol.
struct alignas(8) HipProperties {
  char before[396];
  char arch[256];
  char after[140];
};

// X(member, CUDA symbol, HIP symbol, signature)
#define WARPTUNE_GPU_FUNCTIONS(X)                                                                  \
  X(init, cuInit, hipInit, int(unsigned))                                                          \
  X(driver_version, cuDriverGetVersion, hipDriverGetVersion, int(int*))                            \
  X(device_count, cuDeviceGetCount, hipGetDeviceCount, int(int*))                                  \
  X(device_get, cuDeviceGet, hipDeviceGet, int(int*, int))                                         \
  X(device_name, cuDeviceGetName, hipDeviceGetName, int(char*, int, int))                          \
  X(device_uuid, cuDeviceGetUuid_v2, hipDeviceGetUuid, int(void*, int))                            \
  X(device_memory, cuDeviceTotalMem_v2, hipDeviceTotalMem, int(size_t*, int))                      \
  X(device_attribute, cuDeviceGetAttribute, hipDeviceGetAttribute, int(int*, int, int))            \
  X(memory_info, cuMemGetInfo_v2, hipMemGetInfo, int(size_t*, size_t*))                            \
  X(allocate, cuMemAlloc_v2, hipMalloc, int(void**, size_t))                                       \
  X(free, cuMemFree_v2, hipFree, int(void*))                                                       \
  X(upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, int(void*, const void*, size_t, Handle))     \
  X(download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, int(void*, const void*, size_t, Handle))   \
  X(copy, cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, int(void*, const void*, size_t, Handle))       \
  X(fill, cuMemsetD8Async, hipMemsetD8Async, int(void*, uint8_t, size_t, Handle))                  \
  X(stream_create, cuStreamCreate, hipStreamCreateWithFlags, int(Handle*, unsigned))               \
  X(stream_destroy, cuStreamDestroy_v2, hipStreamDestroy, int(Handle))                             \
  X(stream_synchronize, cuStreamSynchronize, hipStreamSynchronize, int(Handle))                    \
  X(stream_wait, cuStreamWaitEvent, hipStreamWaitEvent, int(Handle, Handle, unsigned))             \
  X(capture_info, cuStreamGetCaptureInfo, hipStreamGetCaptureInfo, int(Handle, int*, uint64_t*))   \
  X(capture_mode_exchange, cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode,  \
    int(int*))                                                                                     \
  X(event_create, cuEventCreate, hipEventCreateWithFlags, int(Handle*, unsigned))                  \
  X(event_destroy, cuEventDestroy_v2, hipEventDestroy, int(Handle))                                \
  X(event_record, cuEventRecord, hipEventRecord, int(Handle, Handle))                              \
  X(event_query, cuEventQuery, hipEventQuery, int(Handle))                                         \
  X(event_elapsed, cuEventElapsedTime, hipEventElapsedTime, int(float*, Handle, Handle))           \
  X(module_load, cuModuleLoadData, hipModuleLoadData, int(Handle*, const void*))                   \
  X(module_unload, cuModuleUnload, hipModuleUnload, int(Handle))                                   \
  X(module_function, cuModuleGetFunction, hipModuleGetFunction, int(Handle*, Handle, const char*)) \
  X(module_variable, cuModuleGetGlobal_v2, hipModuleGetGlobal,                                     \
    int(void**, size_t*, Handle, const char*))                                                     \
  X(resident_blocks, cuOccupancyMaxActiveBlocksPerMultiprocessor,                                  \
    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, int(int*, Handle, int, size_t))            \
  X(launch, cuLaunchKernel, hipModuleLaunchKernel,                                                 \
    int(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle,      \
        void**, void**))

// X(member, symbol, signature)
#define WARPTUNE_CUDA_FUNCTIONS(X)                                                           \
  X(cuda_error_string, cuGetErrorString, int(int, const char**))                             \
  X(context_retain, cuDevicePrimaryCtxRetain, int(Handle*, int))                             \
  X(context_release, cuDevicePrimaryCtxRelease_v2, int(int))                                 \
  X(context_set, cuCtxSetCurrent, int(Handle))                                               \
  X(context_get, cuCtxGetCurrent, int(Handle*))                                              \
  X(context_device, cuCtxGetDevice, int(int*))                                               \
  X(context_id, cuCtxGetId, int(Handle, uint64_t*))                                          \
  X(function_attribute, cuFuncGetAttribute, int(int*, int, Handle))                          \
  X(function_set_attribute, cuFuncSetAttribute, int(Handle, int, int))                       \
  X(resident_clusters, cuOccupancyMaxActiveClusters, int(int*, Handle, const LaunchConfig*)) \
  X(launch_ex, cuLaunchKernelEx, int(const LaunchConfig*, Handle, void**, void**))           \
  X(tensor_map_encode, cuTensorMapEncodeTiled,                                               \
    int(void*, int, uint32_t, void*, const uint64_t*, const uint64_t*, const uint32_t*,      \
        const uint32_t*, int, int, int, int))

#define WARPTUNE_HIP_FUNCTIONS(X)                          \
  X(hip_error_string, hipGetErrorString, const char*(int)) \
  X(device_set, hipSetDevice, int(int))                    \
  X(device_current, hipGetDevice, int(int*))               \
  X(device_properties, hipGetDeviceProperties, int(HipProperties*, int))

// X(name, CUDA enumerator, its value, HIP enumerator, its value)
#define WARPTUNE_GPU_ATTRIBUTES(X)                                                               \
  X(kUnits, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16, hipDeviceAttributeMultiprocessorCount, \
    63)                                                                                          \
  X(kWarpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10, hipDeviceAttributeWarpSize, 87)                \
  X(kMaxThreads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1,                                   \
    hipDeviceAttributeMaxThreadsPerBlock, 56)                                                    \
  X(kSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97,                     \
    hipDeviceAttributeMaxSharedMemoryPerBlock, 74)                                               \
  X(kL2Bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38, hipDeviceAttributeL2CacheSize, 19)

// X(name, CUDA enumerator, HIP enumerator, the value of both)
#define WARPTUNE_GPU_CONSTANTS(X)                                                           \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, hipErrorOutOfMemory, 2)                         \
  X(kNotReady, CUDA_ERROR_NOT_READY, hipErrorNotReady, 600)                                 \
  X(kIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS, hipErrorIllegalAddress, 700)               \
  X(kOutOfResources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, hipErrorLaunchOutOfResources, 701) \
  X(kLaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT, hipErrorLaunchTimeOut, 702)                  \
  X(kLaunchFailed, CUDA_ERROR_LAUNCH_FAILED, hipErrorLaunchFailure, 719)                    \
  X(kNotCapturing, CU_STREAM_CAPTURE_STATUS_NONE, hipStreamCaptureStatusNone, 0)            \
  X(kEventUntimed, CU_EVENT_DISABLE_TIMING, hipEventDisableTiming, 2)                       \
  X(kCaptureRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED, hipStreamCaptureModeRelaxed, 2)        \
  X(kStreamNonBlocking, CU_STREAM_NON_BLOCKING, hipStreamNonBlocking, 1)

// X(name, enumerator, value)
#define WARPTUNE_CUDA_CONSTANTS(X)                                               \
  X(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)          \
  X(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)          \
  X(kComputeMode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, 20)                          \
  X(kExclusiveProcess, CU_COMPUTEMODE_EXCLUSIVE_PROCESS, 3)                      \
  X(kMpsEnabled, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 133)                           \
  X(kMaxDynamicShared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)       \
  X(kClusterDimension, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                 \
  X(kOverlapsPrevious, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6) \
  X(kMapUint8, CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                                 \
  X(kMapUint16, CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                               \
  X(kMapUint32, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2)                               \
  X(kMapUint64, CU_TENSOR_MAP_DATA_TYPE_UINT64, 4)                               \
  X(kMapFloat16, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 6)                             \
  X(kMapFloat32, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 7)                             \
  X(kMapBfloat16, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 9)                           \
  X(kMapNoInterleave, CU_TENSOR_MAP_INTERLEAVE_NONE, 0)                          \
  X(kMapNoSwizzle, CU_TENSOR_MAP_SWIZZLE_NONE, 0)                                \
  X(kMapSwizzle32, CU_TENSOR_MAP_SWIZZLE_32B, 1)                                 \
  X(kMapSwizzle64, CU_TENSOR_MAP_SWIZZLE_64B, 2)                                 \
  X(kMapSwizzle128, CU_TENSOR_MAP_SWIZZLE_128B, 3)                               \
  X(kMapPromote256, CU_TENSOR_MAP_L2_PROMOTION_L2_256B, 3)                       \
  X(kMapFillZeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0)

struct Attribute {
  int cuda;
  int hip;
};

#define X(name, cuda, cuda_value, hip, hip_value) \
  inline constexpr Attribute name{cuda_value, hip_value};
WARPTUNE_GPU_ATTRIBUTES(X)
#undef X

#define X(name, cuda, hip, value) inline constexpr int name = value;
WARPTUNE_GPU_CONSTANTS(X)
#undef X

#define X(name, cuda, value) inline constexpr int name = value;
WARPTUNE_CUDA_CONSTANTS(X)
#undef X

}  // namespace warptune::gpu
