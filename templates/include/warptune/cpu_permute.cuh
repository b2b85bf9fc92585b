// Rearranges the lanes of two CPU vectors, of any length, by a rule that is known when compiling.
#pragma once

#include <warptune/cpu_vector.cuh>

namespace wt::cpu {

// Lane i of the result is lane `kPick(i, lanes)` of `a` followed by `b`.
template <auto kPick, int... kPicks, class Lanes>
WT_INLINE Lanes permute(Lanes a, Lanes b) {
  constexpr int kLanes = sizeof a / sizeof a[0];
  if constexpr (sizeof...(kPicks) < kLanes) {
    return permute<kPick, kPicks..., kPick(sizeof...(kPicks), kLanes)>(a, b);
  } else {
#ifdef __clang__
    return __builtin_shufflevector(a, b, kPicks...);
#else
    return __builtin_shuffle(a, b, decltype(a == b){kPicks...});
#endif
  }
}

// The first or the second half of a0 b0 a1 b1 and so on.
template <int kHalf>
constexpr int zipped(int lane, int lanes) {
  const int place = kHalf * lanes + lane;
  return place % 2 * lanes + place / 2;
}

// The same within each stretch of kCount units, where a unit is kUnit lanes that stay together.
template <int kHalf, int kCount, int kUnit>
constexpr int zipped_within(int lane, int lanes) {
  const int inside = lane % (kCount * kUnit), place = kHalf * kCount + inside / kUnit;
  return place % 2 * lanes + lane - inside + place / 2 * kUnit + lane % kUnit;
}

// The even or the odd lanes, which undoes `zipped`.
template <int kParity>
constexpr int unzipped(int lane, int /*lanes*/) {
  return 2 * lane + kParity;
}

}  // namespace wt::cpu
