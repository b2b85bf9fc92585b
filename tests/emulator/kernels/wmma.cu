// One warp's D = 2 * (A * B + C) through <mma.h>, in each shape and type. Every matrix has lines of
// kStrideBytes. The kernels also write out their fragments, lane after lane.
#include <mma.h>

using namespace nvcuda::wmma;
namespace narrow = experimental::precision;

constexpr int kStrideBytes = 160;

template <typename Fragment>
__device__ void Dump(const Fragment& fragment, unsigned* out) {
  memcpy(out + threadIdx.x * 8, &fragment, sizeof fragment);
}

template <int kM, int kN, int kK, typename T, typename Stored, int kBits, typename Sum,
          typename LayoutA, typename LayoutB>
__device__ void Multiply(const void* a, const void* b, Sum* c, bool c_by_rows, unsigned* out) {
  fragment<matrix_a, kM, kN, kK, T, LayoutA> left;
  fragment<matrix_b, kM, kN, kK, T, LayoutB> right;
  fragment<accumulator, kM, kN, kK, Sum> sum;
  const layout_t layout = c_by_rows ? mem_row_major : mem_col_major;
  load_matrix_sync(left, static_cast<const Stored*>(a), kStrideBytes * 8 / kBits);
  load_matrix_sync(right, static_cast<const Stored*>(b), kStrideBytes * 8 / kBits);
  load_matrix_sync(sum, c, kStrideBytes / sizeof(Sum), layout);
  Dump(left, out);
  Dump(right, out + 256);
  Dump(sum, out + 512);
  if constexpr (kBits == 1) {
    bmma_sync(sum, left, right, sum);
  } else {
    mma_sync(sum, left, right, sum);
  }
  for (auto& element : sum.x) element += element;
  store_matrix_sync(c, sum, kStrideBytes / sizeof(Sum), layout);
}

#define KERNEL(name, m, n, k, T, Stored, bits, Sum, a_layout, b_layout)                          \
  extern "C" __global__ void name##_##m##x##n##_##a_layout(const void* a, const void* b, Sum* c, \
                                                           int c_by_rows, unsigned* out) {       \
    Multiply<m, n, k, T, Stored, bits, Sum, a_layout##_major, b_layout##_major>(a, b, c,         \
                                                                                c_by_rows, out); \
  }
#define LAYOUTS(...) KERNEL(__VA_ARGS__, row, col) KERNEL(__VA_ARGS__, col, row)
#define SHAPES(name, T, Sum)                          \
  LAYOUTS(name, 16, 16, 16, T, T, sizeof(T) * 8, Sum) \
  LAYOUTS(name, 32, 8, 16, T, T, sizeof(T) * 8, Sum)  \
  LAYOUTS(name, 8, 32, 16, T, T, sizeof(T) * 8, Sum)

SHAPES(f16, half, float)
SHAPES(f16_sums, half, half)
SHAPES(s8, signed char, int)
SHAPES(u8, unsigned char, int)
KERNEL(s4, 8, 8, 32, narrow::s4, void, 4, int, row, col)
KERNEL(u4, 8, 8, 32, narrow::u4, void, 4, int, row, col)
KERNEL(b1, 8, 8, 128, narrow::b1, void, 1, int, row, col)
#if __CUDA_ARCH__ >= 800
SHAPES(bf16, __nv_bfloat16, float)
LAYOUTS(tf32, 16, 16, 8, precision::tf32, float, 32, float)
LAYOUTS(f64, 8, 8, 4, double, double, 64, double)
#endif
