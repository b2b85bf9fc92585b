// The tensor-core kernel, for sm_80 and later.
#if TILED
#include "mma_tiled.cuh"
#else
#include "mma_direct.cuh"
#endif

static_assert(sizeof(Shared) == SHARED_BYTES, "the manifest sizes shared memory");

// Copies A into aligned rows of whole runs, in the order of the codes. A block has part of a row.
extern "C" __global__ void quantized_gather(T* gathered, const T* a, const int* order, int k) {
  const i64 row = blockIdx.x;
  const int depth = blockIdx.y * blockDim.x + threadIdx.x, padded = ceil_div(k, 8) * 8;
  if (depth < padded) gathered[row * padded + depth] = activation(a + row * k, order, depth, k);
}

// The 1 lets ptxas spend registers on loads in flight, rather than save them for another block.
extern "C" __global__ void __launch_bounds__(kThreads, 1)
    quantized_mma(QUANTIZED_PARAMETERS, const u8* __restrict__ packed,
                  const T* __restrict__ gathered) {
  const TileIndex tile = banded_tile(blockIdx.x, ceil_div(m, BLOCK_M), ceil_div(n, BLOCK_N), 16);
  const BlockOperands block = {
      GATHER ? gathered : a, reinterpret_cast<const Chunk*>(packed), m, n, k, tile.row * BLOCK_M,
      tile.column * BLOCK_N};
  multiply_block(QuantizedGemm(QUANTIZED_ARGUMENTS).gemm, block, *wt::dynamic_shared<Shared>());
}
