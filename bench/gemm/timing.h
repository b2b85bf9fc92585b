#pragma once

#include <functional>

#include "runtime/device.h"

namespace warptune::bench {

// One sample of the time that `enqueue`'s work takes, by the method that all contenders get.
// On a GPU it is the device's own: a cold L2, and no launch overhead. On a CPU the caches are warm,
// and the threads of whoever ran before have gone to sleep.
double SampleUs(Device& device, const std::function<void()>& enqueue);

}  // namespace warptune::bench
