// The arguments of the three templates that share these kernels, as an entry declares them, and the
// Attention that each list makes. The sources of the other two define their macro first.
#pragma once

using wt::i64;

#if OPTION_MASK_BOOL
using MaskElement = wt::u8;
#else
using MaskElement = T;
#endif

#define STRIDES_OF(name) i64 name##_batch, i64 name##_head, i64 name##_row
#define TENSOR_OF(name) {name, name##_batch, name##_head, name##_row}
#define MASK_OF(name) {TENSOR_OF(name), name##_key}
#define OFFSETS_OF(name, tokens) {name, sequences, tokens}
#define OUTPUT_AND_INPUTS \
  T* __restrict__ o, const T* __restrict__ q, const T* __restrict__ k, const T* __restrict__ v
#define LSE_PARAMETERS float *__restrict__ lse, i64 lse_batch, i64 lse_head
#define LSE_TENSOR {lse, lse_batch, lse_head, 1}

#if PACKED_ATTENTION

constexpr bool kPacked = true, kPaged = false, kLengths = false;
constexpr bool kMasked = false, kAdditive = false, kTopLeft = false;

#define ATTENTION_PARAMETERS                                                                     \
  OUTPUT_AND_INPUTS, const int *__restrict__ query_offsets, const int *__restrict__ key_offsets, \
      const float *__restrict__ slopes, float scale, float cap, int window, LSE_PARAMETERS,      \
      STRIDES_OF(o), i64 q_head, i64 q_row, i64 k_head, i64 k_row, i64 v_head, i64 v_row,        \
      int batches, int queries, int keys, int sequences
#define ATTENTION_ARGUMENTS                                                                      \
  TENSOR_OF(o), {q, 0, q_head, q_row}, {k, 0, k_head, k_row}, {v, 0, v_head, v_row}, LSE_TENSOR, \
      slopes, scale, cap, batches, queries, keys, window, 0, nullptr, {}, {},                    \
      OFFSETS_OF(query_offsets, queries), OFFSETS_OF(key_offsets, keys)

#elif PAGED_ATTENTION

constexpr bool kPacked = OPTION_QUERY_OFFSETS, kPaged = true, kLengths = true;
constexpr bool kMasked = false, kAdditive = false, kTopLeft = false;

#define ATTENTION_PARAMETERS                                                                  \
  OUTPUT_AND_INPUTS, const int *__restrict__ page_table, const int *__restrict__ lengths,     \
      const int *__restrict__ query_offsets, const float *__restrict__ slopes, float scale,   \
      float cap, int window, LSE_PARAMETERS, STRIDES_OF(o), STRIDES_OF(q), STRIDES_OF(k),     \
      STRIDES_OF(v), i64 table_row, int batches, int queries, int sequences, int table_width, \
      int pages, int page_bits
#define ATTENTION_ARGUMENTS                                                                        \
  TENSOR_OF(o), TENSOR_OF(q), TENSOR_OF(k), TENSOR_OF(v), LSE_TENSOR, slopes, scale, cap, batches, \
      queries, table_width << page_bits, window, 0, lengths, {},                                   \
      {page_table, table_row, table_width, pages, page_bits}, OFFSETS_OF(query_offsets, queries)

#else

constexpr bool kPacked = false, kPaged = false, kLengths = OPTION_LENGTHS;
constexpr bool kMasked = OPTION_MASK_BOOL || OPTION_MASK_ADDITIVE, kAdditive = OPTION_MASK_ADDITIVE;
constexpr bool kTopLeft = OPTION_ALIGN_TOP_LEFT;

#define ATTENTION_PARAMETERS                                                                      \
  OUTPUT_AND_INPUTS, const float *__restrict__ slopes, float scale, STRIDES_OF(o), STRIDES_OF(q), \
      STRIDES_OF(k), STRIDES_OF(v), int batches, int queries, int keys, int window,               \
      int first_position, const MaskElement *__restrict__ mask, const int *__restrict__ lengths,  \
      float cap, LSE_PARAMETERS, STRIDES_OF(mask), int mask_key
#define ATTENTION_ARGUMENTS                                                                        \
  TENSOR_OF(o), TENSOR_OF(q), TENSOR_OF(k), TENSOR_OF(v), LSE_TENSOR, slopes, scale, cap, batches, \
      queries, keys, window, first_position, lengths, MASK_OF(mask)

#endif
