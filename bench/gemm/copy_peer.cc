#include "bench/gemm/peers.h"
#include "bench/gemm/timing.h"

namespace warptune::bench {
namespace {

class CopyYardstick final : public Peer {
 public:
  // On hardware, large enough that neither L2 nor the start of the copy counts.
  explicit CopyYardstick(Device& gpu)
      : gpu_(gpu),
        bytes_(gpu.info().emulated() ? 1 << 20 : 1 << 30),
        from_(gpu.Allocate(bytes_)),
        to_(gpu.Allocate(bytes_)) {
    gpu.Fill(from_.get(), 0x5a, bytes_);
  }

  std::string Describe() const override {
    return fmt::format("a copy of {} MiB, counting both its reads and its writes", bytes_ >> 20);
  }

  std::optional<Contender> Enter(const Workload& workload) override {
    const Case& p = workload.problem();
    if (p.m > 16) return std::nullopt;
    const double moved = (p.m * p.k + p.n * p.k + p.m * p.n) * workload.dtype().bytes;
    const auto copy = [this] { gpu_.Copy(to_.get(), from_.get(), bytes_); };
    return Contender{kCopyName,
                     [=, this] { return SampleUs(gpu_, copy) * moved / (2.0 * bytes_); }};
  }

 private:
  Device& gpu_;
  size_t bytes_;
  Allocation from_, to_;
};

}  // namespace

std::unique_ptr<Peer> OpenCopy(Device& gpu) { return std::make_unique<CopyYardstick>(gpu); }

}  // namespace warptune::bench
