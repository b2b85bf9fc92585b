#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/launch.h"
#include "tuner/measure/sampler.h"
#include "tuner/worker/test_buffer.h"

namespace warptune {

// Runs a GPU's own kernels with nothing to time, so that a fault of theirs is laid at no other's
// door. It fails as a Harness does.
void StartTimer(Device& device, const internal::Timer& timer, double timeout_s);

// One problem set up on a device, on which candidates are verified and timed. A candidate's fault
// is thrown as a KernelError, except that a run over its timeout ends the process with SIGALRM.
class Harness {
 public:
  // Runs the reference on every input set, if there is one to run.
  Harness(Device& device, const internal::Setup& setup, double timeout_s);

  v1::Timing Run(const internal::Run& run, double timeout_s);

 private:
  struct Trial;

  void LearnAnswers(Trial& reference, int listed_sets);
  void LearnGivenAnswers(int listed_sets);
  void MirrorIfRoomy(const std::string& compare_code);
  Module& Load(const v1::Program& program);
  Trial Bind(const v1::Program& program, double timeout_s);
  Sample RunOnce(Trial& trial, int set);
  void Check(Trial& trial, int set);
  Sample RunAndCheck(Trial& trial, int set);
  Sample Verify(Trial& trial, int set);
  v1::Timing Measure(Trial& trial, const SamplingPolicy& policy, double best_us);

  Device& device_;
  v1::CacheMode cache_;
  int input_sets_;
  Bindings bindings_;
  std::optional<Comparer> comparer_;
  std::vector<TestBuffer> buffers_;
  std::deque<std::pair<std::string, std::unique_ptr<Module>>> modules_;  // the last few, by key
  Sampler sampler_;
};

}  // namespace warptune
