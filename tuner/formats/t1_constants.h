#pragma once

#include "tuner/formats/t1_space.h"

namespace warptune {

// Evaluates the sizes and values of a T1 file's arguments, which all configurations share. Each
// method throws InvalidInput.
class T1Constants {
 public:
  // `space` must outlive it.
  T1Constants(const Field& kernel, const T1Space& space, Translation& translation);

  Value Number(const Field& field) const;

  // A positive count. One that depends on the configuration is refused, unless it `may_vary`, and
  // is then the largest that any values of the parameters give.
  int64_t Size(const Field& field, bool may_vary) const;

 private:
  Formula Parse(const Field& field) const;
  void SpreadParameters(v1::Expr& expr) const;
  std::vector<const T1Space::Parameter*> VariedIn(const Formula& formula) const;
  int64_t Largest(const Formula& size) const;

  const T1Space& space_;
  Vocabulary names_;
  Scope fixed_;  // the parameters that have one value
};

}  // namespace warptune
