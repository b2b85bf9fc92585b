#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "tuner/predict/prediction.h"
#include "tuner/search/replay.h"

// Replays of lookups, searches and sweeps over many recorded problems.
namespace warptune {

struct RecordedProblem {
  v1::Context context;
  RecordedSpace space;
};

// What is known of other problems, as a home would have it.
class Experience {
 public:
  struct Known {
    const v1::Context* context;
    std::vector<v1::Trial> trials;
  };

  // Of equally close problems, the first goes first. The contexts must outlive it. No block of the
  // device can have over `shared_bytes`.
  Experience(std::vector<Known> known, const std::string& device_key, double shared_bytes,
             const std::stop_token& stop);

  const Model& model() const { return *model_; }

  struct Answer {
    Point point;
    double expected_gain;
  };

  // What a lookup gives. The problem's first configuration stands in for a default.
  Answer LookUp(const RecordedProblem& problem) const;

  // For a search. The problem must outlive them.
  Hints HintsFor(const RecordedProblem& problem) const;

 private:
  std::vector<Known> known_;
  std::shared_ptr<const Model> model_;
  double shared_bytes_;
};

struct ReplayedSweep {
  std::vector<double> fractions;  // for each problem, of what a lookup gives at the end
  size_t trials = 0, tuned = 0;   // in all
  v1::ModelScore model;           // at the end
};

// Spends a total of trials on problems of one device, as `sweep` does.
ReplayedSweep ReplaySweep(const std::vector<RecordedProblem>& problems, size_t total,
                          const std::vector<Experience::Known>& priors, double shared_bytes,
                          uint64_t seed, const std::stop_token& stop);

// The best time of the space over the point's; 0 if that failed.
double FractionAt(const RecordedSpace& space, const Point& point);

}  // namespace warptune
