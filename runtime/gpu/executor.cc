#include "runtime/gpu/executor.h"

#include <algorithm>

#include "runtime/entry.h"

namespace warptune {
namespace {

void RequireCuda(const GpuDriver& driver, const char* feature) {
  if (!driver.is_cuda()) {
    throw KernelError(v1::Failure::LAUNCH_ERROR, fmt::format("the hip backend has no {}", feature));
  }
}

bool HasCluster(const Geometry& geometry) { return geometry.cluster != Dim3{1, 1, 1}; }

// A launch as CUDA describes one that has attributes.
class ExtendedLaunch {
 public:
  ExtendedLaunch(const Geometry& geometry, gpu::Handle stream)
      : config_{{geometry.grid[0], geometry.grid[1], geometry.grid[2]},
                {geometry.block[0], geometry.block[1], geometry.block[2]},
                geometry.shared_bytes,
                stream,
                attributes_.data(),
                0} {
    const auto [x, y, z] = geometry.cluster;
    if (HasCluster(geometry)) Add({gpu::kClusterDimension, {x, y, z}});
  }
  ExtendedLaunch(const ExtendedLaunch&) = delete;

  void Add(const gpu::LaunchAttribute& attribute) {
    attributes_.at(config_.attribute_count++) = attribute;
  }

  const gpu::LaunchConfig* config() const { return &config_; }

 private:
  std::array<gpu::LaunchAttribute, 2> attributes_{};
  gpu::LaunchConfig config_;
};

class GpuModule final : public Module {
 public:
  GpuModule(const GpuDriver& driver, uint32_t units, const std::string& code)
      : driver_(driver), units_(units), module_(nullptr, driver.module_unload), symbols_(code) {
    gpu::Handle module = nullptr;
    driver_.Check(driver_.module_load(&module, code.c_str()));
    module_.reset(module);
  }

  void* Prepare(const std::string& entry, const Geometry& geometry) override {
    gpu::Handle function = nullptr;
    // The likelier name is tried first, since ROCm 7 keeps the error of a failed call for the
    // application to find.
    const std::string symbol = symbols_.Of(entry);
    if (symbol == entry || driver_.module_function(&function, module_.get(), symbol.c_str()) != 0) {
      driver_.Check(driver_.module_function(&function, module_.get(), entry.c_str()));
    }
    if (driver_.is_cuda()) {
      // CUDA grants more than 48 KiB only on request. Earlier launches keep what they asked for.
      const auto wanted = static_cast<int>(geometry.shared_bytes);
      int granted = 0;
      driver_.Check(driver_.function_attribute(&granted, gpu::kMaxDynamicShared, function));
      if (wanted > granted) {
        driver_.Check(driver_.function_set_attribute(function, gpu::kMaxDynamicShared, wanted));
      }
    }
    return function;
  }

  uint32_t ResidentClusters(void* function, const Geometry& geometry) override {
    int count = 0;
    if (HasCluster(geometry)) {
      // A cluster cannot span two GPCs, and these differ in size, so only the driver can tell.
      RequireCuda(driver_, "clusters");
      const ExtendedLaunch launch(geometry, nullptr);
      driver_.Check(driver_.resident_clusters(&count, function, launch.config()));
      return count;
    }
    const auto threads =
        static_cast<int>(geometry.block[0] * geometry.block[1] * geometry.block[2]);
    driver_.Check(driver_.resident_blocks(&count, function, threads, geometry.shared_bytes));
    return count * units_;
  }

  std::span<std::byte> Variable(const std::string& name) override {
    void* address = nullptr;
    size_t bytes = 0;
    if (driver_.module_variable(&address, &bytes, module_.get(), name.c_str()) != 0) {
      throw KernelError(v1::Failure::LAUNCH_ERROR, "there is no __constant__ variable " + name);
    }
    return {static_cast<std::byte*>(address), bytes};
  }

 private:
  const GpuDriver& driver_;
  uint32_t units_;
  gpu::Owned module_;
  EntrySymbols symbols_;
};

int MapDataType(const DType& dtype) {
  if (dtype.name == "f16") return gpu::kMapFloat16;
  if (dtype.name == "bf16") return gpu::kMapBfloat16;
  if (dtype.name == "f32") return gpu::kMapFloat32;
  if (dtype.bytes == 2) return gpu::kMapUint16;
  return dtype.bytes == 1 ? gpu::kMapUint8 : dtype.bytes == 4 ? gpu::kMapUint32 : gpu::kMapUint64;
}

int MapSwizzle(uint32_t bytes) {
  if (bytes == 0) return gpu::kMapNoSwizzle;
  return bytes == 32 ? gpu::kMapSwizzle32 : bytes == 64 ? gpu::kMapSwizzle64 : gpu::kMapSwizzle128;
}

// Blackwell's TMA may fetch past the end of a tensor when bit 85 of its map is set, which faults in
// a small allocation. Some drivers set it for tensors under 128 KiB. Clearing it is NVIDIA's
// remedy.
void MendSmallMap(TensorMap& map, const TensorMapLayout& layout) {
  constexpr uint64_t kSmallBytes = 128 << 10;
  constexpr int kBit = 85;
  uint64_t last_element = 0;
  for (size_t axis = 0; axis < layout.dims.size(); ++axis) {
    last_element += (layout.dims[axis] - 1) * layout.stride_bytes[axis];
  }
  if (last_element + layout.dtype->bytes < kSmallBytes) {
    map.opaque[kBit / 8] &= ~std::byte{1 << kBit % 8};
  }
}

class GpuExecutor final : public Executor {
 public:
  GpuExecutor(const GpuDriver& driver, int ordinal)
      : driver_(driver),
        info_(driver.DescribeDevice(ordinal)),
        // Before CUDA 12.3, a graph had no edge for an overlapping launch.
        can_overlap_(info_.capability() >= 90 && driver.Version() >= std::pair(12, 3)) {}

  const v1::Device& info() const override { return info_; }

  std::unique_ptr<Module> Load(const std::string& code) override {
    return std::make_unique<GpuModule>(driver_, info_.units(), code);
  }

  void EncodeTensorMap(TensorMap& map, std::byte* data, const TensorMapLayout& layout) override {
    RequireCuda(driver_, "tensor maps");
    // The driver refuses a higher rank, and wants no stride for the innermost dimension.
    constexpr uint32_t kSteps[] = {1, 1, 1, 1, 1};
    driver_.Check(driver_.tensor_map_encode(
        &map, MapDataType(*layout.dtype), layout.dims.size(), data, layout.dims.data(),
        layout.stride_bytes.data() + 1, layout.box.data(), kSteps, gpu::kMapNoInterleave,
        MapSwizzle(layout.swizzle_bytes), gpu::kMapPromote256, gpu::kMapFillZeros));
    if (info_.capability() >= 100) MendSmallMap(map, layout);
  }

  void Fill(std::byte* to, uint8_t value, size_t bytes, const WorkQueue& queue) override {
    if (bytes > 0) driver_.Check(driver_.fill(to, value, bytes, queue.stream));
  }

  void Copy(std::byte* to, const std::byte* from, size_t bytes, const WorkQueue& queue) override {
    if (bytes > 0) driver_.Check(driver_.copy(to, from, bytes, queue.stream));
  }

  void Enqueue(void* function, const Geometry& geometry, void** arguments,
               const WorkQueue& queue) override {
    const bool overlaps = geometry.overlaps && can_overlap_;
    if (!overlaps && !HasCluster(geometry)) {
      const Dim3 &grid = geometry.grid, &block = geometry.block;
      driver_.Check(driver_.launch(function, grid[0], grid[1], grid[2], block[0], block[1],
                                   block[2], geometry.shared_bytes, queue.stream, arguments,
                                   nullptr));
      return;
    }
    RequireCuda(driver_, "clusters");
    ExtendedLaunch launch(geometry, queue.stream);
    if (overlaps) launch.Add({gpu::kOverlapsPrevious, {1}});
    driver_.Check(driver_.launch_ex(launch.config(), function, arguments, nullptr));
  }

 private:
  const GpuDriver& driver_;
  v1::Device info_;
  bool can_overlap_;
};

}  // namespace

std::unique_ptr<Executor> MakeGpuExecutor(const GpuDriver& driver, int ordinal) {
  return std::make_unique<GpuExecutor>(driver, ordinal);
}

}  // namespace warptune
