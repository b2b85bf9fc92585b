#define PAGED_ATTENTION 1
#include "../attention/portable.cu"
