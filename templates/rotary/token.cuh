// Where one token's data lie: its first head in x and y, and its row of each table.
#pragma once

#include "arguments.cuh"

struct Token {
  T* y;
  const T* x;
  const T_cos *cos, *sin;

  WT_INLINE Token(const Arguments& all, i64 sequence, i64 index)
      : y(all.y + sequence * all.y_batch + index * all.y_token),
        x(all.x + sequence * all.x_batch + index * all.x_token) {
    if (OPTION_POSITIONS) {
      const i64 position = all.positions[sequence * all.positions_batch + index];
      index = position < 0 ? 0 : position < all.table_rows ? position : all.table_rows - 1;
      sequence = 0;
    }
    cos = all.cos + sequence * all.cos_batch + index * all.cos_row;
    sin = all.sin + sequence * all.sin_batch + index * all.sin_row;
  }
};
