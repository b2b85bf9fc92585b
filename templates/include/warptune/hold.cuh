// The timer's kernels.
#pragma once

// Occupies a stream for a number of clock cycles. The timer queues a launch behind it, so that the
// time it takes the host to launch is not measured.
extern "C" __global__ void wt_hold(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

// Each thread reads 16 bytes of zeros, which push other data out of L2. Writing them would leave
// dirty lines, and the next kernel would pay to write those back.
extern "C" __global__ void wt_evict(ulonglong2* zeros) {
  const ulonglong2 words = zeros[blockIdx.x * blockDim.x + threadIdx.x];
  if (words.x | words.y) zeros->x = 0;
}
