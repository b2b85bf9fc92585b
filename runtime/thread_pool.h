#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace warptune {

// Runs one function on all of its threads, of which the caller is the first. Between runs the
// threads spin briefly before they sleep, so the steps of one launch follow each other within a
// microsecond. One caller at a time.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return static_cast<int>(threads_.size()) + 1; }

  // Calls `task(thread)` once on each thread, and returns when all have. It does not allocate.
  template <class Task>
  void Run(const Task& task) {
    Run([](const void* state, int thread) { (*static_cast<const Task*>(state))(thread); }, &task);
  }

 private:
  using Call = void (*)(const void*, int);

  void Run(Call call, const void* state);
  void Work(int thread);

  Call call_ = nullptr;  // null tells the threads to end
  const void* state_ = nullptr;
  alignas(64) std::atomic<uint32_t> generation_ = 0;
  alignas(64) std::atomic<uint32_t> finished_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace warptune
