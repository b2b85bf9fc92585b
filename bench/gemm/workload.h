#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/gemm/suites.h"
#include "runtime/device.h"

namespace warptune::bench {

// Someone who has been seen to compute a case correctly, and can be timed on it.
struct Contender {
  std::string name;
  std::function<double()> time_us;  // takes one sample
};

// A case's random operands on a device. Every contender reads and writes these same buffers.
class Workload {
 public:
  Workload(Device& device, const Case& problem, const DType& dtype);

  Device& device() const { return device_; }
  const Case& problem() const { return problem_; }
  const DType& dtype() const { return dtype_; }
  std::byte* a() const { return a_; }
  std::byte* b() const { return b_; }
  std::byte* bias() const { return bias_; }
  std::byte* c() const { return c_; }

  // Runs `enqueue` once, and throws if a sample of C is then wrong. The workload must outlive the
  // contender.
  Contender Admit(const std::string& name, const std::function<void()>& enqueue) const;

 private:
  void FillRandom(std::byte* buffer, int64_t elements, int64_t start) const;
  double Expected(int64_t row, int64_t column) const;

  Device& device_;
  Case problem_;
  const DType& dtype_;
  std::vector<double> pool_;  // each operand cycles through these values, from a start of its own
  Allocation memory_;
  std::byte *a_, *b_, *bias_, *c_;
};

}  // namespace warptune::bench
