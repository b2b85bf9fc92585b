// For kernels that give the last rows of C a tile of just their height.
#pragma once

// M where it is compiled in, and otherwise 0.
#ifdef SHAPE_M
constexpr int kKnownM = SHAPE_M;
#else
constexpr int kKnownM = 0;
#endif

template <int kRows>
struct Height {
  static constexpr int value = kRows;
};

// Calls visit(Height<rows>{}) for the `rows` that whole tiles leave over, if there are any. If M is
// known, no other height is compiled.
template <int kRows = ROWS - 1, class Visit>
WT_INLINE void with_last_rows(int rows, Visit visit) {
  if constexpr (kRows > 0) {
    if constexpr (kKnownM == 0 || kKnownM % ROWS == kRows) {
      if (rows == kRows) return visit(Height<kRows>{});
    }
    with_last_rows<kRows - 1>(rows, visit);
  }
}
