#pragma once

#include <optional>
#include <span>
#include <unordered_map>

#include "tuner/predict/inputs.h"
#include "tuner/predict/precedents.h"
#include "warptune/internal/model.pb.h"

namespace warptune {

// What the trials of a template's problems say of other problems, on one kind of device. It is
// immutable.
class Model {
 public:
  struct Row {
    std::vector<NamedInput> config;
    Pairing pairing;
  };

  // Only the differences between the scores of one problem's rows mean anything.
  struct Scores {
    std::vector<double> of_rows;  // the logarithms of their speeds
    double doubt;                 // what the best row loses, in the eyes of those who differ
  };

  explicit Model(internal::Model fitted);

  const internal::Model& fitted() const { return fitted_; }
  const v1::ModelScore& score() const { return fitted_.score(); }
  const PrecedentIndex& precedents() const { return precedents_; }

  // Whether it is in use, and has seen the problem's dtype on its device.
  bool Covers(const v1::Context& context) const;
  bool HasSeen(const std::string& kernel) const;

  // There has to be a row, and the model has to be in use.
  Scores Score(const v1::Context& context, std::span<const Row> rows) const;

  // The share of an untuned problem's time that tuning is likely to save, by what was left to gain
  // on held-out problems like it.
  double Regret(const std::vector<PrecedentIndex::Found>& near, bool predicted) const;

  // Whether the model's first choices left next to nothing to gain on problems like this one.
  bool OpensWell(const std::vector<PrecedentIndex::Found>& near) const;

 private:
  internal::Model fitted_;
  std::unordered_map<std::string, size_t> columns_;  // of the inputs, by their names
  PrecedentIndex precedents_;
};

// What the nearest winner usually leaves to gain, as a share of its time.
inline constexpr double kUsualRegret = 0.08;

// The same for a problem at some distance from the nearest that is tuned, which may be infinite.
// `regret` is what is left at the usual distance.
double ExpectedGain(double regret, double distance);

}  // namespace warptune
