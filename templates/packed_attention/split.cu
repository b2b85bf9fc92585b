#define PACKED_ATTENTION 1
#include "../attention/split.cu"
