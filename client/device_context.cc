#include "client/device_context.h"

#include <atomic>

#include "runtime/cpu/device.h"
#include "runtime/cpu/executor.h"
#include "runtime/fork.h"
#include "runtime/gpu/executor.h"

namespace warptune::client {
namespace {

// The caller's own threads soon want the cores back. This bridges the steps of one launch.
constexpr double kClientSpinUs = 50;

// Set once, for the hot path.
constinit std::atomic<const GpuDriver*> loaded_cuda = nullptr;

// While it lives, this thread's calls cannot invalidate a stream capture by being "unsafe".
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const GpuDriver* driver) : driver_(driver) { Exchange(); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { Exchange(); }

 private:
  void Exchange() {
    if (driver_ != nullptr) driver_->capture_mode_exchange(&mode_);
  }

  const GpuDriver* driver_;
  int mode_ = gpu::kCaptureRelaxed;
};

struct LocalDevice {
  const GpuDriver* driver = nullptr;
  std::unique_ptr<Executor> executor;
  gpu::Handle primary_context = nullptr;
  std::map<uint64_t, DeviceContext> contexts;  // by CUDA's context id, which is never reused
};

gpu::Api GpuApiOf(Backend backend) {
  switch (backend) {
    case Backend::kCuda:
      return gpu::Api::kCuda;
    case Backend::kHip:
      return gpu::Api::kHip;
    case Backend::kCpu:
      break;
  }
  throw InvalidInput("unknown backend {}", static_cast<int>(backend));
}

// Drivers do not survive being shut down at exit, so nothing here is ever destroyed. The caller
// holds ForkLock::kLoader.
LocalDevice& FindDevice(Device device, const fs::path& prefix) {
  static auto& drivers = *new std::map<Backend, GpuDriver>;
  static auto& devices = *new std::map<std::pair<Backend, int>, LocalDevice>;
  const bool cpu = device.backend == Backend::kCpu, cuda = device.backend == Backend::kCuda;
  LocalDevice& local = devices[{device.backend, cpu ? 0 : device.ordinal}];
  if (local.executor) return local;
  if (cpu) {
    local.executor = std::make_unique<CpuExecutor>(kClientSpinUs);
    return local;
  }
  local.driver =
      &drivers.try_emplace(device.backend, GpuApiOf(device.backend), prefix).first->second;
  if (cuda) loaded_cuda = local.driver;
  local.executor = MakeGpuExecutor(*local.driver, device.ordinal);
  return local;
}

gpu::Handle ChooseContext(LocalDevice& local, int ordinal) {
  const GpuDriver& driver = *local.driver;
  const RelaxedCapture relaxed(&driver);
  int wanted = 0, current_device = 0;
  gpu::Handle current = nullptr;
  driver.Check(driver.device_get(&wanted, ordinal));
  driver.Check(driver.context_get(&current));
  if (current != nullptr && driver.context_device(&current_device) == 0 &&
      current_device == wanted) {
    return current;
  }
  if (local.primary_context == nullptr) {
    driver.Check(driver.context_retain(&local.primary_context, wanted));
  }
  return local.primary_context;
}

template <class Map>
auto Alive(const Map& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : found->second.lock();
}

template <class Map>
void ForgetExpired(Map& map) {
  std::erase_if(map, [](const auto& entry) { return entry.second.expired(); });
}

}  // namespace

void DeviceContext::Entered::Switch(const DeviceContext& device_context) {
  const GpuDriver& driver = *device_context.driver_;
  const bool cuda = device_context.context_ != nullptr;
  driver.Check(cuda ? driver.context_get(&context_) : driver.device_current(&ordinal_));
  if (cuda ? context_ == device_context.context_ : ordinal_ == device_context.ordinal_) return;
  driver.Check(cuda ? driver.context_set(device_context.context_)
                    : driver.device_set(device_context.ordinal_));
  left_ = &driver;
}

void DeviceContext::Entered::Return() const {
  left_->is_cuda() ? left_->context_set(context_) : left_->device_set(ordinal_);
}

DeviceContext& DeviceContext::Of(Device device, const fs::path& prefix) {
  const auto lock = Hold(ForkLock::kLoader);
  LocalDevice& local = FindDevice(device, prefix);
  gpu::Handle context = nullptr;
  uint64_t id = 0;
  if (device.backend == Backend::kCuda) {
    context = ChooseContext(local, device.ordinal);
    local.driver->Check(local.driver->context_id(context, &id));
  }
  return local.contexts.try_emplace(id, *local.executor, local.driver, context, device.ordinal)
      .first->second;
}

v1::Device DeviceContext::Describe(Device device, const fs::path& prefix) {
  const auto lock = Hold(ForkLock::kLoader);
  if (device.backend == Backend::kHip)
    return GpuDriver(gpu::Api::kHip).DescribeDevice(device.ordinal);
  return FindDevice(device, prefix).executor->info();
}

uint64_t DeviceContext::CurrentCudaContextId() {
  const GpuDriver* driver = loaded_cuda.load(std::memory_order_acquire);
  uint64_t id = 0;
  return driver != nullptr && driver->context_id(nullptr, &id) == 0 ? id : 0;
}

// Loading may wait for a GPU's work, and that for a launch on another GPU, as a collective does. So
// each has a lock of its own, which need not survive a fork since the driver does not.
std::unique_lock<std::mutex> DeviceContext::Lock() {
  return driver_ != nullptr ? std::unique_lock(gpu_mutex_) : Hold(ForkLock::kLoader);
}

std::shared_ptr<const Program> DeviceContext::Load(const v1::LaunchPlan& plan,
                                                   const std::function<std::string()>& fetch) {
  const std::string bytes = plan.SerializeAsString();
  std::shared_ptr<const LoadedBinary> binary;
  auto lock = Lock();
  if (auto known = Alive(programs_, bytes)) return known;
  binary = Alive(binaries_, plan.build_key());
  if (!binary) {
    lock.unlock();
    std::string code = fetch();
    lock.lock();
    binary = LoadBinary(plan.build_key(), std::move(code));
  }
  auto program = std::make_shared<const Program>(plan, binary);
  ForgetExpired(programs_);
  programs_[bytes] = program;
  return program;
}

std::shared_ptr<const LoadedBinary> DeviceContext::LoadBinary(const std::string& build_key,
                                                              std::string code) {
  if (auto loaded_meanwhile = Alive(binaries_, build_key)) return loaded_meanwhile;
  const Entered entered(*this);
  const RelaxedCapture relaxed(driver_);
  std::unique_ptr<Module> module = executor_.Load(code);
  const auto unload = [](const LoadedBinary* unused) {
    const auto lock = Hold(ForkLock::kLoader);
    delete unused;
  };
  std::shared_ptr<const LoadedBinary> binary(new LoadedBinary{std::move(code), std::move(module)},
                                             unload);
  if (driver_ != nullptr) resident_.push_back(binary);
  ForgetExpired(binaries_);
  binaries_[build_key] = binary;
  return binary;
}

BoundPlan DeviceContext::Bind(const Program& program, const Scope& scope) {
  // Finding a function can load it, and raises its limit on shared memory.
  const auto lock = Lock();
  const Entered entered(*this);
  const RelaxedCapture relaxed(driver_);
  return {executor_, *program.binary->module, program.plan, scope};
}

void DeviceContext::EnqueueWithConstants(const BoundPlan& plan, const Program& program,
                                         const Scope& scope, std::span<uint64_t> words,
                                         std::byte* workspace, const WorkQueue& queue) {
  // A CPU's launch runs to its end under the plan's own lock.
  if (driver_ == nullptr) return plan.Enqueue(words, workspace, queue);
  const auto lock = Lock();
  const RelaxedCapture relaxed(driver_);
  int status = gpu::kNotCapturing;
  uint64_t capture = 0;
  driver_->Check(driver_->capture_info(queue.stream, &status, &capture));

  // A graph may be launched on any stream at any time, so it gets variables of its own.
  if (status != gpu::kNotCapturing) {
    std::unique_ptr<Module>& copy = graph_copies_[{program.binary.get(), capture, queue.stream}];
    if (!copy) copy = executor_.Load(program.binary->code);
    return BoundPlan(executor_, *copy, program.plan, scope).Enqueue(words, workspace, queue);
  }

  gpu::Handle& latest = latest_launches_[program.binary.get()];
  if (latest == nullptr) driver_->Check(driver_->event_create(&latest, gpu::kEventUntimed));
  driver_->Check(driver_->stream_wait(queue.stream, latest, 0));
  try {
    plan.Enqueue(words, workspace, queue);
  } catch (const warptune::Error&) {
    driver_->event_record(latest, queue.stream);  // Its copies may be queued.
    throw;
  }
  driver_->Check(driver_->event_record(latest, queue.stream));
}

Allocation DeviceContext::Prepare(const BoundPlan& plan, std::span<uint64_t> words,
                                  const WorkQueue& queue) {
  const size_t bytes = std::max<int64_t>(plan.workspace_bytes() - plan.scratch_bytes(), 1);
  if (driver_ == nullptr) {
    Allocation memory = MapPages(bytes);
    PreferHugePages(memory.get(), bytes);
    plan.Prepare(words, memory.get(), queue);
    return memory;
  }

  const RelaxedCapture relaxed(driver_);
  void* data = nullptr;
  driver_->Check(driver_->allocate(&data, bytes));
  // Freeing waits for the launches that still read it.
  Allocation memory(static_cast<std::byte*>(data), [driver = driver_](std::byte* unused) {
    const RelaxedCapture allowed(driver);
    driver->free(unused);
  });
  gpu::Handle side = nullptr;
  if (IsCapturing(queue.stream)) {
    driver_->Check(driver_->stream_create(&side, gpu::kStreamNonBlocking));
  }
  const std::unique_ptr<void, int (*)(gpu::Handle)> owned(side, driver_->stream_destroy);
  void* const stream = side != nullptr ? side : queue.stream;
  plan.Prepare(words, memory.get(), {stream});
  driver_->Check(driver_->stream_synchronize(stream));  // Other streams may use it next.
  return memory;
}

bool DeviceContext::IsCapturing(void* stream) const {
  if (driver_ == nullptr) return false;
  const Entered entered(*this);
  int status = gpu::kNotCapturing;
  uint64_t capture = 0;
  driver_->Check(driver_->capture_info(stream, &status, &capture));
  return status != gpu::kNotCapturing;
}

void DeviceContext::Download(std::span<std::byte> to, const std::byte* from, void* stream) const {
  const Entered entered(*this);
  if (!to.empty()) driver_->Check(driver_->download(to.data(), from, to.size(), stream));
  Synchronize(stream);
}

void DeviceContext::Synchronize(void* stream) const {
  const Entered entered(*this);
  if (driver_ != nullptr) driver_->Check(driver_->stream_synchronize(stream));
}

}  // namespace warptune::client
