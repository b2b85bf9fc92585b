// CUDA's intrinsics and atomics on the CPU. They are templates, which cost little until they are
// used, and give way to a kernel's own function of the same name.
#pragma once

namespace wt::cpu {

// Replaces the value with `change` of it, and returns the old one.
template <class Value, class Change>
Value update(Value* address, const Change& change) {
  Value seen, changed;
  __atomic_load(address, &seen, __ATOMIC_RELAXED);
  do {
    changed = change(seen);
  } while (!__atomic_compare_exchange(address, &seen, &changed, true, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED));
  return seen;
}

// A GPU's conversion saturates, and gives 0 for a NaN.
template <class Integer>
Integer saturated(double whole) {
  constexpr bool kSigned = Integer(-1) < 0;
  constexpr Integer kMost = Integer(~0ULL >> (64 - 8 * sizeof(Integer) + kSigned));
  constexpr Integer kLeast = ~kMost;
  if (whole != whole) return 0;
  return whole >= double(kMost) ? kMost : whole <= double(kLeast) ? kLeast : Integer(whole);
}

// Keeps the compiler from fusing the operation that gave `value` with the next.
template <class Real>
Real rounded(Real value) {
  volatile Real stored = value;
  return stored;
}

}  // namespace wt::cpu

// clang-format off
#define WT_ATOMIC(name, ...)                                                            \
  template <class Value, class Operand> Value name(Value* address, Operand operand) {   \
    const Value b = Value(operand);                                                     \
    return wt::cpu::update(address, [b](Value a) { return Value(__VA_ARGS__); });       \
  }
WT_ATOMIC(atomicAdd, a + b)  WT_ATOMIC(atomicSub, a - b)  WT_ATOMIC(atomicExch, (void(a), b))
WT_ATOMIC(atomicAnd, a & b)  WT_ATOMIC(atomicOr, a | b)   WT_ATOMIC(atomicXor, a ^ b)
WT_ATOMIC(atomicMin, b < a ? b : a)       WT_ATOMIC(atomicMax, a < b ? b : a)
WT_ATOMIC(atomicInc, a >= b ? 0 : a + 1)  WT_ATOMIC(atomicDec, a == 0 || a > b ? b : a - 1)
#undef WT_ATOMIC
template <class Value, class Expected, class Operand>
Value atomicCAS(Value* address, Expected expected, Operand operand) {
  return wt::cpu::update(address, [&](Value a) { return a == Value(expected) ? Value(operand) : a; });
}

#define WT_LOAD(name) template <class Value> Value name(const Value* address) { return *address; }
#define WT_STORE(name) \
  template <class Value, class Given> void name(Value* address, Given value) { *address = value; }
WT_LOAD(__ldg) WT_LOAD(__ldca) WT_LOAD(__ldcg) WT_LOAD(__ldcs) WT_LOAD(__ldlu) WT_LOAD(__ldcv)
WT_STORE(__stcg) WT_STORE(__stcs) WT_STORE(__stwb) WT_STORE(__stwt)
#undef WT_STORE
#undef WT_LOAD

#define WT_FUNCTION template <class = void>
WT_FUNCTION void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
WT_FUNCTION void __threadfence_block() { __threadfence(); }
WT_FUNCTION void __threadfence_system() { __threadfence(); }
WT_FUNCTION void __trap() { __builtin_trap(); }

WT_FUNCTION int __popc(unsigned x) { return __builtin_popcount(x); }
WT_FUNCTION int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
WT_FUNCTION int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
WT_FUNCTION int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
WT_FUNCTION int __ffs(int x) { return __builtin_ffs(x); }
WT_FUNCTION int __ffsll(long long x) { return __builtin_ffsll(x); }
WT_FUNCTION unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed = reversed << 1 | (x >> bit & 1);
  return reversed;
}
WT_FUNCTION unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
WT_FUNCTION int __mulhi(int x, int y) { return (long long)x * y >> 32; }
WT_FUNCTION unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }
WT_FUNCTION long long __mul64hi(long long x, long long y) { return __int128_t(x) * y >> 64; }
WT_FUNCTION unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return __uint128_t(x) * y >> 64;
}
WT_FUNCTION int __mul24(int x, int y) {
  return unsigned(int(unsigned(x) << 8) >> 8) * unsigned(int(unsigned(y) << 8) >> 8);
}
WT_FUNCTION unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
WT_FUNCTION unsigned __sad(int x, int y, unsigned z) {
  return z + (x > y ? unsigned(x) - y : unsigned(y) - x);
}
WT_FUNCTION unsigned __usad(unsigned x, unsigned y, unsigned z) { return z + (x > y ? x - y : y - x); }
WT_FUNCTION unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) << shift % 32 >> 32;
}
WT_FUNCTION unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return ((unsigned long long)high << 32 | low) >> shift % 32;
}
WT_FUNCTION unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned chosen = 0;
  for (int i = 0; i < 4; ++i) chosen |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return chosen;
}
#define WT_DOT(Word, Byte)                                                        \
  WT_FUNCTION Word __dp4a(Word x, Word y, Word sum) {                             \
    for (int at = 0; at < 32; at += 8) sum += unsigned((Byte)(x >> at) * (Byte)(y >> at)); \
    return sum;                                                                   \
  }
WT_DOT(int, signed char) WT_DOT(unsigned, unsigned char)
#undef WT_DOT

#define WT_ARITHMETIC(letter, Real, suffix)                                                   \
  WT_FUNCTION Real __##letter##add_rn(Real x, Real y) { return wt::cpu::rounded(x) + wt::cpu::rounded(y); } \
  WT_FUNCTION Real __##letter##sub_rn(Real x, Real y) { return __##letter##add_rn(x, -y); }   \
  WT_FUNCTION Real __##letter##mul_rn(Real x, Real y) { return wt::cpu::rounded(x * y); }     \
  WT_FUNCTION Real __##letter##div_rn(Real x, Real y) { return x / y; }                       \
  WT_FUNCTION Real __##letter##rcp_rn(Real x) { return 1 / x; }                               \
  WT_FUNCTION Real __##letter##sqrt_rn(Real x) { return __builtin_sqrt##suffix(x); }          \
  WT_FUNCTION Real __fma##suffix##_rn(Real x, Real y, Real z) {                               \
    return __builtin_fma##suffix(x, y, z);                                                    \
  }
WT_ARITHMETIC(f, float, f) WT_ARITHMETIC(d, double, )
#undef WT_ARITHMETIC
WT_FUNCTION float __frsqrt_rn(float x) { return 1 / __builtin_sqrt(x); }
WT_FUNCTION float __fdividef(float x, float y) { return x / y; }
WT_FUNCTION float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }

#define WT_SAME_BITS(name, From, To) \
  WT_FUNCTION To name(From x) { To y; __builtin_memcpy(&y, &x, sizeof y); return y; }
WT_SAME_BITS(__float_as_int, float, int)        WT_SAME_BITS(__int_as_float, int, float)
WT_SAME_BITS(__float_as_uint, float, unsigned)  WT_SAME_BITS(__uint_as_float, unsigned, float)
WT_SAME_BITS(__double_as_longlong, double, long long)
WT_SAME_BITS(__longlong_as_double, long long, double)
#undef WT_SAME_BITS

#define WT_ROUND(name, Real, Integer, how) \
  WT_FUNCTION Integer name(Real x) { return wt::cpu::saturated<Integer>(__builtin_##how(x)); }
#define WT_CONVERSIONS(Real, name, Integer)                 \
  WT_ROUND(__##Real##2##name##_rn, Real, Integer, rint)     \
  WT_ROUND(__##Real##2##name##_rz, Real, Integer, trunc)    \
  WT_ROUND(__##Real##2##name##_rd, Real, Integer, floor)    \
  WT_ROUND(__##Real##2##name##_ru, Real, Integer, ceil)     \
  WT_FUNCTION Real __##name##2##Real##_rn(Integer x) { return x; }
WT_CONVERSIONS(float, int, int)   WT_CONVERSIONS(float, uint, unsigned)
WT_CONVERSIONS(double, int, int)  WT_CONVERSIONS(double, uint, unsigned)
WT_CONVERSIONS(float, ll, long long)  WT_CONVERSIONS(double, ll, long long)
#undef WT_CONVERSIONS
#undef WT_ROUND
WT_FUNCTION float __double2float_rn(double x) { return x; }
#undef WT_FUNCTION
// clang-format on
