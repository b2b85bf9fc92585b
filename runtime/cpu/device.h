#pragma once

#include <memory>

#include "runtime/device.h"

namespace warptune {

// The host as a device: code is a shared object, and a grid's blocks run on a thread pool.
std::unique_ptr<Device> OpenCpu();

// Pages of host memory between two inaccessible ones, so that a stray access faults.
Allocation MapPages(size_t bytes);

// For prepared inputs, which are large and are read from end to end. It is only a hint.
void PreferHugePages(std::byte* pages, size_t bytes);

}  // namespace warptune
