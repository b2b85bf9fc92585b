#include "runtime/cpu/executor.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "base/files.h"
#include "runtime/cpu/device.h"
#include "runtime/cpu/info.h"
#include "runtime/entry.h"
#include "runtime/fork.h"

namespace warptune {
namespace {

// Mirrors BlockRange in templates/include/warptune/cpu_launch.cuh.
struct BlockRange {
  Dim3 grid, block;
  uint64_t first, last;
  void* const* arguments;
  void* scratch;
};

// The loader takes a path that it has seen for the library that it loaded from there, and a
// descriptor's number is used again once it is closed. So the path spells out the file's inode,
// which stays taken while the library is mapped, in steps that lead nowhere.
std::string UniquePath(const UniqueFd& file) {
  struct stat status = {};
  if (fstat(file.get(), &status) != 0) throw SystemError("examine", "a file in memory");
  std::string path = "/proc/self/fd/";
  for (ino_t bits = status.st_ino; bits != 0; bits >>= 1) path += bits % 2 == 0 ? "/" : "./";
  return path + std::to_string(file.get());
}

class CpuModule final : public Module {
 public:
  CpuModule(uint32_t threads, const std::string& code) : threads_(threads) {
    const UniqueFd file(memfd_create("warptune-kernel", MFD_CLOEXEC));
    if (!file) throw SystemError("create", "a file in memory");
    const std::string path = UniquePath(file);
    WriteFile(path, code);
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr) throw KernelError(v1::Failure::LAUNCH_ERROR, dlerror());
  }

  ~CpuModule() override { dlclose(handle_); }

  void* Prepare(const std::string& entry, const Geometry& /*geometry*/) override {
    void* function = dlsym(handle_, ("wt_blocks_" + EntryLabel(entry)).c_str());
    if (function == nullptr) throw KernelError(v1::Failure::LAUNCH_ERROR, "no entry " + entry);
    return function;
  }

  uint32_t ResidentClusters(void*, const Geometry&) override { return threads_; }

  std::span<std::byte> Variable(const std::string& name) override {
    const auto* ends = static_cast<std::byte**>(dlsym(handle_, ("wt_variable_" + name).c_str()));
    if (ends == nullptr) throw KernelError(v1::Failure::LAUNCH_ERROR, "no variable " + name);
    return {ends[0], ends[1]};
  }

 private:
  uint32_t threads_;
  void* handle_;
};

// What stands for a block's shared memory on this thread.
std::byte* ThreadScratch(size_t bytes) {
  thread_local Allocation scratch;
  thread_local size_t size = 0;
  if (bytes > size) {
    scratch = MapPages(bytes);
    size = bytes;
  }
  return scratch.get();
}

// One grid, for several threads to run.
class GridWork {
 public:
  GridWork(void* function, const Geometry& geometry, void** arguments, uint64_t threads)
      : function_(reinterpret_cast<void (*)(const BlockRange*)>(function)),
        geometry_(geometry),
        arguments_(arguments),
        blocks_(uint64_t{geometry.grid[0]} * geometry.grid[1] * geometry.grid[2]),
        chunk_(std::max<uint64_t>(1, blocks_ / (threads * 16))),
        next_(chunk_ * threads) {}

  uint64_t blocks() const { return blocks_; }

  void RunBlocks(uint64_t first, uint64_t last) const {
    const BlockRange range{geometry_.grid, geometry_.block, first,
                           last,           arguments_,      ThreadScratch(geometry_.shared_bytes)};
    function_(&range);
  }

  // A thread's first chunk is always the same, so it finds its data in its own cache. The rest go
  // to whoever is free, in chunks small enough to even out the end.
  static void RunShare(const void* state, int thread) {
    const auto& work = *static_cast<const GridWork*>(state);
    try {
      for (uint64_t first = work.chunk_ * thread; first < work.blocks_;
           first = work.next_.fetch_add(work.chunk_)) {
        work.RunBlocks(first, std::min(first + work.chunk_, work.blocks_));
      }
    } catch (const KernelError&) {
      work.starved_ = true;
    }
  }

  void CheckDone() const {
    if (starved_) throw KernelError(v1::Failure::OUT_OF_MEMORY, "cannot allocate scratch memory");
  }

 private:
  void (*function_)(const BlockRange*);
  const Geometry& geometry_;
  void** arguments_;
  uint64_t blocks_, chunk_;
  mutable std::atomic<uint64_t> next_;
  mutable std::atomic<bool> starved_ = false;
};

}  // namespace

CpuExecutor::CpuExecutor(double spin_us) : info_(DescribeCpu()), spin_us_(spin_us) {}

CpuExecutor::~CpuExecutor() {
  const Crew* crew = crew_;
  if (crew != nullptr && crew->fork_generation == ForkGeneration()) delete crew;
}

CpuExecutor::Crew& CpuExecutor::crew() {
  Crew* known = crew_.load(std::memory_order_acquire);
  if (known != nullptr && known->fork_generation == ForkGeneration()) return *known;
  // An inherited crew has no threads to join, so it is abandoned.
  std::unique_ptr<Crew> fresh(new Crew{ForkGeneration(), ThreadPool(info_.units(), spin_us_)});
  return crew_.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

std::unique_ptr<Module> CpuExecutor::Load(const std::string& code) {
  return std::make_unique<CpuModule>(info_.units(), code);
}

void CpuExecutor::EncodeTensorMap(TensorMap& /*map*/, std::byte* /*data*/,
                                  const TensorMapLayout& /*layout*/) {
  throw KernelError(v1::Failure::LAUNCH_ERROR, "the cpu backend has no tensor maps");
}

void CpuExecutor::Fill(std::byte* to, uint8_t value, size_t bytes, const WorkQueue& /*queue*/) {
  if (bytes > 0) std::memset(to, value, bytes);
}

void CpuExecutor::Copy(std::byte* to, const std::byte* from, size_t bytes,
                       const WorkQueue& /*queue*/) {
  if (bytes > 0) std::memcpy(to, from, bytes);
}

void CpuExecutor::Enqueue(void* function, const Geometry& geometry, void** arguments,
                          const WorkQueue& queue) {
  const auto threads = static_cast<int>(info_.units());
  const GridWork work(function, geometry, arguments, threads);
  const bool divisible = work.blocks() > 1 && threads > 1;
  if (divisible && queue.parallel != nullptr) {
    queue.parallel(threads, GridWork::RunShare, &work);
  } else if (divisible && !crew().busy.test_and_set(std::memory_order_acquire)) {
    crew().pool.Share(GridWork::RunShare, &work);
    crew().busy.clear(std::memory_order_release);
  } else {
    work.RunBlocks(0, work.blocks());
  }
  work.CheckDone();
}

}  // namespace warptune
