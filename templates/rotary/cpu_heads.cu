// Turns LANES pairs at a time. All the heads of a few tokens go together, so that those tokens'
// rows of the tables stay in the cache.
#include <warptune/cpu_permute.cuh>
#include <warptune/cpu_rows.cuh>

#include "token.cuh"

namespace cpu = wt::cpu;
using Floats = cpu::Vector<float, LANES>;

struct Pairs {
  Floats first, second;
};

template <class Element>
WT_INLINE Pairs load_pairs(const Element* row, i64 at, i64 pairs) {
  if (!OPTION_INTERLEAVED)
    return {cpu::widen<LANES>(row + at), cpu::widen<LANES>(row + pairs + at)};
  const Floats low = cpu::widen<LANES>(row + 2 * at),
               high = cpu::widen<LANES>(row + 2 * at + LANES);
  return {cpu::permute<cpu::unzipped<0>>(low, high), cpu::permute<cpu::unzipped<1>>(low, high)};
}

WT_INLINE Pairs load_entries(const T_cos* row, i64 at, i64 pairs) {
  if (!OPTION_PER_PAIR) return load_pairs(row, at, pairs);
  const Floats entries = cpu::widen<LANES>(row + at);
  return {entries, entries};
}

WT_INLINE void store_pairs(T* row, i64 at, i64 pairs, Floats first, Floats second) {
  if (OPTION_INTERLEAVED) {
    cpu::store(row + 2 * at, cpu::narrow<T>(cpu::permute<cpu::zipped<0>>(first, second)));
    cpu::store(row + 2 * at + LANES, cpu::narrow<T>(cpu::permute<cpu::zipped<1>>(first, second)));
  } else {
    cpu::store(row + at, cpu::narrow<T>(first));
    cpu::store(row + pairs + at, cpu::narrow<T>(second));
  }
}

WT_INLINE void turn_head(const Arguments& all, const Token& token, i64 head) {
  const T* const x = token.x + head * all.x_head;
  T* const y = token.y + head * all.y_head;
  const i64 pairs = all.pairs, unturned = all.head_size - 2 * pairs;
  cpu::for_each_vector<LANES, 1>({0, pairs}, [&](i64 at) {
    const auto [a, b] = load_pairs(x, at, pairs);
    const Pairs cos = load_entries(token.cos, at, pairs), sin = load_entries(token.sin, at, pairs);
    store_pairs(y, at, pairs, a * cos.first - b * sin.first, b * cos.second + a * sin.second);
  });
  if (unturned > 0) __builtin_memcpy(y + 2 * pairs, x + 2 * pairs, unturned * sizeof(T));
}

extern "C" WT_FLAT_ENTRY void rotary_cpu_heads(Arguments all) {
  // One token is enough where its heads lie together. Otherwise each head gets a stretch of memory.
  const i64 together = all.x_head > all.x_token ? 32 : 1;
  const i64 stretches = wt::ceil_div(all.tokens, together);
  const cpu::Span jobs = cpu::share_of(all.batch * stretches);
  for (i64 job = jobs.begin; job < jobs.end; ++job) {
    const i64 sequence = job / stretches, begin = job % stretches * together;
    const i64 end = min(begin + together, all.tokens);
    for (i64 head = 0; head < all.heads; ++head) {
      for (i64 index = begin; index < end; ++index)
        turn_head(all, Token(all, sequence, index), head);
    }
  }
}
