#include "emulator/machine/grid.h"

#include <algorithm>
#include <utility>

namespace warptune::emulator {
namespace {

// A wait may have a time-out of its own, so polling is a deadlock only after this many
// instructions have changed nothing.
constexpr uint64_t kFutileInstructions = 500'000;
// A polling loop that also stores never looks idle, so it is helped after this many polls.
constexpr uint64_t kPollsBeforeHelp = 4096;
constexpr size_t kWaitsReported = 6;
constexpr uint64_t kInstructionsPerCycle = 4;  // On one multiprocessor.

}  // namespace

Grid::Grid(Launch launch, GlobalMemory& memory)
    : launch_(std::move(launch)), memory_(memory), random_(launch_.seed) {}

// SplitMix64. The standard distributions differ between libraries, and a seed must not.
uint64_t Grid::Random(uint64_t bound) {
  uint64_t z = random_ += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return (z ^ (z >> 31)) % bound;
}

template <typename T>
void Grid::Shuffle(std::vector<T>& items) {
  for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[Random(i)]);
}

uint64_t Grid::cycle() const {
  const uint64_t busy = std::min<uint64_t>(launch_.grid.count(), launch_.multiprocessors);
  return launch_.start_cycle + idle_cycles_ + instructions_ / (busy * kInstructionsPerCycle);
}

void Grid::Run() {
  while (!resident_.empty() || StartCluster()) {
    if (!RunRound()) {
      Unblock();
    } else if (polls_ >= kPollsBeforeHelp) {
      polls_ = 0;
      if (!Deliver(true)) StartCluster();
    }
  }
}

// Hardware starts blocks roughly in order, and look-back scans rely on it. So the order is
// shuffled only among clusters that would be resident together.
bool Grid::StartCluster() {
  if (resident_.size() >= launch_.resident_clusters) return false;
  if (wave_.empty()) {
    while (wave_.size() < launch_.resident_clusters && next_cluster_ < launch_.clusters().count()) {
      wave_.push_back(next_cluster_++);
    }
    if (wave_.empty()) return false;
    Shuffle(wave_);
  }
  Cluster& cluster = resident_.emplace_back(*this, launch_.clusters().Point(wave_.back()));
  wave_.pop_back();
  for (Block& block : cluster.blocks()) {
    for (Warp& warp : block.warps()) warps_.push_back(&warp);
  }
  return true;
}

// Gives each warp a turn of 16 to 32768 instructions. False if none could use it.
bool Grid::RunRound() {
  const uint64_t before = instructions_;
  Shuffle(warps_);
  for (Warp* warp : warps_) {
    const int executed = warp->Run(16 << Random(12));
    instructions_ += executed;
    if (executed != 0 && warp->live() != 0) CheckProgress(*warp);
  }
  std::erase_if(warps_, [](const Warp* warp) { return warp->live() == 0; });
  if (resident_.remove_if([](const Cluster& cluster) { return cluster.exited(); }) != 0) {
    instructions_at_exit_ = instructions_;
  }
  return instructions_ != before;
}

void Grid::CheckProgress(const Warp& running) const {
  if (instructions_ - instructions_at_exit_ > launch_.max_instructions) {
    running.Report(
        *SetBits(running.live()), Status::kLaunchTimeout,
        Format("hang: no block has ended in %lu instructions", launch_.max_instructions));
  }
  if (launch_.cancelled != nullptr && *launch_.cancelled) {
    Fail(Status::kLaunchTimeout, "the launch was cancelled");
  }
}

bool Grid::Deliver(bool awaited_only) {
  for (Cluster& cluster : resident_) {
    std::vector<Delivery>& deliveries = cluster.deliveries();
    if (deliveries.empty()) continue;
    const size_t start = Random(deliveries.size());
    for (size_t i = 0; i < deliveries.size(); ++i) {
      const auto delivery = deliveries.begin() + (start + i) % deliveries.size();
      if (awaited_only && !delivery->barrier->awaited()) continue;
      delivery->land();
      deliveries.erase(delivery);
      NoteChange();
      return true;
    }
  }
  return false;
}

// No warp can run. Does the least that might let one.
void Grid::Unblock() {
  if (Deliver(true)) return;
  if (std::ranges::any_of(warps_, &Warp::waits_for_other_blocks) && StartCluster()) return;
  if (Deliver(false)) return;
  if (changes_at_stall_ != changes_) {
    changes_at_stall_ = changes_;
    instructions_at_stall_ = instructions_;
  }
  if (instructions_ - instructions_at_stall_ > kFutileInstructions) ReportDeadlock();
  for (Warp* warp : warps_) warp->Wake();
  if (!RunRound()) ReportDeadlock();
}

void Grid::ReportDeadlock() {
  std::vector<std::string> waits;
  std::string text;
  for (Cluster& cluster : resident_) {
    for (Block& block : cluster.blocks()) {
      for (const Warp& warp : block.warps()) {
        if (warp.live() == 0 || waits.size() == kWaitsReported) continue;
        const std::string wait = warp.DescribeWait();
        if (std::ranges::find(waits, wait) != waits.end()) continue;
        const int thread =
            block.rank() * kMaxBlockThreads + warp.index() * kWarpSize + *SetBits(warp.live());
        text += Format("%s%s waits %s", waits.empty() ? "" : "; ",
                       cluster.DescribeThread(thread).c_str(), wait.c_str());
        waits.push_back(wait);
      }
    }
  }
  Fail(Status::kLaunchTimeout, "deadlock in kernel %s: %s", program().kernel().name.c_str(),
       text.c_str());
}

}  // namespace warptune::emulator
