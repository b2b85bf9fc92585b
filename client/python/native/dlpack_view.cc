#include <dlpack/dlpack.h>
#include <fmt/core.h>

#include <bit>

#include "client/python/native/view.h"

namespace warptune::python {

// Distributions still ship DLPack 0.6, so what DLPack 1.x adds to it is declared here.

struct DlpackVersion {
  uint32_t major, minor;
};

struct VersionedTensor {
  DlpackVersion version;
  void* manager;
  void (*deleter)(VersionedTensor*);
  uint64_t flags;
  DLTensor tensor;
};

struct ExchangeApi {
  DlpackVersion version;
  const ExchangeApi* older;
  void *allocate, *export_managed, *import_managed;
  int (*borrow)(void* object, DLTensor* tensor);  // may be null
  int (*current_stream)(DLDeviceType type, int32_t id, void** stream);
};

namespace {

using client::Backend;
using client::DType;

constexpr uint32_t kMajorVersion = 1;
constexpr uint64_t kReadOnlyFlag = 1, kCopiedFlag = 2;
constexpr uint8_t kBoolean = 6, kFloat8E4M3 = 10, kFloat8E5M2 = 12;

constexpr struct {
  uint8_t code, bits;
  DType dtype;
} kDlpackTypes[] = {
    {kDLFloat, 32, DType::kF32}, {kDLBfloat, 16, DType::kBF16},    {kDLFloat, 16, DType::kF16},
    {kDLFloat, 64, DType::kF64}, {kFloat8E4M3, 8, DType::kF8E4M3}, {kFloat8E5M2, 8, DType::kF8E5M2},
    {kDLInt, 8, DType::kI8},     {kDLUInt, 8, DType::kU8},         {kDLInt, 32, DType::kI32},
    {kDLUInt, 32, DType::kU32},  {kDLInt, 64, DType::kI64},        {kDLUInt, 64, DType::kU64},
    {kDLInt, 16, DType::kI16},   {kDLUInt, 16, DType::kU16},       {kBoolean, 8, DType::kBool},
};

DType DTypeOf(DLDataType type) {
  for (const auto& [code, bits, dtype] : kDlpackTypes) {
    if (type.code == code && type.bits == bits && type.lanes == 1) return dtype;
  }
  throw client::Error(client::Error::Code::kInvalidInput,
                      fmt::format("no kernel takes this dtype (DLPack's code {}, of {} bits)",
                                  type.code, type.bits * type.lanes));
}

client::Device DeviceOf(DLDevice device) {
  const auto ordinal = static_cast<uint8_t>(device.device_id);
  const int type = device.device_type;
  if (type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost) return {};
  if (ordinal == device.device_id) {
    if (type == kDLCUDA || type == kDLCUDAManaged) return {Backend::kCuda, ordinal};
    if (type == kDLROCM) return {Backend::kHip, ordinal};
  }
  throw client::Error(client::Error::Code::kInvalidInput,
                      fmt::format("no backend runs on this device (DLPack's type {}, number {})",
                                  type, device.device_id));
}

// CuPy divides a stride in bytes by an unsigned size, so that -1 comes as 2^62 - 1 for 4 bytes and
// as 2^63 - 1 for 2. Going back to bytes restores the sign, and leaves any true stride as it is.
int64_t SignedStride(int64_t stride, int element_bytes) {
  const int shift = std::countr_zero(static_cast<unsigned>(element_bytes));
  return stride << shift >> shift;
}

void Read(const DLTensor& from, client::Tensor& to) {
  to.data = static_cast<const std::byte*>(from.data) + from.byte_offset;
  to.dtype = DTypeOf(from.dtype);
  to.device = DeviceOf(from.device);
  for (int axis = 0; axis < from.ndim; ++axis) {
    to.dims.push_back(from.shape[axis]);
    if (from.strides != nullptr)
      to.strides.push_back(SignedStride(from.strides[axis], from.dtype.bits / 8));
  }
}

// Null if it is not a capsule of this name.
template <class Content>
const Content* Unwrap(const Ref& capsule, const char* name) {
  if (PyCapsule_IsValid(capsule.get(), name) == 0) return nullptr;
  return static_cast<const Content*>(PyCapsule_GetPointer(capsule.get(), name));
}

}  // namespace

const ExchangeApi* FindExchangeApi(const Ref& type) {
  constexpr const char* kAttribute = "__dlpack_c_exchange_api__";
  if (PyObject_HasAttrString(type.get(), kAttribute) == 0) return nullptr;
  const auto* api = Unwrap<ExchangeApi>(type.Attribute(kAttribute), "dlpack_exchange_api");
  while (api != nullptr && api->version.major != kMajorVersion) api = api->older;
  return api != nullptr && api->borrow != nullptr ? api : nullptr;
}

void ViewThroughExchangeApi(const ExchangeApi& api, PyObject* tensor, View& view) {
  DLTensor borrowed;
  if (api.borrow(tensor, &borrowed) != 0) throw PythonError{};
  Read(borrowed, view.tensor);
}

void* CurrentStream(const ExchangeApi& api, client::Device device) {
  void* stream = nullptr;
  const DLDeviceType type = device.backend == Backend::kHip ? kDLROCM : kDLCUDA;
  if (api.current_stream(type, device.ordinal, &stream) != 0) throw PythonError{};
  return stream;
}

// The capsule is never marked as used, so its own destructor returns the memory to the framework.
void ViewCapsule(Ref capsule, View& view) {
  if (const auto* versioned = Unwrap<VersionedTensor>(capsule, "dltensor_versioned")) {
    if (versioned->version.major != kMajorVersion) {
      Raise(PyExc_BufferError, fmt::format("DLPack {} is unknown", versioned->version.major));
    }
    Read(versioned->tensor, view.tensor);
    view.read_only = (versioned->flags & (kReadOnlyFlag | kCopiedFlag)) != 0;
  } else if (const auto* plain = Unwrap<DLManagedTensor>(capsule, "dltensor")) {
    Read(plain->dl_tensor, view.tensor);
  } else {
    Raise(PyExc_BufferError, "__dlpack__ did not return an unused DLPack capsule");
  }
  view.capsule = std::move(capsule);
}

}  // namespace warptune::python
