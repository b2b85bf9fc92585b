#pragma once

#include <string>
#include <vector>

#include "tuner/manifest/field.h"

// What another tuner was asked to optimise. warptune knows only time.
namespace warptune {

bool IsTimeObjective(const std::string& name);

// Such as GFLOP/s. For a fixed problem, the highest rate is the least time.
bool IsRateObjective(const std::string& name);

// Throws InvalidInput if results have objectives, and none ranks them as their times do.
void RequireRankedByTime(const std::vector<Field>& objectives);

}  // namespace warptune
