#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "runtime/dtype.h"
#include "warptune/v1/facts.pb.h"

namespace warptune {

// An error that a kernel caused. After a CRASH or a TIMEOUT the device is unusable in this process.
class KernelError : public Error {
 public:
  KernelError(v1::Failure::Kind kind, const std::string& message)
      : Error(Code::kFailed, message), kind_(kind) {}

  v1::Failure::Kind kind() const { return kind_; }

 private:
  v1::Failure::Kind kind_;
};

using Dim3 = std::array<uint32_t, 3>;

struct Geometry {
  Dim3 grid{1, 1, 1};
  Dim3 block{1, 1, 1};
  Dim3 cluster{1, 1, 1};
  uint32_t shared_bytes = 0;
};

struct TensorMapLayout {
  const DType* dtype;
  std::vector<int64_t> dims, strides, box;  // in elements, outermost first
  uint32_t swizzle_bytes;
};

struct alignas(64) TensorMap {
  std::byte opaque[128];
};

// One timed run.
struct Sample {
  double time_us = 0;
  double clock_mhz = 0;    // 0 if unknown
  bool contended = false;  // something else had the device for part of the time
};

// Device memory, at least 256-byte aligned.
using Allocation = std::unique_ptr<std::byte[], std::function<void(std::byte*)>>;

// Loaded code. It must not outlive its device.
class Module {
 public:
  virtual ~Module() = default;

  // A handle for Device::Enqueue, ready for launches of this geometry and valid with the module.
  virtual void* Prepare(const std::string& entry, const Geometry& geometry) = 0;

  // The device memory of a __constant__ variable.
  virtual std::span<std::byte> Variable(const std::string& name) = 0;
};

// An open device with one stream of work, for use by the thread that opened it. Work may be
// asynchronous, so any later call can throw the KernelError of an earlier launch.
class Device {
 public:
  virtual ~Device() = default;

  virtual const v1::Device& info() const = 0;
  virtual uint64_t FreeBytes() = 0;

  virtual Allocation Allocate(size_t bytes) = 0;
  virtual void Fill(std::byte* to, uint8_t value, size_t bytes) = 0;
  virtual void Copy(std::byte* to, const std::byte* from, size_t bytes) = 0;

  // These two return when the copy is done.
  virtual void Upload(std::byte* to, std::span<const std::byte> from) = 0;
  virtual void Download(std::span<std::byte> to, const std::byte* from) = 0;

  virtual std::unique_ptr<Module> Load(const std::string& code) = 0;
  virtual TensorMap EncodeTensorMap(std::byte* data, const TensorMapLayout& layout) = 0;

  // `arguments` points to each of the entry's parameters.
  virtual void Enqueue(void* function, const Geometry& geometry, void** arguments) = 0;
  virtual void Synchronize() = 0;

  // The driver's handle of a GPU's stream, for another library to enqueue on. Null on a CPU.
  virtual void* stream() const { return nullptr; }

  // Gives a GPU the code of <warptune/hold.cuh>. Without it, times include launch overhead.
  virtual void UseHoldKernel(const std::string& /*code*/) {}

  // Runs once what `enqueue` enqueues, and times it.
  virtual Sample Time(const std::function<void()>& enqueue, v1::CacheMode cache) = 0;
};

// Opens "cpu", "cuda:0", "hip:1"…. Throws Unavailable if there is no such device.
std::unique_ptr<Device> OpenDevice(const std::string& id);

// What results are filed under: the properties that decide speed, and no ordinal or GPU name.
std::string DeviceKey(const v1::Device& device);

}  // namespace warptune
