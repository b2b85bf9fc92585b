// Entry points for errors, devices and contexts.
#include <algorithm>
#include <cstdio>

#include "emulator/driver/entry.h"

namespace warptune::emulator {
namespace {

constexpr int kDriverVersion = 13000;

struct StatusText {
  Status status;
  const char* name;
  const char* text;
};

constexpr StatusText kStatusTexts[] = {
    {Status::kSuccess, "CUDA_SUCCESS", "no error"},
    {Status::kInvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {Status::kOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {Status::kNotInitialized, "CUDA_ERROR_NOT_INITIALIZED", "not initialised"},
    {Status::kDeviceUnavailable, "CUDA_ERROR_DEVICE_UNAVAILABLE", "busy or unavailable"},
    {Status::kInvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "invalid device"},
    {Status::kInvalidImage, "CUDA_ERROR_INVALID_IMAGE", "invalid image"},
    {Status::kInvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "invalid context"},
    {Status::kNoBinaryForGpu, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no image for this device"},
    {Status::kInvalidPtx, "CUDA_ERROR_INVALID_PTX", "invalid PTX"},
    {Status::kInvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid handle"},
    {Status::kIllegalState, "CUDA_ERROR_ILLEGAL_STATE", "illegal state"},
    {Status::kNotFound, "CUDA_ERROR_NOT_FOUND", "symbol not found"},
    {Status::kNotReady, "CUDA_ERROR_NOT_READY", "not ready"},
    {Status::kIllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS", "illegal memory access"},
    {Status::kLaunchOutOfResources, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "too many resources"},
    {Status::kLaunchTimeout, "CUDA_ERROR_LAUNCH_TIMEOUT", "the launch timed out"},
    {Status::kAssert, "CUDA_ERROR_ASSERT", "assertion failed"},
    {Status::kIllegalInstruction, "CUDA_ERROR_ILLEGAL_INSTRUCTION", "illegal instruction"},
    {Status::kMisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"},
    {Status::kLaunchFailed, "CUDA_ERROR_LAUNCH_FAILED", "the launch failed"},
    {Status::kNotSupported, "CUDA_ERROR_NOT_SUPPORTED", "not supported"},
    {Status::kCaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "not while capturing"},
    {Status::kCaptureInvalidated, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "the capture is ruined"},
    {Status::kCaptureImplicit, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "waits for a captured stream"},
    {Status::kCaptureWrongThread, "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", "the wrong thread"},
    {Status::kInvalidClusterSize, "CUDA_ERROR_INVALID_CLUSTER_SIZE", "invalid cluster size"},
    {Status::kUnknown, "CUDA_ERROR_UNKNOWN", "unknown error"},
};

// Unguarded, so that asking about a failure does not replace it.
Status DescribeStatus(Status status, const char* StatusText::* field, const char** out) {
  if (out == nullptr) return Status::kInvalidValue;
  const auto* found = std::ranges::find(kStatusTexts, status, &StatusText::status);
  *out = found == std::end(kStatusTexts) ? nullptr : found->*field;
  return *out == nullptr ? Status::kInvalidValue : Status::kSuccess;
}

}  // namespace

WARPTUNE_EXPORT Status cuGetErrorName(Status status, const char** name) {
  return DescribeStatus(status, &StatusText::name, name);
}

WARPTUNE_EXPORT Status cuGetErrorString(Status status, const char** text) {
  const Status result = DescribeStatus(status, &StatusText::text, text);
  if (text != nullptr && LatestErrorText(status) != nullptr) *text = LatestErrorText(status);
  return result;
}

WARPTUNE_EXPORT Status cuInit(unsigned flags) {
  return Guarded([&] {
    if (flags != 0) Fail(Status::kInvalidValue, "cuInit takes no flags");
    Driver::Initialize();
  });
}

WARPTUNE_EXPORT Status cuDriverGetVersion(int* version) {
  return Guarded([&] { NotNull(version) = kDriverVersion; });
}

WARPTUNE_EXPORT Status cuDeviceGetCount(int* count) {
  return Guarded([&] { NotNull(count) = Driver::Get().devices.size(); });
}

WARPTUNE_EXPORT Status cuDeviceGet(int* device, int ordinal) {
  return Guarded([&] { NotNull(device) = Driver::Get().At(ordinal).ordinal; });
}

WARPTUNE_EXPORT Status cuDeviceGetName(char* name, int length, int device) {
  return Guarded([&] {
    std::snprintf(&NotNull(name), std::max(length, 0), "%s", Driver::Get().At(device).model.name);
  });
}

WARPTUNE_EXPORT Status cuDeviceGetUuid_v2(std::array<char, 16>* uuid, int device) {
  return Guarded([&] {
    NotNull(uuid) = {'e', 'm', 'u', 'l', 'a', 't', 'e', 'd'};
    // Like a real one, it does not depend on the order in which a process sees the GPUs.
    Driver& driver = Driver::Get();
    const auto architecture = driver.At(device).model.architecture;
    (*uuid)[14] = static_cast<char>(architecture);
    for (int earlier = 0; earlier < device; ++earlier) {
      if (driver.At(earlier).model.architecture == architecture) ++(*uuid)[15];
    }
  });
}

WARPTUNE_EXPORT Status cuDeviceTotalMem_v2(size_t* bytes, int device) {
  return Guarded([&] { NotNull(bytes) = Driver::Get().At(device).model.memory_bytes; });
}

WARPTUNE_EXPORT Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  return Guarded([&] {
    Driver& driver = Driver::Get();
    NotNull(value) = driver.sharing.Attribute(attribute).value_or(
        driver.At(device).model.Attribute(attribute, device));
  });
}

WARPTUNE_EXPORT Status cuDevicePrimaryCtxRetain(Handle* context, int ordinal) {
  return Guarded([&] {
    Driver& driver = Driver::Get();
    Device& device = driver.At(ordinal);
    NotNull(context) = device.handle();
    const std::lock_guard lock(device.mutex);
    if (device.references == 0) device.claim = driver.sharing.Claim(ordinal);
    if (device.references++ != 0) return;
    device.context_id = device.NewHandle();
    device.context.emplace(device.model, ordinal,
                           std::min(device.model.memory_bytes, driver.memory_limit_bytes),
                           driver.seed);
  });
}

WARPTUNE_EXPORT Status cuDevicePrimaryCtxRelease_v2(int ordinal) {
  return Guarded([&] {
    Device& device = Driver::Get().At(ordinal);
    const std::lock_guard lock(device.mutex);
    if (device.references == 0) Fail(Status::kInvalidContext, "the context is not retained");
    if (--device.references != 0) return;
    device.context.reset();
    device.claim.reset();
  });
}

WARPTUNE_EXPORT Status cuCtxSetCurrent(Handle context) {
  return Guarded([&] {
    const std::deque<Device>& devices = Driver::Get().devices;
    if (context != 0 && std::ranges::count(devices, context, &Device::handle) == 0) {
      Fail(Status::kInvalidContext, "%#lx is not a context", context);
    }
    CurrentContext() = context;
  });
}

WARPTUNE_EXPORT Status cuCtxGetCurrent(Handle* context) {
  return Guarded([&] {
    Driver::Get();
    NotNull(context) = CurrentContext();
  });
}

WARPTUNE_EXPORT Status cuCtxGetDevice(int* ordinal) {
  return InContext([&](Device& device, Context&) { NotNull(ordinal) = device.ordinal; });
}

WARPTUNE_EXPORT Status cuCtxGetId(Handle context, uint64_t* id) {
  const auto identify = [&](Device& device, Context&) { NotNull(id) = device.context_id; };
  return context == 0 ? InContext(identify) : InContext(context, identify);
}

WARPTUNE_EXPORT Status cuCtxSynchronize() {
  return InContext([](Device&, Context& context) {
    context.RuinCaptures("cuCtxSynchronize", [](const Stream&) { return true; });
    context.Synchronize();
  });
}

}  // namespace warptune::emulator
