#pragma once

#include <memory>

#include "runtime/device.h"
#include "runtime/gpu/driver.h"

namespace warptune {

// An NVIDIA or AMD GPU, on its primary context and a stream of its own.
std::unique_ptr<Device> OpenGpu(GpuDriver driver, int ordinal);

// The size of the buffer that an open GPU reads in order to flush its caches.
uint64_t FlushBytes(const v1::Device& gpu);

}  // namespace warptune
