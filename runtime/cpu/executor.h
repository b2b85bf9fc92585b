#pragma once

#include <atomic>

#include "runtime/cpu/thread_pool.h"
#include "runtime/executor.h"

namespace warptune {

// Runs a grid's blocks on a thread pool, and returns when they are done. A launch that finds the
// pool busy runs on its caller's thread alone. A forked child gets a pool of its own.
class CpuExecutor final : public Executor {
 public:
  // `spin_us` is how long the pool's threads stay awake after a launch.
  explicit CpuExecutor(double spin_us);
  ~CpuExecutor() override;

  // Starts it, the first time.
  ThreadPool& pool() { return crew().pool; }

  const v1::Device& info() const override { return info_; }
  std::unique_ptr<Module> Load(const std::string& code) override;
  void EncodeTensorMap(TensorMap& map, std::byte* data, const TensorMapLayout& layout) override;
  void Fill(std::byte* to, uint8_t value, size_t bytes, const WorkQueue& queue) override;
  void Copy(std::byte* to, const std::byte* from, size_t bytes, const WorkQueue& queue) override;

  // A thread's first launch of a kernel may map its scratch memory.
  void Enqueue(void* function, const Geometry& geometry, void** arguments,
               const WorkQueue& queue) override;

 private:
  struct Crew {
    uint32_t fork_generation;
    ThreadPool pool;
    std::atomic_flag busy = {};
  };

  Crew& crew();

  v1::Device info_;
  double spin_us_;
  std::atomic<Crew*> crew_ = nullptr;  // owned, unless it was inherited
};

}  // namespace warptune
