#include "groups.cuh"

#include "../gemm/skinny.cu"
