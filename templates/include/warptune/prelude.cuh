// What every kernel sees before its own first line. It needs no toolkit header.
// The build has already defined WT_CUDA, WT_HIP and WT_CPU, each as 0 or 1.
#pragma once

#include <warptune/standard/macros.cuh>
#include <warptune/standard/types.cuh>

// For a `using namespace std` whose headers have gone with the host code.
namespace std {}

#if WT_CPU
#include <warptune/cpu_dialect.cuh>
#endif

#define WT_INLINE __device__ inline __attribute__((always_inline))

namespace wt {

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

template <class To, class From>
WT_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From), "bit_cast needs types of one size");
  union Both {
    From from;
    To to;
  };
  return Both{from}.to;
}

template <class A, class B>
WT_INLINE constexpr auto ceil_div(A a, B b) {
  return (a + b - 1) / b;
}

// The block's `shared_bytes`, at least 16-byte aligned. On the CPU it is scratch memory of the
// thread that runs the block, and page aligned.
template <class Element>
WT_INLINE Element* dynamic_shared() {
#if WT_CPU
  return static_cast<Element*>(cpu::scratch);
#else
  extern __shared__ __attribute__((aligned(16))) unsigned char wt_dynamic_shared[];
  return reinterpret_cast<Element*>(wt_dynamic_shared);
#endif
}

// The parameter type of a `tensor_map` argument. Take it as `const __grid_constant__`.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

// Stands for a `struct` argument of this size.
template <int kSize>
struct Bytes {
  u8 opaque[kSize];
};

}  // namespace wt

#include <warptune/narrow_float.cuh>
#include <warptune/signature.cuh>
