#pragma once

// All that warptune assumes about NVRTC and hiprtc. The tests expand these tables against the
// vendors' real headers.

#include <cstddef>

// X(member, NVRTC symbol, hiprtc symbol, signature)
#define WARPTUNE_RTC_FUNCTIONS(X)                                                      \
  X(version, nvrtcVersion, hiprtcVersion, int(int*, int*))                             \
  X(create, nvrtcCreateProgram, hiprtcCreateProgram,                                   \
    int(void**, const char*, const char*, int, const char**, const char**))            \
  X(destroy, nvrtcDestroyProgram, hiprtcDestroyProgram, int(void**))                   \
  X(compile, nvrtcCompileProgram, hiprtcCompileProgram, int(void*, int, const char**)) \
  X(log_size, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, int(void*, size_t*))    \
  X(log, nvrtcGetProgramLog, hiprtcGetProgramLog, int(void*, char*))                   \
  X(code_size, nvrtcGetCUBINSize, hiprtcGetCodeSize, int(void*, size_t*))              \
  X(code, nvrtcGetCUBIN, hiprtcGetCode, int(void*, char*))

// X(member, symbol, signature)
#define WARPTUNE_NVRTC_FUNCTIONS(X)                   \
  X(ptx_size, nvrtcGetPTXSize, int(void*, size_t*))   \
  X(ptx, nvrtcGetPTX, int(void*, char*))              \
  X(arch_count, nvrtcGetNumSupportedArchs, int(int*)) \
  X(archs, nvrtcGetSupportedArchs, int(int*))
