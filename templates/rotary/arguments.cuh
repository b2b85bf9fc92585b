// The template's arguments, as the manifest packs them.
#pragma once

using wt::i64;

struct Arguments {
  T* y;
  const T* x;
  const T_cos *cos, *sin;
  const T_positions* positions;
  i64 y_batch, y_head, y_token, x_batch, x_head, x_token;
  i64 cos_batch, cos_row, sin_batch, sin_row, positions_batch;
  int batch, heads, tokens, head_size, pairs, table_rows;
};
