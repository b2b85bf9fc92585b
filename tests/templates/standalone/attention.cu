// Runs one attention kernel, for which test_attention_foreign.py defines the macros. It prints how
// many elements differ from the reference's. The batches lie 2^32 elements apart.
#include <sys/mman.h>

#include <cstdio>
#include <vector>

#include "target.cuh"

using T = wt::ELEMENT;
#include SOURCE
namespace reference {
#include REFERENCE
}

constexpr int kBatches = 2;
constexpr i64 kRow = kHeadSize + 8, kHead = (QUERIES + KEYS) * kRow, kBatch = i64{1} << 32;

template <class Visit>
void for_elements(int heads, int rows, Visit visit) {
  for (int at = 0; at < kBatches * heads * rows; ++at) {
    const i64 first = at / rows / heads * kBatch + at / rows % heads * kHead + at % rows * kRow;
    for (int i = 0; i < kHeadSize; ++i) visit(first + i);
  }
}

T* random_tensor(int heads, int rows) {
  T* const tensor =
      static_cast<T*>(mmap(nullptr, (kBatch + heads * kHead) * sizeof(T), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  static unsigned seed = 1;
  for_elements(heads, rows, [&](i64 at) {
    tensor[at] = float((seed = seed * 1664525 + 1013904223) >> 24) / 128 - 1;
  });
  return tensor;
}

int main() {
  T *got = random_tensor(SHAPE_HEADS, QUERIES), *want = random_tensor(SHAPE_HEADS, QUERIES);
  const T* q = random_tensor(SHAPE_HEADS, QUERIES);
  const T *k = random_tensor(kKvHeads, KEYS), *v = random_tensor(kKvHeads, KEYS);
  float slopes[SHAPE_HEADS];
  for (int head = 0; head < SHAPE_HEADS; ++head) slopes[head] = 0.02f * head;
  const int lengths[kBatches] = {KEYS, KEYS - 9};
  MaskElement mask[kBatches * QUERIES * KEYS];
  for (int at = 0; at < kBatches * QUERIES * KEYS; ++at) mask[at] = at % 7 != 0;
  constexpr unsigned kAllRows = kBatches * SHAPE_HEADS * QUERIES;
  float got_lse[kAllRows], want_lse[kAllRows];
#define STRIDES kBatch, kHead, kRow
#define LSE(name) name##_lse, SHAPE_HEADS *QUERIES, QUERIES
#define CALL(entry, o, ...)                                                                    \
  entry(o, q, k, v, slopes, 1.0f, STRIDES, STRIDES, STRIDES, STRIDES, kBatches, QUERIES, KEYS, \
        WINDOW, KEYS - QUERIES, mask, lengths, 4.0f, LSE(o), QUERIES * KEYS, 0, KEYS,          \
        1 __VA_OPT__(, ) __VA_ARGS__)
  run_serially({kAllRows, 1, 1}, [&] { CALL(reference::attention_reference, want); });

  const dim3 grid = {kBatches * kKvHeads * ceil_div(kGroup * QUERIES, BLOCK_M), SPLITS, 1};
#ifdef PARTIAL_FLOATS
  std::vector<Partial> partials(kAllRows * SPLITS);
  launch(grid, THREADS, [&] { CALL(ENTRY, got, partials.data(), SPLITS); });
  const auto merge = [&] {
    attention_merge(got, STRIDES, LSE(got), kBatches, QUERIES, partials.data(), SPLITS);
  };
  if (SPLITS > 1) launch({kAllRows, 1, 1}, kHeadSize / 4, merge);
#else
  launch(grid, THREADS, [&] { CALL(ENTRY, got); });
#endif

  int wrong = 0, all = 0;
  for_elements(SHAPE_HEADS, QUERIES, [&](i64 at) {
    wrong += !(fabsf(got[at] - want[at]) <= (sizeof(T) == 4 ? 1e-5f : 0x1p-7f)), ++all;
  });
  for (unsigned row = 0; row < kAllRows; ++row) {
    wrong += !(fabsf(got_lse[row] - want_lse[row]) <= 1e-4f), ++all;
  }
  std::printf("%d of %d wrong\n", wrong, all);
}
