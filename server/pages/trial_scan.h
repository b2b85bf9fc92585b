#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "db/database.h"
#include "expr/value.h"
#include "warptune/v1/facts.pb.h"

namespace warptune::pages {

// The trials in which a parameter had one value.
struct ValueTrials {
  Value value;
  std::vector<float> log_times;  // of microseconds
  int64_t failed = 0;
};

// The trials that failed in one way, with the first few messages.
struct FailedTrials {
  struct Example {
    std::string message;
    v1::Candidate candidate;  // the first that gave it
    int64_t count = 0;
  };
  int64_t count = 0;
  std::vector<Example> examples;
};

// The trials of one version of a kernel.
struct KernelTrials {
  struct Timed {
    v1::Timing timing;
    std::string candidate;  // its bytes
  };

  std::string name, key;
  std::vector<float> log_times;
  std::map<std::string, std::map<std::string, ValueTrials>> parameters;  // by name and spelling
  std::map<v1::Failure::Kind, FailedTrials> failures;
  std::vector<Timed> fastest;  // a few, in order
  size_t last_trial = 0;
};

// All of a context's trials, in a few bytes each.
struct TrialScan {
  static constexpr size_t kFastest = 10;
  static constexpr size_t kExamples = 5;

  struct Step {
    float time_us;    // 0 if it failed
    uint32_t kernel;  // an index into `kernels`
  };

  std::deque<KernelTrials> kernels;
  std::vector<Step> steps;  // in order of arrival
};

// Throws Failed if a record is corrupt.
TrialScan ScanTrials(Database& database, const std::string& context_key);

}  // namespace warptune::pages
