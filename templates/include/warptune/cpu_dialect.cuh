// CUDA C++ for the host compiler. A block's threads run one after another, so whatever needs them
// to run together (barriers, __shared__, warp operations) does not compile.
#pragma once

#define __global__ inline __attribute__((always_inline))
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ _Pragma("GCC error \"the cpu backend has no __shared__ memory\"")
#define __syncthreads() _Pragma("GCC error \"the cpu backend has no barriers\"")

struct uint3 {
  unsigned x, y, z;
};
using dim3 = uint3;

static thread_local uint3 threadIdx, blockIdx;
static thread_local dim3 blockDim, gridDim;

// clang-format off
#define WT_VECTOR_TYPES(name, Scalar)                                                        \
  struct alignas(2 * sizeof(Scalar)) name##2 { Scalar x, y; };                               \
  struct alignas(16) name##4 { Scalar x, y, z, w; };                                         \
  inline name##2 make_##name##2(Scalar x, Scalar y) { return {x, y}; }                       \
  inline name##4 make_##name##4(Scalar x, Scalar y, Scalar z, Scalar w) { return {x, y, z, w}; }
WT_VECTOR_TYPES(float, float) WT_VECTOR_TYPES(double, double)
WT_VECTOR_TYPES(int, int) WT_VECTOR_TYPES(uint, unsigned)
#undef WT_VECTOR_TYPES

// Declared by hand, because <cmath> takes longer to parse than most kernels take to compile.
#define WT_MATH1(name) float name##f(float) noexcept; double name(double) noexcept;
#define WT_MATH2(name) float name##f(float, float) noexcept; double name(double, double) noexcept;
extern "C" {
WT_MATH1(ceil) WT_MATH1(cos) WT_MATH1(erf) WT_MATH1(erfc) WT_MATH1(exp) WT_MATH1(exp2)
WT_MATH1(expm1) WT_MATH1(fabs) WT_MATH1(floor) WT_MATH1(log) WT_MATH1(log1p) WT_MATH1(log2)
WT_MATH1(rint) WT_MATH1(round) WT_MATH1(sin) WT_MATH1(sqrt) WT_MATH1(tan) WT_MATH1(tanh)
WT_MATH1(trunc) WT_MATH2(atan2) WT_MATH2(copysign) WT_MATH2(fmax) WT_MATH2(fmin) WT_MATH2(fmod)
WT_MATH2(pow)
float fmaf(float, float, float) noexcept;
double fma(double, double, double) noexcept;
}
#undef WT_MATH1
#undef WT_MATH2
// clang-format on

#define __expf expf
#define __logf logf
#define rsqrtf(x) (1.0f / sqrtf(x))
#define __fdividef(a, b) (float(a) / float(b))

template <class A, class B>
constexpr auto min(A a, B b) {
  return b < a ? b : a;
}

template <class A, class B>
constexpr auto max(A a, B b) {
  return a < b ? b : a;
}

template <class Value>
Value __ldg(const Value* address) {
  return *address;
}

template <class Value, class Addend>
Value atomicAdd(Value* address, Addend addend) {
  Value seen, sum;
  __atomic_load(address, &seen, __ATOMIC_RELAXED);
  do {
    sum = seen + Value(addend);
  } while (
      !__atomic_compare_exchange(address, &seen, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return seen;
}

inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

namespace wt::cpu {

static thread_local void* scratch;

// A run of consecutive blocks. Mirrors BlockRange in runtime/cpu/device.cc.
struct BlockRange {
  dim3 grid, block;
  unsigned long long first, last;
  void* const* arguments;
  void* scratch;
};

// Out of line, or the compiler would optimise the whole kernel again at each level of Unpack.
template <auto kEntry, class... Parameters>
__attribute__((noinline)) static void run_threads(const BlockRange& range,
                                                  Parameters... parameters) {
  const dim3 grid = gridDim = range.grid;
  const dim3 block = blockDim = range.block;
  scratch = range.scratch;
  for (auto index = range.first; index < range.last; ++index) {
    blockIdx = {unsigned(index % grid.x), unsigned(index / grid.x % grid.y),
                unsigned(index / grid.x / grid.y)};
    for (unsigned z = 0; z < block.z; ++z) {
      for (unsigned y = 0; y < block.y; ++y) {
        for (unsigned x = 0; x < block.x; ++x) {
          threadIdx = {x, y, z};
          kEntry(parameters...);
        }
      }
    }
  }
}

// Reads the entry's parameters from `range.arguments`, one for each level of recursion.
template <auto kEntry, class Function>
struct Unpack;

template <auto kEntry>
struct Unpack<kEntry, void()> {
  template <class... Read>
  static __forceinline__ void run(const BlockRange& range, Read... read) {
    run_threads<kEntry>(range, read...);
  }
};

template <auto kEntry, class Next, class... Rest>
struct Unpack<kEntry, void(Next, Rest...)> {
  template <class... Read>
  static __forceinline__ void run(const BlockRange& range, Read... read) {
    Next next;
    __builtin_memcpy(&next, range.arguments[sizeof...(Read)], sizeof next);
    Unpack<kEntry, void(Rest...)>::run(range, read..., next);
  }
};

}  // namespace wt::cpu

// Defines the symbol through which the runtime launches `entry`.
#define WT_EXPORT_ENTRY(entry)                                              \
  extern "C" __attribute__((visibility("default"))) void wt_blocks_##entry( \
      const wt::cpu::BlockRange* range) {                                   \
    wt::cpu::Unpack<entry, decltype(entry)>::run(*range);                   \
  }

// Defines the symbol through which the runtime finds a __constant__ variable: its start and end.
#define WT_EXPORT_VARIABLE(variable)                                                          \
  extern "C" __attribute__((visibility("default"))) void* const wt_variable_##variable[2] = { \
      &variable, &variable + 1};
