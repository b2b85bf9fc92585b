// The definition of rotary, in double. A thread does one head of one token.
#include "arguments.cuh"

extern "C" __global__ void rotary_reference(Arguments all) {
  const i64 thread = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  const i64 head = thread % all.heads, token = thread / all.heads % all.tokens;
  const i64 sequence = thread / all.heads / all.tokens;
  if (sequence >= all.batch) return;

  const i64 table = OPTION_POSITIONS ? 0 : sequence;
  i64 row = token;
  if (OPTION_POSITIONS) {
    row = all.positions[sequence * all.positions_batch + token];
    if (row < 0) row = 0;
    if (row >= all.table_rows) row = all.table_rows - 1;
  }
  const T_cos* const cos = all.cos + table * all.cos_batch + row * all.cos_row;
  const T_sin* const sin = all.sin + table * all.sin_batch + row * all.sin_row;
  const T* const x = all.x + sequence * all.x_batch + head * all.x_head + token * all.x_token;
  T* const y = all.y + sequence * all.y_batch + head * all.y_head + token * all.y_token;

  for (int pair = 0; pair < all.pairs; ++pair) {
    const int first = OPTION_INTERLEAVED ? 2 * pair : pair;
    const int second = first + (OPTION_INTERLEAVED ? 1 : all.pairs);
    const auto entry = [=](int column) { return OPTION_PER_PAIR ? pair : column; };
    const double a = float(x[first]), b = float(x[second]);
    y[first] = float(a * float(cos[entry(first)]) - b * float(sin[entry(first)]));
    y[second] = float(b * float(cos[entry(second)]) + a * float(sin[entry(second)]));
  }
  for (int column = 2 * all.pairs; column < all.head_size; ++column) y[column] = x[column];
}
