// Vectors of floats as a `Real` for an expression option's function, with the primitives from which
// <warptune/math.cuh> builds the rest. Compilers vectorise the scalar functions poorly, or not at
// all.
//
// It holds kCount vectors, and each operation does all of them. A long formula is so several
// independent chains side by side, where a CPU would not look far enough ahead to find them.
#pragma once

#include <warptune/cpu_floats.cuh>
#include <warptune/math.cuh>

namespace wt::cpu {

template <int kLanes, int kCount>
struct Reals {
  using Floats = Vector<float, kLanes>;
  using Words = Vector<u32, kLanes>;
  using Ints = Vector<int, kLanes>;

  Floats at[kCount];

  Reals() = default;
  WT_INLINE Reals(float same) { WT_UNROLL for (Floats& vector : at) vector = same - Floats{}; }

  template <class Function, class... Operands>
  static WT_INLINE Reals zip(Function function, const Operands&... operands) {
    Reals result;
    WT_UNROLL for (int i = 0; i < kCount; ++i) result.at[i] = function(operands.at[i]...);
    return result;
  }

  template <class Function, class... Operands>
  static WT_INLINE Reals zip_lanes(Function function, const Operands&... operands) {
    const auto each_lane = [&](auto... vectors) {
      Floats result;
      WT_UNROLL for (int lane = 0; lane < kLanes; ++lane) result[lane] = function(vectors[lane]...);
      return result;
    };
    return zip(each_lane, operands...);
  }

  // clang-format off
#define WT_BINARY(name, formula)                                      \
  friend WT_INLINE Reals name(Reals left, Reals right) {              \
    return zip([](Floats a, Floats b) { return formula; }, left, right); \
  }
#define WT_COMPARISON(op) WT_BINARY(operator op, a op b ? Floats{} + 1 : Floats{})
  WT_BINARY(operator+, a + b) WT_BINARY(operator-, a - b)
  WT_BINARY(operator*, a * b) WT_BINARY(operator/, a / b)
  WT_BINARY(max, b != b ? b : b > a ? b : a) WT_BINARY(min, b != b ? b : b < a ? b : a)
  WT_BINARY(copysign, Floats((Words(a) & 0x7fffffffu) | (Words(b) & 0x80000000u)))
  WT_COMPARISON(<) WT_COMPARISON(<=) WT_COMPARISON(==)
  WT_COMPARISON(>) WT_COMPARISON(>=) WT_COMPARISON(!=)
#undef WT_COMPARISON
#undef WT_BINARY

  friend WT_INLINE Reals operator-(Reals x) { return zip([](Floats a) { return -a; }, x); }
  friend WT_INLINE Reals reciprocal(Reals x) { return 1 / x; }
  friend WT_INLINE Reals abs(Reals x) { return copysign(x, 0); }
  friend WT_INLINE Reals floor(Reals x) { return zip_lanes([](float a) { return floorf(a); }, x); }
  friend WT_INLINE Reals sqrt(Reals x) { return zip_lanes([](float a) { return sqrtf(a); }, x); }
  friend WT_INLINE Reals rsqrt(Reals x) { return 1 / sqrt(x); }
  friend WT_INLINE Reals sin(Reals x) { return shifted_sin(x, 0); }
  friend WT_INLINE Reals cos(Reals x) { return shifted_sin(x, 1); }
  // clang-format on

  friend WT_INLINE Reals fma(Reals x, Reals y, Reals z) {
    return zip_lanes([](float a, float b, float c) { return fmaf(a, b, c); }, x, y, z);
  }

  friend WT_INLINE Reals pow(Reals x, Reals y) {
    return zip_lanes([](float a, float b) { return powf(a, b); }, x, y);
  }

  friend WT_INLINE Reals modulo(Reals x, Reals y) {
    return zip_lanes([](float a, float b) { return math::modulo(a, b); }, x, y);
  }

  friend WT_INLINE Reals floor_divide(Reals x, Reals y) {
    return zip_lanes([](float a, float b) { return math::floor_divide(a, b); }, x, y);
  }

  friend WT_INLINE Reals if_less(Reals x, Reals y, Reals then, Reals otherwise) {
    return zip([](Floats a, Floats b, Floats c, Floats d) { return a < b ? c : d; }, x, y, then,
               otherwise);
  }

  friend WT_INLINE Reals where(Reals condition, Reals then, Reals otherwise) {
    return zip([](Floats c, Floats a, Floats b) { return c != 0 ? a : b; }, condition, then,
               otherwise);
  }

  // e^x = 2^(n - 1) 2^(r + 1), with n the integer nearest x / ln 2. The first factor is still
  // finite where the result is about to overflow. Results under 2^-125 are 0.
  friend WT_INLINE Reals exp(Reals x) {
    constexpr float kLog2e = 1.44269504f, kRound = 0x1.8p23f + 126;  // It leaves n in the low bits.
    Floats limit = 89 - Floats{};
    if constexpr (kLanes > 1) limit = in_register(limit);  // GCC has no minimum with a constant.
    x = zip([=](Floats a) { return a > limit ? limit : a; }, x);
    const Reals rounded = x * kLog2e + kRound, r = x * kLog2e - (rounded - kRound);
    const Reals tail = 0.111014675f + r * (0.0193430261f + r * 0.00265294546f);
    const Reals power = 2 + r * (1.38629396f + r * (0.480444842f + r * tail));
    const auto scale = [](Floats a, Floats value, Floats exponent) {
      return Floats(Words(value * Floats(Words(exponent) << 23)) & ~Words(a < -86.9f));
    };
    return zip(scale, x, power, rounded);
  }

  // x = 2^n m, with m within a factor of sqrt 2 of 1, and log m = 2 atanh((m - 1) / (m + 1)).
  friend WT_INLINE Reals log(Reals x) {
    const auto of_vector = [](Floats a) {
      constexpr int kRootOfHalf = 0x3f3504f3;
      const auto subnormal = a < 0x1p-126f;
      const Ints shifted = Ints(Words(subnormal ? a * 0x1p23f : a) - kRootOfHalf);
      const Floats n = convert<Floats>((shifted >> 23) - (subnormal & 23));
      const Floats m = Floats((shifted & 0x7fffff) + kRootOfHalf);
      const Floats s = (m - 1) / (m + 1), z = s * s;
      const Floats value =
          n * 0.693147181f + s * (2 + z * (2 / 3.0f + z * (0.4f + z * (2 / 7.0f))));
      // 0 gives -inf, a negative number NaN, and infinity and NaN themselves.
      const Floats special = a == 0  ? -__builtin_inff() - Floats{}
                             : a < 0 ? __builtin_nanf("") - Floats{}
                                     : a;
      return ((a > 0) & (a < __builtin_inff())) ? value : special;
    };
    return zip(of_vector, x);
  }

 private:
  // As math::shifted_sin, to which it leaves any vectors that hold a large angle.
  static WT_INLINE Reals shifted_sin(Reals x, u32 quarters) {
    const auto larger = [](auto a, auto b) { return b > a ? b : a; };  // It passes over a NaN.
    const Reals sizes = abs(x);
    Floats largest = {};
    WT_UNROLL for (int i = 0; i < kCount; ++i) largest = larger(largest, sizes.at[i]);
    if (__builtin_expect(fold_lanes(largest, larger) > math::kLargeAngle, 0)) {
      return zip([=](Floats a) { return shifted_sin_by_lanes(a, quarters); }, x);
    }

    const auto choose = [=](Floats count, Floats sine, Floats cosine) {
      const Words all = Words(count) + quarters;
      return Floats(Words((all & 1) != 0 ? cosine : sine) ^ (all & 2) << 30);
    };
    const Reals count = math::count_quarters(x), rest = math::without_quarters(x, count);
    return zip(choose, count, math::small_sin(rest), math::small_cos(rest));
  }

  static __attribute__((noinline)) Floats shifted_sin_by_lanes(Floats x, u32 quarters) {
    for (int lane = 0; lane < kLanes; ++lane) x[lane] = math::shifted_sin(x[lane], quarters);
    return x;
  }
};

}  // namespace wt::cpu
