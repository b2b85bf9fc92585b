// C = A * B^T on halves: a producer warp feeds TMA tiles to a warpgroup that runs wgmma and stores
// 64x16 of C through TMA. Each macro plants one bug.
#include "ptx.cuh"

constexpr int kRows = 64, kColumns = 16, kDepth = 64, kStages = 2;

struct Storage {
  unsigned short a[kStages][kRows * kDepth], b[kStages][kColumns * kDepth];
  float c[kRows][kColumns];
  Mbarrier full[kStages], empty[kStages];
};

// Rows of 128 bytes, so groups of eight lie 1024 bytes apart.
__device__ inline unsigned long long Describe(const void* tile) {
#ifdef WRONG_SWIZZLE
  constexpr unsigned long long kSwizzle = 2;
#else
  constexpr unsigned long long kSwizzle = 1;
#endif
  return Shared(tile) >> 4 | 1 << 16 | (1024ULL >> 4) << 32 | kSwizzle << 62;
}

__device__ inline void Wgmma(float (&c)[8], const void* a, const void* b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16"
      " {%0, %1, %2, %3, %4, %5, %6, %7}, %8, %9, 1, 1, 1, 0, 0;"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]), "+f"(c[4]), "+f"(c[5]), "+f"(c[6]),
        "+f"(c[7])
      : "l"(Describe(a)), "l"(Describe(b))
      : "memory");
}

__device__ inline void Produce(Storage& s, const TensorMap& a, const TensorMap& b, int steps) {
  for (int step = 0; step < steps; ++step) {
    const int stage = step % kStages;
#ifdef WRONG_PRODUCER_PHASE
    Wait(&s.empty[stage], step / kStages % 2);  // stuck
#else
    Wait(&s.empty[stage], step / kStages % 2 ^ 1);
#endif
#ifdef WRONG_BYTE_COUNT
    ArriveExpecting(&s.full[stage], sizeof s.a[0] + sizeof s.b);
#else
    ArriveExpecting(&s.full[stage], sizeof s.a[0] + sizeof s.b[0]);
#endif
    LoadTile(s.a[stage], a, step * kDepth, blockIdx.x * kRows, &s.full[stage]);  // load A
    LoadTile(s.b[stage], b, step * kDepth, blockIdx.y * kColumns, &s.full[stage]);
  }
}

__device__ inline void Consume(Storage& s, float (&sums)[8], int steps) {
  for (int step = 0; step < steps; ++step) {
    const int stage = step % kStages;
#ifdef WRONG_CONSUMER_PHASE
    Wait(&s.full[stage], 0);
#else
    Wait(&s.full[stage], step / kStages % 2);
#endif
    PTX("wgmma.fence.sync.aligned");
    for (int at = 0; at < kDepth; at += 16) Wgmma(sums, s.a[stage] + at, s.b[stage] + at);  // use
    PTX("wgmma.commit_group.sync.aligned");
#ifdef EARLY_RELEASE
    if (threadIdx.x == 0) Arrive(&s.empty[stage]);
#else
    PTX("wgmma.wait_group.sync.aligned 1");
    if (threadIdx.x == 0 && step > 0) Arrive(&s.empty[(step - 1) % kStages]);
#endif
  }
#ifndef NO_WGMMA_WAIT
  PTX("wgmma.wait_group.sync.aligned 0");
#endif
}

extern "C" __global__ void gemm(const __grid_constant__ TensorMap a,
                                const __grid_constant__ TensorMap b,
                                const __grid_constant__ TensorMap c, int k) {
  __shared__ __align__(1024) Storage s;
  if (threadIdx.x < kStages) {
    Init(&s.full[threadIdx.x], 1);
    Init(&s.empty[threadIdx.x], 1);
  }
  __syncthreads();
  const int steps = (k + kDepth - 1) / kDepth;
  if (threadIdx.x >= 128) {
    if (threadIdx.x == 128) Produce(s, a, b, steps);
    return;
  }

  float sums[8] = {};
  Consume(s, sums, steps);
  const int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
#pragma unroll
  for (int i = 0; i < 8; ++i) s.c[row + i / 2 % 2 * 8][column + i / 4 * 8 + i % 2] = sums[i];  // C
#ifndef NO_PROXY_FENCE
  PTX("fence.proxy.async");
#endif
  PTX("bar.sync 1, 128");
  if (threadIdx.x == 0) {
    StoreTile(c, blockIdx.y * kColumns, blockIdx.x * kRows, s.c);  // store C
    PTX("cp.async.bulk.wait_group 0");
  }
}
