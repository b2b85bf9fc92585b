#include "emulator/driver/context.h"

#include <utility>

namespace warptune::emulator {
namespace {

// Virtual time. It is the same on every run and grows with the work, and that is all it means.
constexpr uint64_t kCyclesPerLaunch = 2000;
constexpr uint64_t kCyclesPerEvent = 100;
constexpr uint64_t kBytesPerCycle = 1024;

constexpr Handle kLastDefaultStream = 2;  // Null, the legacy stream and the per-thread stream.

// Devices have disjoint addresses, so that one's pointer means nothing to another.
uint64_t FirstAddress(int ordinal) { return (ordinal + 1UL) << 56; }

}  // namespace

Context::Context(const Model& model, int ordinal, uint64_t memory_bytes, uint64_t seed)
    : model_(model), memory_(FirstAddress(ordinal), memory_bytes), seed_(seed) {}

Kernel& Context::FindKernel(Handle function) {
  const size_t index = function % kHandleStep - 1;
  std::vector<Kernel>& kernels = modules_.At(function - function % kHandleStep).kernels();
  if (index >= kernels.size()) Fail(Status::kInvalidHandle, "there is no function %#lx", function);
  return kernels[index];
}

Capture* Context::CaptureOf(Handle stream) {
  if (stream <= kLastDefaultStream) return nullptr;
  std::optional<Capture>& capture = streams_.At(stream).capture;
  return capture ? &*capture : nullptr;
}

void Context::Submit(Handle stream, const Work& work) {
  if (Capture* capture = CaptureOf(stream)) {
    if (capture->invalidated)
      Fail(Status::kCaptureInvalidated, "an earlier call ruined the capture");
    capture->graph.push_back(work);
    return;
  }
  if (stream < kLastDefaultStream) {
    RuinCaptures("work on the legacy stream", &Stream::blocking, Status::kCaptureImplicit);
  }
  work(*this);
}

void Context::RuinCaptures(const char* call, const std::function<bool(const Stream&)>& conflicts,
                           Status status) {
  bool ruined = false;
  for (auto& [handle, stream] : streams_) {
    if (stream.capture && conflicts(stream)) ruined = stream.capture->invalidated = true;
  }
  if (ruined) Fail(status, "%s is not allowed while a stream is being captured", call);
}

void Context::CheckUnsafeCall(const char* call) {
  RuinCaptures(call, [](const Stream& stream) { return stream.capture->Restricts(); });
}

void Context::CheckHealthy() const {
  if (finding_) throw Error(*finding_);
}

void Context::Run(Handle stream, Handle function, Launch launch) {
  // This throws if a graph has outlived the module.
  const Kernel& kernel = FindKernel(function);
  OverlapDetector& detector = overlap_detectors_[stream];
  detector.BeginLaunch(launch.overlaps);
  // Following every access is slow, and most modules have no use for it.
  if (kernel.may_be_overlapped) launch.overlap_detector = &detector;
  launch.start_cycle = cycle_ + kCyclesPerLaunch;
  launch.seed = seed_++;  // Launching again tries another order.
  Grid grid(std::move(launch), memory_);
  try {
    grid.Run();
    detector.EndLaunch(kernel.program.kernel().name);
  } catch (const Error& finding) {
    // What the emulator lacks is no fault of the kernel's, and leaves the context usable.
    if (finding.status() == Status::kNotSupported) throw;
    finding_ = finding;
  }
  cycle_ = grid.cycle();
}

void Context::RefuseRange(uint64_t address, uint64_t bytes) const {
  Fail(Status::kInvalidValue, "the %lu bytes at %#lx are not allocated: %s", bytes, address,
       memory_.Explain(address).c_str());
}

uint8_t* Context::Transfer(uint64_t address, uint64_t bytes) {
  uint8_t* data = memory_.Find(address, bytes);
  if (data == nullptr) RefuseRange(address, bytes);
  cycle_ += bytes / kBytesPerCycle;
  return data;
}

void Context::Fill(uint64_t address, uint64_t bytes, uint8_t value) {
  if (!memory_.Fill(address, bytes, value)) RefuseRange(address, bytes);
  cycle_ += bytes / kBytesPerCycle;
}

void Context::Record(Event& event) {
  event.cycle = cycle_ += kCyclesPerEvent;
  event.queried = false;
}

bool Context::Query(Event& event) {
  if (std::exchange(event.queried, true)) Synchronize(event.cycle.value_or(0));
  return Reached(event);
}

}  // namespace warptune::emulator
