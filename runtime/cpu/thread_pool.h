#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace warptune {

// Runs one function on all of its threads, of which the caller is the first. Between runs the
// threads spin briefly before they sleep, so the steps of one launch follow each other within a
// microsecond. One caller at a time. Running does not allocate.
class ThreadPool {
 public:
  using Call = void (*)(const void* state, int thread);

  ThreadPool(int threads, double spin_us);
  ~ThreadPool();

  int size() const { return static_cast<int>(claims_.size()); }

  // Calls `task(thread)` once on each thread, and returns when all have.
  template <class Task>
  void Run(const Task& task) {
    Start([](const void* state, int thread) { (*static_cast<const Task*>(state))(thread); }, &task);
    Finish();
  }

  // The same, but when the caller is done it takes the turns of threads that have not begun: their
  // cores may be busy with another library's work.
  void Share(Call call, const void* state);

  // How often Share() has done the part of a thread that had not come.
  uint64_t turns_taken_over() const { return turns_taken_over_; }

 private:
  struct alignas(64) Claim {
    std::atomic<uint32_t> generation = 0;  // the last in which a thread's turn was taken
  };

  void Start(Call call, const void* state);
  bool TakeTurn(int thread, uint32_t generation);
  void Finish();
  void Work(int thread);

  double spin_us_;
  uint64_t turns_taken_over_ = 0;
  Call call_ = nullptr;
  const void* state_ = nullptr;
  std::vector<Claim> claims_;
  std::atomic<bool> ending_ = false;
  alignas(64) std::atomic<uint32_t> generation_ = 0;
  alignas(64) std::atomic<uint32_t> finished_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace warptune
