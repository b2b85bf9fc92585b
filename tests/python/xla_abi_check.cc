// It compiles only if xla_abi.h agrees with the header in jaxlib.
#include <xla/ffi/api/c_api.h>

#include "client/python/native/xla_abi.h"

using namespace warptune::xla;

#define X(name, enumerator, value) static_assert(enumerator == (value));
WARPTUNE_XLA_CONSTANTS(X)
WARPTUNE_XLA_DTYPES(X)
#undef X

static_assert(kMajorVersion == XLA_FFI_API_MAJOR && kMinorVersion <= XLA_FFI_API_MINOR);

#define FIELD(Ours, ours, Theirs, theirs)                                     \
  static_assert(offsetof(Ours, ours) == offsetof(XLA_FFI_##Theirs, theirs) && \
                sizeof(Ours::ours) == sizeof(XLA_FFI_##Theirs::theirs))

// For those that warptune makes, and those that other fields follow.
#define WHOLE(Ours, Theirs) static_assert(sizeof(Ours) == sizeof(XLA_FFI_##Theirs))

WHOLE(Extension, Extension_Base);
FIELD(Extension, type, Extension_Base, type);
FIELD(Header, struct_size, CallFrame, struct_size);
FIELD(Header, extensions, CallFrame, extension_start);

WHOLE(Version, Api_Version);
FIELD(Version, major_version, Api_Version, major_version);
FIELD(Version, minor_version, Api_Version, minor_version);
FIELD(Metadata, version, Metadata, api_version);
FIELD(Metadata, traits, Metadata, traits);
FIELD(MetadataExtension, metadata, Metadata_Extension, metadata);

FIELD(Text, data, ByteSpan, ptr);
FIELD(Text, size, ByteSpan, len);
FIELD(Buffer, dtype, Buffer, dtype);
FIELD(Buffer, data, Buffer, data);
FIELD(Buffer, rank, Buffer, rank);
FIELD(Buffer, dims, Buffer, dims);
FIELD(Buffers, size, Args, size);
FIELD(Buffers, buffers, Args, args);
FIELD(Buffers, size, Rets, size);
FIELD(Buffers, buffers, Rets, rets);
FIELD(Attributes, size, Attrs, size);
FIELD(Attributes, types, Attrs, types);
FIELD(Attributes, names, Attrs, names);
FIELD(Attributes, values, Attrs, attrs);
static_assert(sizeof(XLA_FFI_AttrType) == sizeof(int));

WHOLE(CreateStatusArguments, Error_Create_Args);
FIELD(CreateStatusArguments, message, Error_Create_Args, message);
FIELD(CreateStatusArguments, code, Error_Create_Args, errc);
WHOLE(DestroyStatusArguments, Error_Destroy_Args);
FIELD(DestroyStatusArguments, status, Error_Destroy_Args, error);
WHOLE(StreamArguments, Stream_Get_Args);
FIELD(StreamArguments, context, Stream_Get_Args, ctx);
FIELD(StreamArguments, stream, Stream_Get_Args, stream);
WHOLE(OrdinalArguments, DeviceOrdinal_Get_Args);
FIELD(OrdinalArguments, context, DeviceOrdinal_Get_Args, ctx);
FIELD(OrdinalArguments, ordinal, DeviceOrdinal_Get_Args, device_ordinal);
WHOLE(AllocateArguments, DeviceMemory_Allocate_Args);
FIELD(AllocateArguments, context, DeviceMemory_Allocate_Args, ctx);
FIELD(AllocateArguments, size, DeviceMemory_Allocate_Args, size);
FIELD(AllocateArguments, alignment, DeviceMemory_Allocate_Args, alignment);
FIELD(AllocateArguments, data, DeviceMemory_Allocate_Args, data);
WHOLE(FreeArguments, DeviceMemory_Free_Args);
FIELD(FreeArguments, context, DeviceMemory_Free_Args, ctx);
FIELD(FreeArguments, size, DeviceMemory_Free_Args, size);
FIELD(FreeArguments, data, DeviceMemory_Free_Args, data);

FIELD(Api, create_status, Api, XLA_FFI_Error_Create);
FIELD(Api, destroy_status, Api, XLA_FFI_Error_Destroy);
FIELD(Api, stream, Api, XLA_FFI_Stream_Get);
FIELD(Api, allocate, Api, XLA_FFI_DeviceMemory_Allocate);
FIELD(Api, free, Api, XLA_FFI_DeviceMemory_Free);
FIELD(Api, ordinal, Api, XLA_FFI_DeviceOrdinal_Get);

FIELD(CallFrame, api, CallFrame, api);
FIELD(CallFrame, context, CallFrame, ctx);
FIELD(CallFrame, operands, CallFrame, args);
FIELD(CallFrame, results, CallFrame, rets);
FIELD(CallFrame, attributes, CallFrame, attrs);
