#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "warptune/v1/facts.pb.h"

namespace warptune {

// This host's CPU. It has the threads that the affinity mask and the container's quota allow, or
// $WARPTUNE_CPU_THREADS.
v1::Device DescribeCpu();

// A typical CPU of an architecture level, such as "x86-64-v4", to compile for. Nothing if unknown.
std::optional<v1::Device> DescribeCpuLevel(const std::string& arch);

// The numbers of the cores that this thread's affinity mask allows, ascending.
std::vector<int> AllowedCores();

// How many of them it can keep busy, given the container's quota. At least 1.
int UsableCores();

uint64_t FreeHostBytes();

// The size of the largest cache.
uint64_t LastLevelCacheBytes();

}  // namespace warptune
