// C = A * B^T on halves, with cp.async, ldmatrix and mma.sync. M and N are any size, and K is a
// multiple of 32. A block of four warps computes 64x64. Each macro plants one bug.
#include "ptx.cuh"

constexpr int kTile = 64, kDepth = 32;
using Half = unsigned short;
using Tile = Half[kTile][kDepth];

__device__ inline void Fetch(Tile& tile, const Half* matrix, int first, int rows, int k, int at) {
  for (int chunk = threadIdx.x; chunk < kTile * kDepth / 8; chunk += blockDim.x) {
    const int row = chunk / 4, column = chunk % 4 * 8;
#ifdef OFF_BY_ONE
    const bool inside = first + row <= rows;
#else
    const bool inside = first + row < rows;
#endif
    CopyAsync(&tile[row][column], matrix + (first + row) * k + at + column, inside * 16);  // fetch
  }
}

__device__ inline void LoadMatrices(unsigned (&to)[4], const Half* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(Shared(row))
               : "memory");
}

__device__ inline void Mma(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

extern "C" __global__ void gemm(const Half* a, const Half* b, float* c, int m, int n, int k) {
  __shared__ __align__(16) Tile left[2], right[2];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int first_row = blockIdx.x * kTile, first_column = blockIdx.y * kTile;
  float sums[kTile / 8][4] = {};

  for (int step = -1; step < k / kDepth; ++step) {
    if (const int next = step + 1; next < k / kDepth) {
      Fetch(left[next % 2], a, first_row, m, k, next * kDepth);
      Fetch(right[next % 2], b, first_column, n, k, next * kDepth);
    }
    PTX("cp.async.commit_group");
    if (step < 0) continue;
#ifndef NO_WAIT
    PTX("cp.async.wait_group 1");
#endif
#ifndef NO_BARRIER_BEFORE_READING
    __syncthreads();
#endif
    for (int at = 0; at < kDepth; at += 16) {
      unsigned x[4], y[4];
      LoadMatrices(x, &left[step % 2][warp * 16 + lane % 16][at + lane / 16 * 8]);  // read A
#pragma unroll
      for (int j = 0; j < kTile / 16; ++j) {
        LoadMatrices(y, &right[step % 2][j * 16 + lane % 16][at + lane / 16 * 8]);
        Mma(sums[2 * j], x, y[0], y[2]);
        Mma(sums[2 * j + 1], x, y[1], y[3]);
      }
    }
#ifndef NO_BARRIER_BEFORE_REFILLING
    __syncthreads();
#endif
  }

#pragma unroll
  for (int i = 0; i < kTile / 2; ++i) {
    const int row = first_row + warp * 16 + lane / 4 + i / 2 % 2 * 8;
    const int column = first_column + i / 4 * 8 + lane % 4 * 2 + i % 2;
    if (row < m && column < n) c[row * n + column] = sums[i / 4][i % 4];
  }
}
