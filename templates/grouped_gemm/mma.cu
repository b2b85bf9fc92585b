#include "groups.cuh"

#include "../gemm/mma.cu"
