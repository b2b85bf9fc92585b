// All that warptune assumes about XLA's foreign function interface, so that it builds without JAX.
// A test compares it with the header in jaxlib. A struct that XLA makes may go on after these
// fields.
#pragma once

#include <cstddef>
#include <cstdint>

namespace warptune::xla {

// The oldest version that has all of this. XLA refuses a handler that is newer than itself.
inline constexpr int kMajorVersion = 0, kMinorVersion = 1;

// The most that XLA's allocator can be asked for.
inline constexpr size_t kMaxAlignment = 16;

// X(name, enumerator, value)
#define WARPTUNE_XLA_CONSTANTS(X)                                 \
  X(kMetadataExtension, XLA_FFI_Extension_Metadata, 1)            \
  X(kStringAttribute, XLA_FFI_AttrType_STRING, 4)                 \
  X(kInvalidArgument, XLA_FFI_Error_Code_INVALID_ARGUMENT, 3)     \
  X(kResourceExhausted, XLA_FFI_Error_Code_RESOURCE_EXHAUSTED, 8) \
  X(kInternal, XLA_FFI_Error_Code_INTERNAL, 13)                   \
  X(kUnavailable, XLA_FFI_Error_Code_UNAVAILABLE, 14)

// X(client::DType, enumerator, value)
#define WARPTUNE_XLA_DTYPES(X)              \
  X(kF32, XLA_FFI_DataType_F32, 11)         \
  X(kBF16, XLA_FFI_DataType_BF16, 16)       \
  X(kF16, XLA_FFI_DataType_F16, 10)         \
  X(kF64, XLA_FFI_DataType_F64, 12)         \
  X(kF8E4M3, XLA_FFI_DataType_F8E4M3FN, 20) \
  X(kF8E5M2, XLA_FFI_DataType_F8E5M2, 19)   \
  X(kI8, XLA_FFI_DataType_S8, 2)            \
  X(kI16, XLA_FFI_DataType_S16, 3)          \
  X(kI32, XLA_FFI_DataType_S32, 4)          \
  X(kI64, XLA_FFI_DataType_S64, 5)          \
  X(kU8, XLA_FFI_DataType_U8, 6)            \
  X(kU16, XLA_FFI_DataType_U16, 7)          \
  X(kU32, XLA_FFI_DataType_U32, 8)          \
  X(kU64, XLA_FFI_DataType_U64, 9)          \
  X(kBool, XLA_FFI_DataType_PRED, 1)

#define X(name, enumerator, value) inline constexpr int name = value;
WARPTUNE_XLA_CONSTANTS(X)
#undef X

struct Context;
struct Status;  // Null is success. Whoever receives any other must pass it on or destroy it.

struct Extension {
  size_t struct_size;
  int type;
  Extension* next;
};

// Most structs begin with it.
struct Header {
  size_t struct_size;
  Extension* extensions = nullptr;
};

struct Version {
  Header header;
  int major_version, minor_version;
};

struct Metadata {
  size_t struct_size;
  Version version;
  uint32_t traits;
};

struct MetadataExtension {
  Extension extension;
  Metadata* metadata;
};

struct Text {
  const char* data;
  size_t size;
};

// Dense and row-major.
struct Buffer {
  Header header;
  int dtype;
  void* data;
  int64_t rank;
  const int64_t* dims;
};

struct Buffers {
  Header header;
  int64_t size;
  const int* types;
  Buffer* const* buffers;
};

struct Attributes {
  Header header;
  int64_t size;
  const int* types;
  Text* const* names;
  void* const* values;
};

struct CreateStatusArguments {
  Header header{sizeof(CreateStatusArguments)};
  const char* message;
  int code;
};

struct DestroyStatusArguments {
  Header header{sizeof(DestroyStatusArguments)};
  Status* status;
};

struct StreamArguments {
  Header header{sizeof(StreamArguments)};
  Context* context;
  void* stream = nullptr;
};

struct OrdinalArguments {
  Header header{sizeof(OrdinalArguments)};
  Context* context;
  int32_t ordinal = 0;
};

struct AllocateArguments {
  Header header{sizeof(AllocateArguments)};
  Context* context;
  size_t size, alignment;
  void* data = nullptr;
};

struct FreeArguments {
  Header header{sizeof(FreeArguments)};
  Context* context;
  size_t size;
  void* data;
};

struct Api {
  Header header;
  Version version;
  const void* internal;
  Status* (*create_status)(CreateStatusArguments*);
  void* status_message;
  void (*destroy_status)(DestroyStatusArguments*);
  void* register_handler;
  Status* (*stream)(StreamArguments*);
  void* for_state[4];
  Status* (*allocate)(AllocateArguments*);
  Status* (*free)(FreeArguments*);
  void* for_threads_and_runs[6];
  Status* (*ordinal)(OrdinalArguments*);
};

struct CallFrame {
  Header header;
  const Api* api;
  Context* context;
  int stage;
  Buffers operands, results;
  Attributes attributes;
};

using Handler = Status*(CallFrame* frame);

}  // namespace warptune::xla
