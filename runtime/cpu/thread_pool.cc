#include "runtime/cpu/thread_pool.h"

#include "base/clock.h"

namespace warptune {
namespace {

// The caller's wait for the last thread, which is running and about to finish.
constexpr double kFinishSpinUs = 500;

void Relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

void AwaitChange(const std::atomic<uint32_t>& word, uint32_t old, double spin_us) {
  const Stopwatch waiting;
  for (uint32_t spins = 1; word.load(std::memory_order_acquire) == old; ++spins) {
    Relax();
    if (spins % 64 == 0 && waiting.elapsed_us() > spin_us) word.wait(old);
  }
}

}  // namespace

ThreadPool::ThreadPool(int threads, double spin_us) : spin_us_(spin_us), claims_(threads) {
  for (int thread = 1; thread < threads; ++thread) {
    threads_.emplace_back([this, thread] { Work(thread); });
  }
}

ThreadPool::~ThreadPool() {
  ending_ = true;
  ++generation_;
  generation_.notify_all();
}

void ThreadPool::Share(Call call, const void* state) {
  Start(call, state);
  for (int thread = size(); thread-- > 1;) turns_taken_over_ += TakeTurn(thread, generation_);
  Finish();
}

void ThreadPool::Start(Call call, const void* state) {
  call_ = call;
  state_ = state;
  finished_.store(0, std::memory_order_relaxed);
  ++generation_;
  generation_.notify_all();
  call(state, 0);
}

bool ThreadPool::TakeTurn(int thread, uint32_t generation) {
  uint32_t previous = generation - 1;
  if (!claims_[thread].generation.compare_exchange_strong(previous, generation)) return false;
  call_(state_, thread);
  ++finished_;
  finished_.notify_one();
  return true;
}

void ThreadPool::Finish() {
  for (uint32_t seen = 0; (seen = finished_.load()) != threads_.size();) {
    AwaitChange(finished_, seen, kFinishSpinUs);
  }
}

void ThreadPool::Work(int thread) {
  for (uint32_t seen = 0;;) {
    AwaitChange(generation_, seen, spin_us_);
    seen = generation_;
    if (ending_) return;
    TakeTurn(thread, seen);
  }
}

}  // namespace warptune
