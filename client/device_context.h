#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>

#include "runtime/gpu/driver.h"
#include "runtime/launch.h"
#include "warptune/tensor.h"

namespace warptune::client {

struct LoadedBinary {
  std::string code;  // for loading it again
  std::unique_ptr<Module> module;
};

// A plan with its code, loaded.
struct Program {
  v1::LaunchPlan plan;
  std::shared_ptr<const LoadedBinary> binary;
};

// Where kernels run: the CPU, or one context of a GPU. They belong to the process, and so does a
// GPU's code, since a captured graph may use it at any later time. Thread-safe.
class DeviceContext {
 public:
  // Makes a context current on this thread, for as long as it lives.
  class Entered {
   public:
    explicit Entered(const DeviceContext& device_context) {
      if (device_context.driver_ != nullptr) Switch(device_context);
    }
    Entered(const Entered&) = delete;
    ~Entered() {
      if (left_ != nullptr) Return();
    }

   private:
    void Switch(const DeviceContext& device_context);
    void Return() const;

    const GpuDriver* left_ = nullptr;  // set if another context was current
    gpu::Handle context_ = nullptr;
    int ordinal_ = 0;
  };

  DeviceContext(Executor& executor, const GpuDriver* driver, gpu::Handle context, int ordinal)
      : executor_(executor), driver_(driver), context_(context), ordinal_(ordinal) {}

  // The thread's current context if that is on this device, and otherwise the device's primary
  // one. The emulator is looked for under `prefix`.
  static DeviceContext& Of(Device device, const fs::path& prefix);

  // Makes no context, and does not settle which HIP runtime is used: the application's may come
  // later.
  static v1::Device Describe(Device device, const fs::path& prefix);

  // Of this thread's CUDA context; 0 if it has none, or none of ours has loaded the driver yet.
  static uint64_t CurrentCudaContextId();

  const v1::Device& info() const { return executor_.info(); }

  // `fetch` gives the plan's binary, and is called only if that is not loaded. Like Bind, it does
  // not disturb a capture on any thread.
  std::shared_ptr<const Program> Load(const v1::LaunchPlan& plan,
                                      const std::function<std::string()>& fetch);
  BoundPlan Bind(const Program& program, const Scope& scope);

  // BoundPlan::Enqueue for a plan with constants, which Bind made of `program` and `scope`. It
  // keeps the launches that share the variables apart. The context must have been entered.
  void EnqueueWithConstants(const BoundPlan& plan, const Program& program, const Scope& scope,
                            std::span<uint64_t> words, std::byte* workspace,
                            const WorkQueue& queue);

  // Runs a plan's preparing steps into new memory, and waits for them. During a capture they run
  // beside it, and not in it. The context must have been entered.
  Allocation Prepare(const BoundPlan& plan, std::span<uint64_t> words, const WorkQueue& queue);

  bool IsCapturing(void* stream) const;
  void Synchronize(void* stream) const;

  // Copies a GPU's memory once the stream's work is done, and waits for that.
  void Download(std::span<std::byte> to, const std::byte* from, void* stream) const;

 private:
  std::unique_lock<std::mutex> Lock();
  std::shared_ptr<const LoadedBinary> LoadBinary(const std::string& build_key, std::string code);

  Executor& executor_;
  const GpuDriver* driver_;  // null for the CPU
  gpu::Handle context_;
  int ordinal_;

  std::mutex gpu_mutex_;

  // Lock() guards these.
  std::map<std::string, std::weak_ptr<const LoadedBinary>> binaries_;  // by build key
  std::map<std::string, std::weak_ptr<const Program>> programs_;       // by the plan's bytes
  std::vector<std::shared_ptr<const LoadedBinary>> resident_;

  // Of a GPU's binaries with constants: an event after the latest launch, and the copies that
  // graphs use, by capture and stream.
  std::map<const LoadedBinary*, gpu::Handle> latest_launches_;
  std::map<std::tuple<const LoadedBinary*, uint64_t, void*>, std::unique_ptr<Module>> graph_copies_;
};

}  // namespace warptune::client
