// How the CPU kernels read a mask. Its elements become *marks*, a lane for each, whose bits are 0
// where they leave a logit as it is. An additive mask's are its floats.
#pragma once

#include "cpu_lanes.cuh"

constexpr int kHiddenMark = kAdditive ? int(0xff800000u) : -1;

WT_INLINE Ints marks_of(const T* biases) { return Ints(cpu::widen<LANES>(biases)); }

WT_INLINE Ints marks_of(const wt::u8* attends) {
  // GCC would convert the bytes piecemeal.
#if defined(__AVX512F__) && LANES == 16 && !defined(__clang__)
  return __builtin_ia32_pmovzxbd512_mask(cpu::load<cpu::Vector<char, 16>>(attends), Ints{}, -1) - 1;
#elif defined(__AVX2__) && LANES == 8 && !defined(__clang__)
  const cpu::Vector<i64, 2> bytes = {cpu::load<i64>(attends), 0};
  return __builtin_ia32_pmovzxbd256(cpu::Vector<char, 16>(bytes)) - 1;
#else
  return cpu::convert<Ints>(cpu::load<cpu::Vector<wt::u8, LANES>>(attends)) - 1;
#endif
}

// The marks of a mask's row, from `key` on. The last key's stands in for any past the end.
WT_INLINE Ints load_marks(const Attention& group, const MaskElement* row, int key) {
  const i64 stride = group.mask.key_stride;
  if (__builtin_expect(stride == 1 && key + LANES <= group.keys, true)) return marks_of(row + key);
  MaskElement gathered[LANES];
  for (int i = 0; i < LANES; ++i) gathered[i] = row[min(key + i, group.keys - 1) * stride];
  return marks_of(gathered);
}

WT_INLINE Floats masked(Floats logits, Ints marks) {
  return kAdditive ? logits + Floats(marks) : marks < 0 ? splat(MASKED) : logits;
}

// What the mask leaves of a tile. With padding or a causal mask, most tiles have either no keys or
// no marks, and then cost no more than this look.
struct Survey {
  Range keys;   // From the first that any row sees to the last.
  bool marked;  // Whether the mask changes any logit of those.

  template <int kMostRows>
  static WT_INLINE Survey of(const Attention& group, Range rows, Range keys) {
    if (!kMasked || keys.size() == 0) return {keys, false};

    // Where the mask is broadcast, neighbours have the same row of it.
    const MaskElement* distinct[kMostRows];
    int count = 0;
    for (int row = rows.begin; row < rows.end; ++row) {
      const MaskElement* const own = group.mask_row(row);
      if (count == 0 || own != distinct[count - 1]) distinct[count++] = own;
    }

    // A ragged end is one more whole vector, which may start before the first key.
    int shown[LANES + BLOCK_N + LANES], marks[LANES + BLOCK_N + LANES];
    const auto place = [origin = keys.begin - LANES](int key) { return key - origin; };
    for (int key = keys.begin; key < keys.end; key += LANES) {
      const int first = max(min(key, group.keys - LANES), 0);
      Ints any_shown = {}, any_marks = {};
      for (int i = 0; i < count; ++i) {
        const Ints own = load_marks(group, distinct[i], first);
        any_shown |= own ^ kHiddenMark, any_marks |= own;
      }
      cpu::store(shown + place(first), any_shown), cpu::store(marks + place(first), any_marks);
    }

    while (keys.size() > 0 && shown[place(keys.end - 1)] == 0) --keys.end;
    while (keys.size() > 0 && shown[place(keys.begin)] == 0) ++keys.begin;
    int any_mark = 0;
    for (int key = keys.begin; key < keys.end; ++key) any_mark |= marks[place(key)];
    return {keys, any_mark != 0};
  }
};
