#define PAGED_ATTENTION 1
#include "../attention/cpu_flash.cu"
