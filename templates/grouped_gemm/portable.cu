#include "groups.cuh"

#include "../gemm/portable.cu"
