// cuTensorMapEncodeTiled, with the checks that cuda.h documents.
#include <cstring>

#include "emulator/driver/entry.h"
#include "emulator/machine/tensor_map.h"

namespace warptune::emulator {
namespace {

void RequireOfMap(bool holds, const char* rule) {
  if (!holds) Fail(Status::kInvalidValue, "invalid tensor map: %s", rule);
}

// By CUtensorMapDataType. Those past the thirteenth are packed types that came after Hopper.
Type TensorElementType(unsigned data_type) {
  constexpr Type kTypes[] = {
      {Type::kUnsigned, 8}, {Type::kUnsigned, 16}, kU32, kS32, kU64, kS64, kF16, kF32, kF64, kBf16};
  RequireOfMap(data_type < 13, "the data type must be one that sm_90 has");
  if (data_type >= std::size(kTypes)) {
    Fail(Status::kNotSupported, "the emulator has no tensor maps that round or flush their data");
  }
  return kTypes[data_type];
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
    RequireOfMap(address % 16 == 0, "the tensor must be aligned to 16 bytes");
    RequireOfMap(interleave <= 2 && swizzle <= 3 && l2_promotion <= 3 && fill <= 1,
                 "the interleave, swizzle, L2 promotion and fill must be ones that sm_90 has");
    RequireOfMap(interleave == 0 || rank >= 3, "an interleaved tensor must have rank 3 or more");
    if (interleave != 0) Fail(Status::kNotSupported, "the emulator has no interleaved tensor maps");

    TensorMap map{.address = address,
                  .type = TensorElementType(data_type),
                  .rank = static_cast<uint8_t>(rank),
                  .swizzle_bytes = static_cast<uint8_t>(swizzle == 0 ? 0 : 16 << swizzle),
                  .fills_nan = fill != 0};
    uint64_t box_bytes = map.type.bytes();
    for (uint32_t i = 0; i < rank; ++i) {
      RequireOfMap(sizes[i] >= 1 && sizes[i] <= 1UL << 32, "each size must be from 1 to 2^32");
      RequireOfMap(box[i] >= 1 && box[i] <= 256, "each side of the box must be from 1 to 256");
      RequireOfMap(steps[i] >= 1 && steps[i] <= 8, "each element stride must be from 1 to 8");
      RequireOfMap(i == 0 || (stride_bytes[i - 1] % 16 == 0 && stride_bytes[i - 1] < 1UL << 40),
                   "each stride must be a multiple of 16 below 2^40");
      map.sizes[i] = sizes[i];
      map.stride_bytes[i] = i == 0 ? map.type.bytes() : stride_bytes[i - 1];
      map.box[i] = box[i];
      map.steps[i] = i == 0 ? 1 : steps[i];
      box_bytes *= (box[i] + map.steps[i] - 1) / map.steps[i];
    }
    const uint32_t row_bytes = box[0] * map.type.bytes();
    RequireOfMap(row_bytes % 16 == 0, "a row of the box must be a multiple of 16 bytes");
    RequireOfMap(swizzle == 0 || row_bytes <= map.swizzle_bytes,
                 "a row of the box must be no wider than the swizzle");
    RequireOfMap(box_bytes <= static_cast<uint64_t>(device.model.shared_bytes_per_multiprocessor),
                 "the box must fit in shared memory");
    RequireOfMap(!map.fills_nan || map.type.is_float(), "only floats can be filled with NaN");
    std::memset(out, 0, TensorMap::kBytes);
    std::memcpy(out, &map, sizeof map);
  });
}

}  // namespace warptune::emulator
