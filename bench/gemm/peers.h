#pragma once

#include <memory>
#include <optional>
#include <string>

#include "bench/gemm/workload.h"

namespace warptune::bench {

// Another way to compute a product. It must outlive its contenders, and not its device.
class Peer {
 public:
  virtual ~Peer() = default;

  // Its version, and whatever else decides its speed.
  virtual std::string Describe() const = 0;

  // Nothing if it does not compete in such a case.
  virtual std::optional<Contender> Enter(const Workload& workload) = 0;
};

// Each loads its library at run time, and throws Unavailable if it cannot.
std::unique_ptr<Peer> OpenOneDnn(Device& cpu);
std::unique_ptr<Peer> OpenOpenBlas(Device& cpu);
std::unique_ptr<Peer> OpenCublas(Device& gpu);
std::unique_ptr<Peer> OpenCublasLt(Device& gpu);
std::unique_ptr<Peer> OpenTorchCompile(Device& gpu);

// No product, but a yardstick for skinny ones: the time in which a large copy moves as many bytes.
std::unique_ptr<Peer> OpenCopy(Device& gpu);
inline constexpr char kCopyName[] = "copy";

}  // namespace warptune::bench
