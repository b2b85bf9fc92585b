#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/shape_distance.h"

namespace warptune {

// Finds, among the problems that a model has learnt from, those that are most like another.
class PrecedentIndex {
 public:
  struct Found {
    size_t place;     // they are numbered as they are added
    double distance;  // in doublings of one dimension
    bool is_alike;    // it differs only in its sizes
  };

  void Add(const v1::Context& context);

  // Up to `most` that are alike. If there are fewer, up to `most` of any that have the same
  // dimensions follow. In each part the nearest comes first.
  std::vector<Found> Near(const v1::Context& context, size_t most) const;

 private:
  struct Shapes {
    LogShapeList list;
    std::vector<size_t> places;
  };

  std::map<std::string, Shapes> groups_;
  size_t size_ = 0;
};

}  // namespace warptune
