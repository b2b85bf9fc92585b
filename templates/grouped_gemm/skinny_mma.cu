#include "groups.cuh"

#include "../gemm/skinny_mma.cu"
