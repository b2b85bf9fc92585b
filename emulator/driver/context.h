#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "emulator/driver/launch.h"
#include "emulator/driver/model.h"
#include "emulator/driver/module.h"
#include "emulator/driver/stream.h"
#include "emulator/error.h"
#include "emulator/machine/global_memory.h"

namespace warptune::emulator {

// Streams, events and modules are named by numbers that are never reused, so that a stale handle
// is an error and not a crash. The device's ordinal plus one is in the top bits, and a function's
// index plus one is added to its module's handle.
using Handle = uintptr_t;
inline constexpr int kHandleDeviceShift = 56;
inline constexpr Handle kHandleStep = 1 << 20;

template <typename T>
class HandleTable {
 public:
  explicit HandleTable(const char* kind) : kind_(kind) {}

  template <typename... Arguments>
  Handle Add(Handle handle, Arguments&&... arguments) {
    objects_.try_emplace(handle, std::forward<Arguments>(arguments)...);
    return handle;
  }
  T& At(Handle handle) {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) Fail(Status::kInvalidHandle, "there is no %s %#lx", kind_, handle);
    return found->second;
  }
  void Remove(Handle handle) {
    At(handle);
    objects_.erase(handle);
  }
  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }

 private:
  const char* kind_;
  std::map<Handle, T> objects_;
};

struct Event {
  bool timed = true;
  std::optional<uint64_t> cycle;  // When it was recorded.
  bool queried = false;
};

// A device's primary context. Not thread-safe: its device's mutex guards it.
class Context {
 public:
  Context(const Model& model, int ordinal, uint64_t memory_bytes, uint64_t seed);

  const Model& model() const { return model_; }
  GlobalMemory& memory() { return memory_; }
  HandleTable<Stream>& streams() { return streams_; }
  HandleTable<Event>& events() { return events_; }
  HandleTable<Module>& modules() { return modules_; }
  HandleTable<Graph>& graphs() { return graphs_; }
  HandleTable<Graph>& executables() { return executables_; }
  Kernel& FindKernel(Handle function);

  // These two accept the default streams too. Null if the stream is not being captured.
  Capture* CaptureOf(Handle stream);
  // Does the work now, or adds it to the stream's capture.
  void Submit(Handle stream, const Work& work);
  // If any stream that `conflicts` is being captured, this invalidates those and throws.
  void RuinCaptures(const char* call, const std::function<bool(const Stream&)>& conflicts,
                    Status status = Status::kCaptureUnsupported);
  // For a call that may synchronise, which only the capture modes can permit.
  void CheckUnsafeCall(const char* call);

  // Throws the finding that broke this context, if there was one.
  void CheckHealthy() const;
  // A finding is not thrown here but by the calls that follow, as a real launch's would be.
  void Run(Handle stream, Handle function, Launch launch);
  // Hands the finding over, if there is one, and so mends the context.
  std::optional<Error> TakeFinding() { return std::exchange(finding_, std::nullopt); }
  uint64_t cycle() const { return cycle_; }
  // The bytes of a copy or fill, whose time is added to the clock.
  uint8_t* Transfer(uint64_t address, uint64_t bytes);
  void Fill(uint64_t address, uint64_t bytes, uint8_t value);

  void Record(Event& event);
  // The host has seen the device get this far, or to the end of its work.
  void Synchronize(uint64_t cycle) { synchronized_cycle_ = std::max(synchronized_cycle_, cycle); }
  void Synchronize() { Synchronize(cycle_); }
  bool Reached(const Event& event) const { return event.cycle.value_or(0) <= synchronized_cycle_; }
  // The first query of an event that nobody has waited for says that it is still pending.
  bool Query(Event& event);

 private:
  [[noreturn]] void RefuseRange(uint64_t address, uint64_t bytes) const;

  const Model& model_;
  GlobalMemory memory_;
  HandleTable<Stream> streams_{"stream"};
  HandleTable<Event> events_{"event"};
  HandleTable<Module> modules_{"module"};
  HandleTable<Graph> graphs_{"graph"};
  HandleTable<Graph> executables_{"executable graph"};
  std::map<Handle, OverlapDetector> overlap_detectors_;  // By stream.
  std::optional<Error> finding_;
  uint64_t seed_;
  uint64_t cycle_ = 0, synchronized_cycle_ = 0;
};

}  // namespace warptune::emulator
