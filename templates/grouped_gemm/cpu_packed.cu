#include "groups.cuh"

#include "../gemm/cpu_packed.cu"
