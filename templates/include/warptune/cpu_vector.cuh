// SIMD for CPU kernels, in the compiler's vector types: one source gives AVX-512, AVX2 and NEON.
// It names builtins directly, because <immintrin.h> takes longer to parse than a kernel to compile.
#pragma once

#if !WT_CPU
#error "cpu_vector.cuh is for the cpu backend"
#endif

#define WT_UNROLL _Pragma("GCC unroll 32")

namespace wt::cpu {

constexpr int kLineBytes = 64;

template <class Element, int kLanes>
struct VectorOf {
  typedef Element type __attribute__((vector_size(sizeof(Element) * kLanes)));
};
template <class Element, int kLanes>
using Vector = typename VectorOf<Element, kLanes>::type;

// Neither needs an aligned address.
template <class Value>
WT_INLINE Value load(const void* from) {
  Value value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}
template <class Value>
WT_INLINE void store(void* to, Value value) {
  __builtin_memcpy(to, &value, sizeof value);
}

// Casts each lane.
template <class To, class From>
WT_INLINE To convert(From from) {
#if defined(__clang__) || __GNUC__ >= 9
  return __builtin_convertvector(from, To);
#else  // RHEL 8 has GCC 8.
  To to{};
  for (unsigned lane = 0; lane < sizeof from / sizeof from[0]; ++lane) to[lane] = from[lane];
  return to;
#endif
}

// Stops the compiler from loading a value afresh for each of its uses, which on x86 it likes to do
// and which makes a loop of multiply-adds wait for the load ports.
template <class Value>
WT_INLINE Value in_register(Value value) {
#ifdef __AVX__
  if constexpr (sizeof(Value) <= __BIGGEST_ALIGNMENT__) asm("" : "+v"(value));
#endif
  return value;
}

// Copies the bits of one float to every lane. The subtraction is only how to spell that.
template <int kLanes>
WT_INLINE Vector<float, kLanes> broadcast(const float* from) {
  return load<float>(from) - Vector<float, kLanes>{};
}

// The bits of kLanes 16-bit elements, each in the low half of its lane.
template <int kLanes>
WT_INLINE Vector<u32, kLanes> load_halves(const void* from) {
  const auto halves = load<Vector<short, kLanes>>(from);
#if defined(__AVX512F__) && !defined(__clang__)
  if constexpr (kLanes == 16) {
    return Vector<u32, kLanes>(__builtin_ia32_pmovzxwd512_mask(halves, Vector<int, kLanes>{}, -1));
  }
#endif
#if defined(__AVX2__) && !defined(__clang__)  // GCC would convert in two halves.
  if constexpr (kLanes == 8) return Vector<u32, kLanes>(__builtin_ia32_pmovzxwd256(halves));
#endif
  return convert<Vector<u32, kLanes>>(Vector<u16, kLanes>(halves));
}

// Loads kLanes elements as floats.
template <int kLanes, class Element>
WT_INLINE Vector<float, kLanes> widen(const Element* from) {
  using Floats = Vector<float, kLanes>;
  if constexpr (signature::kSame<Element, f32>) return load<Floats>(from);
  if constexpr (signature::kSame<Element, bf16>) return Floats(load_halves<kLanes>(from) << 16);
  if constexpr (signature::kSame<Element, f16>) {
    [[maybe_unused]] const auto halves = load<Vector<short, kLanes>>(from);
#ifdef __AVX512F__
    if constexpr (kLanes == 16) return __builtin_ia32_vcvtph2ps512_mask(halves, Floats{}, -1, 4);
#endif
#ifdef __F16C__
    if constexpr (kLanes == 8) return __builtin_ia32_vcvtph2ps256(halves);
    if constexpr (kLanes == 4) {
      return __builtin_ia32_vcvtph2ps(Vector<short, 8>(Vector<i64, 2>{i64(halves), 0}));
    }
#endif
  }
  float floats[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) floats[lane] = from[lane];
  return load<Floats>(floats);
}

// sum + a.low * b.low + a.high * b.high, where each lane of `a` and `b` holds two bf16.
template <class Floats>
WT_INLINE Floats dot_bf16(Floats sum, Floats a, Floats b) {
#if defined(__AVX512BF16__)
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#elif defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
  asm("bfdot %0.4s, %1.8h, %2.8h" : "+w"(sum) : "w"(a), "w"(b));
  return sum;
#else
  using Words = Vector<u32, sizeof(Floats) / 4>;
  sum += Floats(Words(a) << 16) * Floats(Words(b) << 16);
  return sum + Floats(Words(a) & 0xffff0000u) * Floats(Words(b) & 0xffff0000u);
#endif
}

// The kIndex-th run of kLanes lanes. Reading it through the vector's address would be shorter, but
// GCC then keeps that vector on the stack, even throughout the loop that computes it.
template <int kIndex, int kLanes, int... kPicks, class Whole>
WT_INLINE auto part(Whole vector) {
  if constexpr (sizeof...(kPicks) == kLanes) {
    return Vector<decltype(+vector[0]), kLanes>{vector[kIndex * kLanes + kPicks]...};
  } else {
    return part<kIndex, kLanes, kPicks..., sizeof...(kPicks)>(vector);
  }
}

template <int kLanes>
WT_INLINE float sum_lanes(Vector<float, kLanes> vector) {
  if constexpr (kLanes == 2) {
    return vector[0] + vector[1];
  } else {
    return sum_lanes<kLanes / 2>(part<0, kLanes / 2>(vector) + part<1, kLanes / 2>(vector));
  }
}

using Quad = Vector<float, 4>;

template <int... kPicks>
WT_INLINE Quad shuffle(Quad a, Quad b) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, kPicks...);
#else
  return __builtin_shuffle(a, b, Vector<int, 4>{kPicks...});
#endif
}

// Four lanes at a time, since shuffles that cross 16 bytes are the slow ones.
WT_INLINE void transpose(Quad (&rows)[4]) {
  const Quad low01 = shuffle<0, 4, 1, 5>(rows[0], rows[1]);
  const Quad low23 = shuffle<0, 4, 1, 5>(rows[2], rows[3]);
  const Quad high01 = shuffle<2, 6, 3, 7>(rows[0], rows[1]);
  const Quad high23 = shuffle<2, 6, 3, 7>(rows[2], rows[3]);
  rows[0] = shuffle<0, 1, 4, 5>(low01, low23);
  rows[1] = shuffle<2, 3, 6, 7>(low01, low23);
  rows[2] = shuffle<0, 1, 4, 5>(high01, high23);
  rows[3] = shuffle<2, 3, 6, 7>(high01, high23);
}

// Prefetches a rectangle of a matrix into L2, a few lines at a time, so that the wait for memory
// hides behind arithmetic. Hardware prefetchers lose track of rows that are a page apart.
class Prefetcher {
 public:
  // The rectangle is done after `steps` calls of step().
  template <class Element>
  WT_INLINE Prefetcher(const Element* corner, i64 stride, int rows, int columns, int steps)
      : row_(reinterpret_cast<const char*>(corner)),
        stride_bytes_(stride * sizeof(Element)),
        row_bytes_(columns * sizeof(Element)),
        rows_(columns > 0 ? rows : 0),
        lines_per_step_(ceil_div(rows_ * ceil_div(row_bytes_, kLineBytes), steps)) {}

  WT_INLINE void step() {
    for (int line = 0; line < lines_per_step_ && rows_ > 0; ++line) {
      __builtin_prefetch(row_ + offset_, 0, 2);
      offset_ += kLineBytes;
      if (offset_ >= row_bytes_) offset_ = 0, row_ += stride_bytes_, --rows_;
    }
  }

 private:
  const char* row_;
  i64 stride_bytes_;
  int row_bytes_, rows_, lines_per_step_;
  int offset_ = 0;
};

}  // namespace wt::cpu
