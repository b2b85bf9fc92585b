#define PACKED_ATTENTION 1
#include "../attention/mma.cu"
