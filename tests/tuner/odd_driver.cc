// The emulator, with one oddity of a real driver's. It is linked to it, and overrides a function.
#include <dlfcn.h>
#include <unistd.h>

#include <cstring>

namespace {

template <class Function>
Function* Emulators(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" {

#ifdef BEFORE_CUDA_12_3
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  constexpr int kLastAttribute = 132, kInvalidValue = 1;
  if (attribute > kLastAttribute) return kInvalidValue;
  return Emulators(cuDeviceGetAttribute, __func__)(value, attribute, device);
}
#endif

#ifdef ENDLESS_HOLD
static bool has_hold = false;

int cuModuleGetFunction(void** function, void* module, const char* name) {
  has_hold |= std::strcmp(name, "wt_hold") == 0;
  return Emulators(cuModuleGetFunction, __func__)(function, module, name);
}

int cuStreamSynchronize(void* stream) {
  while (has_hold) pause();
  return Emulators(cuStreamSynchronize, __func__)(stream);
}
#endif

#ifdef PASSES_FOR_REAL
// Its results are therefore sampled, raced and exported as a GPU's are.
int cuDeviceGetName(char* name, int size, int /*device*/) {
  std::strncpy(name, "Stand-in for a GPU", size);
  return 0;
}

// A launch has ended when it returns, so the timer has no stream to hold and no cache to flush.
static void *hold = nullptr, *evict = nullptr;

int cuModuleGetFunction(void** function, void* module, const char* name) {
  const int status = Emulators(cuModuleGetFunction, __func__)(function, module, name);
  if (std::strcmp(name, "wt_hold") == 0) hold = *function;
  if (std::strcmp(name, "wt_evict") == 0) evict = *function;
  return status;
}

int cuLaunchKernel(void* function, unsigned x, unsigned y, unsigned z, unsigned threads_x,
                   unsigned threads_y, unsigned threads_z, unsigned shared_bytes, void* stream,
                   void** arguments, void** extra) {
  if (function == hold || function == evict) return 0;
  return Emulators(cuLaunchKernel, __func__)(function, x, y, z, threads_x, threads_y, threads_z,
                                             shared_bytes, stream, arguments, extra);
}

int cuEventQuery(void* /*event*/) {
  constexpr int kNotReady = 600;
  return kNotReady;
}
#endif
}
