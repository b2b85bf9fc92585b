#include "groups.cuh"

#include "../gemm/cpu_direct.cu"
