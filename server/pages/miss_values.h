#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "server/pages/problem_index.h"
#include "tuner/predict/model.h"

namespace warptune::pages {

// Gives the model of the context's template and kind of device, or null.
using ModelFinder = std::function<std::shared_ptr<const Model>(const v1::Context&)>;

// What tuning a miss is expected to buy.
struct MissValue {
  const v1::Miss* miss;
  double gain;  // a share of each call's time
  // Over all its lookups, from the time of the closest tuned problem. Nothing if there is none.
  std::optional<double> saving_us;
};

// The most valuable first.
std::vector<MissValue> ValueMisses(const v1::ListMissesResponse& misses, const ModelFinder& models,
                                   const TemplateFinder& templates);

}  // namespace warptune::pages
