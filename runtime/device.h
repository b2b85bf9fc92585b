#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "runtime/executor.h"

namespace warptune {

// One timed run.
struct Sample {
  double time_us = 0;
  double clock_mhz = 0;    // 0 if unknown
  bool contended = false;  // something else had the device for part of the time
};

// Device memory, at least 256-byte aligned.
using Allocation = std::unique_ptr<std::byte[], std::function<void(std::byte*)>>;

// An open device with one stream of work, for use by the thread that opened it. Work may be
// asynchronous, so any later call can throw the KernelError of an earlier launch.
class Device {
 public:
  virtual ~Device() = default;

  virtual Executor& executor() const = 0;
  const v1::Device& info() const { return executor().info(); }
  virtual uint64_t FreeBytes() = 0;

  virtual Allocation Allocate(size_t bytes) = 0;
  void Fill(std::byte* to, uint8_t value, size_t bytes) {
    executor().Fill(to, value, bytes, {stream()});
  }
  void Copy(std::byte* to, const std::byte* from, size_t bytes) {
    executor().Copy(to, from, bytes, {stream()});
  }

  // These two return when the copy is done.
  virtual void Upload(std::byte* to, std::span<const std::byte> from) = 0;
  virtual void Download(std::span<std::byte> to, const std::byte* from) = 0;

  std::unique_ptr<Module> Load(const std::string& code) { return executor().Load(code); }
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

// The name of the backend in such a key. That of another node may be unknown here.
std::string_view BackendInKey(std::string_view device_key);

}  // namespace warptune
