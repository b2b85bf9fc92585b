#include "groups.cuh"

#include "../gemm/cpu_dot.cu"
