#include "runtime/thread_pool.h"

#include "base/clock.h"

namespace warptune {
namespace {

// Several times what it costs to wake a sleeping thread on a virtual machine.
constexpr double kSpinUs = 500;

void Relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

void AwaitChange(const std::atomic<uint32_t>& word, uint32_t old) {
  const Stopwatch waiting;
  for (uint32_t spins = 1; word.load(std::memory_order_acquire) == old; ++spins) {
    Relax();
    if (spins % 64 == 0 && waiting.elapsed_us() > kSpinUs) word.wait(old);
  }
}

}  // namespace

ThreadPool::ThreadPool(int threads) {
  for (int thread = 1; thread < threads; ++thread) {
    threads_.emplace_back([this, thread] { Work(thread); });
  }
}

ThreadPool::~ThreadPool() {
  call_ = nullptr;
  ++generation_;
  generation_.notify_all();
}

void ThreadPool::Run(Call call, const void* state) {
  call_ = call;
  state_ = state;
  finished_.store(0, std::memory_order_relaxed);
  ++generation_;
  generation_.notify_all();
  call(state, 0);
  for (uint32_t seen = 0; (seen = finished_.load()) != threads_.size();) {
    AwaitChange(finished_, seen);
  }
}

void ThreadPool::Work(int thread) {
  for (uint32_t seen = 0;; ++seen) {
    AwaitChange(generation_, seen);
    if (call_ == nullptr) return;
    call_(state_, thread);
    ++finished_;
    finished_.notify_one();
  }
}

}  // namespace warptune
