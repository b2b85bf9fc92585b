#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "tuner/build/build_stream.h"

namespace warptune {

// Throws InvalidInput for all that can be known to be wrong without running anything: an empty
// space, a formula that fails for the reference or for a sample of points, a problem that is too
// big for the device, and inputs or answers that do not suit it, unless a caller brings its own.
void Validate(const Space& space, bool has_real_inputs = false);

// The binary of the template's reference. Throws InvalidInput if it does not compile.
std::string BuildReference(const Template& source, const Recipe& recipe, CompilePool& pool,
                           const std::stop_token& stop);

// The reference ran, but its output could not tell a right kernel from a wrong one.
struct VerifiesNothing : Error {
  explicit VerifiesNothing(const Error& error) : Error(error) {}
};

// The longest that one run may take.
struct Timeouts {
  // 0 stands for the device's default.
  explicit Timeouts(const v1::Device& device, double candidate = 0, double reference = 0);

  double candidate_s;
  double reference_s;  // also for the kernels that hold a GPU's stream and flush its cache
};

// Runs candidates for one problem in a worker process, and replaces the worker when one of them may
// have damaged it. For one thread.
class WorkerRunner {
 public:
  using Mode = internal::Run::Mode;

  // `waiting_for_memory` is called now and then while the device has too little free.
  WorkerRunner(const Problem& problem, CompilePool& pool, Timeouts timeouts,
               std::function<void()> waiting_for_memory, std::stop_token stop);

  // Does now what the first Run() would have to: builds and runs the reference in a fresh worker.
  // Call it while the first candidates compile. Errors, but for Cancelled, wait for that Run().
  void Prepare();

  // The same, but it throws those errors.
  void RequirePrepared();

  // Frees the worker's memory, until the next Run(). Returns whether there was a worker.
  bool Release() { return std::exchange(worker_, nullptr) != nullptr; }

  // Runs candidates on this setup from now on, and not on the problem's own. Returns how its
  // reference failed, if it did; another must then be given before the next Run().
  std::optional<v1::Failure> Use(internal::Setup setup);

  // A timing or a failure. Throws if the reference fails, or the device is unusable or
  // not safe to use.
  internal::Reply Run(Mode mode, const BuiltPoint& built, double best_us = 0);

  // The same, but a failure may show the data in the template's files.
  internal::Reply RunOpenly(Mode mode, const BuiltPoint& built, double best_us);

 private:
  void StartWorker();
  void SetUpWorker();
  void BuildSetup();
  void AddOwnKernels(internal::Setup& setup);
  // These four give a failure only if the worker was killed.
  internal::Reply Start();
  internal::Reply Open();
  internal::Reply StartTimer();
  internal::Reply RunReference();

  internal::Reply SendSetup();
  internal::Reply Call(const internal::Request& request);

  const Problem& problem_;
  CompilePool& pool_;
  Timeouts timeouts_;
  std::function<void()> waiting_for_memory_;
  std::stop_token stop_;
  std::optional<internal::Setup> setup_;
  std::string timer_code_;  // empty on a CPU
  std::unique_ptr<Worker> worker_;
  bool used_ = false;  // whether the worker has run a candidate
  std::exception_ptr unprepared_;
};

}  // namespace warptune
