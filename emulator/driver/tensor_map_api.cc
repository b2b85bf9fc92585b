// cuTensorMapEncodeTiled, with the checks that cuda.h documents.
#include <cstring>

#include "emulator/driver/entry.h"
#include "emulator/machine/tensor_map.h"

namespace warptune::emulator {
namespace {

void RequireOfMap(bool holds, const char* rule) {
  if (!holds) Fail(Status::kInvalidValue, "invalid tensor map: %s", rule);
}

// CUtensorMapDataType orders three of the types differently from PTX.
uint16_t ElementOf(unsigned data_type) {
  return data_type == 8 || data_type == 9 ? data_type + 1
         : data_type == 10                ? TensorMap::kF32Flushed
                                          : TensorMap::Narrow(data_type);
}

}  // namespace

WARPTUNE_EXPORT Status cuTensorMapEncodeTiled(char* out, unsigned data_type, uint32_t rank,
                                              uint64_t address, const uint64_t* sizes,
                                              const uint64_t* stride_bytes, const uint32_t* box,
                                              const uint32_t* steps, unsigned interleave,
                                              unsigned swizzle, unsigned l2_promotion,
                                              unsigned fill) {
  return InContext([&](Device& device, Context&) {
    if (!device.model.has_clusters()) Fail(Status::kNotSupported, "tensor maps need sm_90");
    RequireOfMap(reinterpret_cast<uintptr_t>(&NotNull(out)) % TensorMap::kAlignment == 0,
                 "the map itself must be aligned to 64 bytes");
    RequireOfMap(rank >= 1 && rank <= TensorMap::kMaxRank, "the rank must be from 1 to 5");
    RequireOfMap(sizes != nullptr && box != nullptr && steps != nullptr &&
                     (rank == 1 || stride_bytes != nullptr),
                 "the sizes, strides, box and element strides must be given");
    RequireOfMap(l2_promotion <= 3, "the L2 promotion must be one that sm_90 has");

    TensorMap map{.address = address,
                  .rank = TensorMap::Narrow(rank),
                  .element = ElementOf(data_type),
                  .interleave = TensorMap::Narrow(interleave),
                  .swizzle = TensorMap::Narrow(swizzle),
                  .fill = TensorMap::Narrow(fill)};
    for (uint32_t i = 0; i < rank; ++i) {
      map.sizes[i] = sizes[i];
      map.stride_bytes[i] = i == 0 ? 0 : stride_bytes[i - 1];
      map.box[i] = TensorMap::Narrow(box[i]);
      map.steps[i] = TensorMap::Narrow(steps[i]);
    }
    if (const char* rule = map.BrokenRule()) RequireOfMap(false, rule);
    RequireOfMap(
        map.BoxBytes() <= static_cast<uint64_t>(device.model.shared_bytes_per_multiprocessor),
        "the box must fit in shared memory");
    if (const char* feature = map.MissingFeature()) {
      Fail(Status::kNotSupported, "the emulator cannot run %s", feature);
    }
    std::memset(out, 0, TensorMap::kBytes);
    std::memcpy(out, &map, sizeof map);
  });
}

}  // namespace warptune::emulator
