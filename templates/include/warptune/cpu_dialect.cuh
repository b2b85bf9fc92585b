// CUDA C++ for the host compiler. A block's threads run one after another, so whatever needs them
// to run together (barriers, __shared__, warp operations) does not compile.
#pragma once

#define __global__ inline __attribute__((always_inline))
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__  // The C++ library uses this word inside attributes.
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ _Pragma("GCC error \"the cpu backend has no __shared__ memory\"")
#define __syncthreads() _Pragma("GCC error \"the cpu backend has no barriers\"")

#include <warptune/cpu_cuda_types.cuh>

static thread_local uint3 threadIdx, blockIdx;
static thread_local dim3 blockDim, gridDim;

// The build says so if the kernel names none, which saves time.
#ifndef WT_NO_INTRINSICS
#include <warptune/cpu_cuda_intrinsics.cuh>
#endif
#include <warptune/cpu_cuda_math.cuh>
#include <warptune/cpu_launch.cuh>
