#pragma once

#include <stop_token>

#include "tuner/predict/examples.h"
#include "warptune/internal/model.pb.h"

namespace warptune {

// A model is tested on at least so many of its device's problems, so with fewer it has no trees.
inline constexpr size_t kFewestHeldOut = 8;

// How many of a model's choices a search opens with.
inline constexpr size_t kOpeningChoices = 3;

// Fits a model, and tests it against the nearest winner on problems that it has not learnt from.
// Throws Cancelled after a stop.
internal::Model FitModel(const Examples& examples, const std::stop_token& stop = {});

}  // namespace warptune
