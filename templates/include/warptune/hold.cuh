// Occupies a stream for a number of clock cycles. The timer queues a launch behind it, so that the
// time it takes the host to launch is not measured.
#pragma once

extern "C" __global__ void wt_hold(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}
