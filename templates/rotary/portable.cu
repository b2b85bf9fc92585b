// A thread has the same two runs of ITEMS heads of one token, so it reads the tables once for all
// of them. One run is in each half of the columns that turn. Interleaved pairs then lie within a
// run, and the others across the two. Further threads copy one run of the columns that do not turn.
#include <warptune/output_run.cuh>

#include "token.cuh"

using wt::u32;

// A run of one element cannot hold a pair, so then the two runs lie side by side.
constexpr bool kWithinRuns = OPTION_INTERLEAVED && VECTOR > 1;
constexpr bool kSideBySide = OPTION_INTERLEAVED && VECTOR == 1;
// How many elements of a run share an entry of a table.
constexpr int kSharing = OPTION_PER_PAIR && kWithinRuns ? 2 : 1;

using Run = wt::Run<T, VECTOR>;
using Entries = wt::Run<T_cos, VECTOR / kSharing>;

WT_INLINE Run turned(const Run (&runs)[2], int side, const Entries& cos, const Entries& sin) {
  float results[VECTOR];
#pragma unroll
  for (int lane = 0; lane < VECTOR; ++lane) {
    const bool is_second = kWithinRuns ? lane % 2 : side;
    const float own = runs[side].at[lane];
    const float partner = kWithinRuns ? runs[side].at[lane ^ 1] : runs[side ^ 1].at[lane];
    results[lane] = own * float(cos.at[lane / kSharing]) +
                    (is_second ? partner : -partner) * float(sin.at[lane / kSharing]);
  }
  return wt::narrow_run<T>(results);
}

// The 1 lets ptxas spend registers on loads in flight, rather than save them for another block.
extern "C" __global__ void __launch_bounds__(BLOCK, 1) rotary_portable(Arguments all) {
  const u32 slots = u32(all.head_size - all.pairs) / VECTOR;
  const u32 groups = wt::ceil_div(u32(all.heads), ITEMS);
  const wt::u64 thread = wt::u64(blockIdx.x) * BLOCK + threadIdx.x;
  const u32 index = thread / (groups * slots), place = thread % (groups * slots);
  if (index >= all.batch * all.tokens) return;

  const Token token(all, index / all.tokens, index % all.tokens);
  const int first_head = place / slots, at = place % slots * VECTOR;
  const bool turns = at < all.pairs, adjacent = kSideBySide && turns;
  const int columns[2] = {adjacent ? 2 * at : at, adjacent ? 2 * at + 1 : at + all.pairs};

  Run runs[ITEMS][2];
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    const int head = first_head + item * groups;
    const T* const x = token.x + head * all.x_head;
    runs[item][0] = wt::stream_run<VECTOR>(x + columns[0], head < all.heads && turns);
    runs[item][1] = wt::stream_run<VECTOR>(x + columns[1], head < all.heads);
  }
  Entries cos[2], sin[2];
#pragma unroll
  for (int side = 0; side < 2; ++side) {
    const int entry = !turns ? 0 : OPTION_PER_PAIR && !kWithinRuns ? at : columns[side] / kSharing;
    cos[side] = wt::load_run<VECTOR / kSharing>(token.cos + entry);
    sin[side] = wt::load_run<VECTOR / kSharing>(token.sin + entry);
  }

#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    const int head = first_head + item * groups;
    if (head >= all.heads) break;
    T* const y = token.y + head * all.y_head;
    if (turns) {
      wt::write_run(y + columns[0], turned(runs[item], 0, cos[0], sin[0]));
      wt::write_run(y + columns[1], turned(runs[item], 1, cos[1], sin[1]));
    } else {
      wt::write_run(y + columns[1], runs[item][1]);
    }
  }
}
