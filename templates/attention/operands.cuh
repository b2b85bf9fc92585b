// Where a problem's elements lie. Offsets and page numbers come from the caller's memory, so each
// is clamped where it is read.
#pragma once

#include "parameters.cuh"

using wt::ceil_div;
using wt::u32;

struct Range {
  int begin, end;

  // Never of negative size.
  static WT_INLINE Range between(int begin, int end) { return {begin, max(begin, end)}; }

  WT_INLINE int size() const { return end - begin; }
  WT_INLINE bool has(int index) const { return u32(index - begin) < u32(size()); }
  WT_INLINE bool has(Range other) const { return begin <= other.begin && other.end <= end; }
  WT_INLINE Range operator&(Range other) const {
    return between(max(begin, other.begin), min(end, other.end));
  }

  // One of `parts` nearly equal parts, cut at multiples of `unit` from the beginning.
  WT_INLINE Range part(int index, int parts, int unit) const {
    const int units = ceil_div(size(), unit), each = units / parts, extra = units % parts;
    const int first = index * each + min(index, extra), last = first + each + (index < extra);
    return {min(begin + first * unit, end), min(begin + last * unit, end)};
  }
};

template <class Element>
struct Tensor {
  Element* data;
  i64 batch_stride, head_stride, row_stride;

  WT_INLINE void skip(int batches, int heads) {
    data += batches * batch_stride + heads * head_stride;
  }
  WT_INLINE Element* at(u32 head, u32 row) const {
    return data + head * head_stride + row * row_stride;
  }
};

struct Mask {
  Tensor<const MaskElement> rows;
  int key_stride;
};

// A cache of pages that hold 2^bits keys each. A sequence's row of the table lists its pages.
struct Pages {
  const int* table;
  i64 table_stride;
  int table_width, count, bits;

  // A cache has pages where other tensors have a batch. Any key gives an address inside it.
  WT_INLINE const T* locate(Tensor<const T> cache, u32 key) const {
    const u32 page = min(u32(table[min(key >> bits, u32(table_width - 1))]), u32(count - 1));
    return cache.at(0, key & last_row()) + page * cache.batch_stride;
  }
  WT_INLINE int last_row() const { return (1 << bits) - 1; }
};

// Tokens that lie end to end, and where each sequence starts among them. Those before the first
// count as sequence -1, and those after the last as one more, so that every token is in one.
struct Offsets {
  const int* starts;
  int sequences, tokens;

  WT_INLINE bool is_given(int sequence) const { return u32(sequence) < u32(sequences); }
  WT_INLINE int start(int sequence) const {
    return sequence < 0 ? 0 : sequence > sequences ? tokens : min(max(starts[sequence], 0), tokens);
  }
  WT_INLINE Range operator[](int sequence) const {
    return Range::between(start(sequence), start(sequence + 1));
  }
};
