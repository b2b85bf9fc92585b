// The few instructions that the test kernels spell out, so that they need no toolkit header.
#pragma once

struct alignas(64) TensorMap {
  char opaque[128];
};

using Mbarrier = unsigned long long;

__device__ inline unsigned Shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ inline void Init(Mbarrier* barrier, int count) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(Shared(barrier)), "r"(count) : "memory");
}

__device__ inline void Arrive(Mbarrier* barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(Shared(barrier)) : "memory");
}

__device__ inline void ArriveExpecting(Mbarrier* barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(Shared(barrier)),
               "r"(bytes)
               : "memory");
}

__device__ inline void Wait(Mbarrier* barrier, int parity) {
  asm volatile(
      "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
      "  @!done bra again; }" ::"r"(Shared(barrier)),
      "r"(parity)
      : "memory");
}

__device__ inline void LoadTile(void* to, const TensorMap& map, int x, int y, Mbarrier* barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];" ::"r"(Shared(to)),
      "l"(&map), "r"(x), "r"(y), "r"(Shared(barrier))
      : "memory");
}

__device__ inline void StoreTile(const TensorMap& map, int x, int y, const void* from) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(x), "r"(y), "r"(Shared(from))
      : "memory");
}

__device__ inline void CopyAsync(void* to, const void* from, int source_bytes = 16) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(Shared(to)), "l"(from),
               "r"(source_bytes)
               : "memory");
}

__device__ inline void SyncCluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

#define PTX(text) asm volatile(text ";" ::: "memory")
