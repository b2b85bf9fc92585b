#pragma once

#include <functional>
#include <stop_token>

#include "base/files.h"
#include "warptune/v1/facts.pb.h"

namespace warptune {

// Waits until no other tuner on this host, of any user, is using the device, and calls `waiting`
// now and then meanwhile. The lease lasts as long as the descriptor. Throws Cancelled.
UniqueFd LeaseDevice(const v1::Device& device, const std::function<void()>& waiting,
                     const std::stop_token& stop);

}  // namespace warptune
