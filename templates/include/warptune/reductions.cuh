// The ways to fold many values into one. Each takes floats, or a CPU's vectors of them. Its
// `result` turns the total of `count` values into the answer.
#pragma once

#if WT_CPU
#include <warptune/cpu_vector.cuh>
#endif

namespace wt {

struct Sum {
  static WT_INLINE float identity() { return 0; }

  template <class Value>
  WT_INLINE Value operator()(Value a, Value b) const {
    return a + b;
  }

  template <class Value>
  static WT_INLINE Value result(Value total, i64 /*count*/) {
    return total;
  }
};

struct Mean : Sum {
  template <class Value>
  static WT_INLINE Value result(Value total, i64 count) {
    return total / float(count);
  }
};

// As in PyTorch, a NaN on either side wins.
template <bool kLargest>
struct Extreme {
  static WT_INLINE float identity() { return bit_cast<float>(kLargest ? 0xff800000 : 0x7f800000u); }

  template <class Value>
  WT_INLINE Value operator()(Value a, Value b) const {
#if WT_CUDA && __CUDA_ARCH__ >= 800
    if (kLargest) asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    if (!kLargest) asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    Value winner = kLargest ? (b > a ? b : a) : (b < a ? b : a);
#if WT_CPU
    // Or GCC would merge the two tests, and a chain of these would wait for a comparison, a mask
    // and a blend, where one instruction finds the winner.
    if constexpr (sizeof winner >= 16) winner = cpu::in_register(winner);
#endif
    return b != b ? b : winner;
#endif
  }

  template <class Value>
  static WT_INLINE Value result(Value total, i64 /*count*/) {
    return total;
  }
};

using Max = Extreme<true>;
using Min = Extreme<false>;

}  // namespace wt
