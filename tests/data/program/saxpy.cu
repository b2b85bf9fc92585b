// A whole program, as people write them for nvcc.
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <sys/time.h>

#include <chrono>
#include <iostream>
#include <vector>

#include "timer.h"

using namespace std;
using namespace std::chrono;
using std::vector;

#define CHECK(call)                                \
  do {                                             \
    if ((call) != cudaSuccess) exit(EXIT_FAILURE); \
  } while (0)
#define BOTH __host__ __device__
#define PASTE(a, b) a##b

typedef float real32;
static vector<float> x, y;
const char* kUsage = R"(saxpy [n] } __global__ ')";
const dim3 kGrid(4, 1);
enum Step { kFirst, kSecond };
constexpr int twice(int value) { return 2 * value; }

struct Scaler {
  float factor;
  explicit Scaler(const vector<float>& all) : factor{all.at(0)} { cout << *this; }
  BOTH Scaler(float factor) : factor(factor) {}
  BOTH float operator()(float value) const { return factor * value; }
  void print() const;
  friend ostream& operator<<(ostream& out, const Scaler& scaler) { return out << scaler.factor; }
};
void Scaler::print() const { cout << factor << endl; }

#ifdef VERBOSE
float sum(const vector<float>& all, ostream& log) {
#else
float sum(const vector<float>& all) {
#endif
  return all.empty() ? 0 : all[0];
}

void saxpy(vector<float>& y, const vector<float>& x);

#if 0
This isn't code {
#endif

__global__ void saxpy(float* y, const float* x, int n) {
  constexpr int kFactor = twice(kSecond);
  const int i = blockIdx.x * block_size_x + threadIdx.x;
  if (i >= n) return;
#include "step.inc"
  y[i + SHIFT] = sum;  // the store
}

template <class Element>
void run(Element* y, const Element* x, int n) {
  saxpy<<<kGrid, 128>>>(y, x, n);
}

int main() {
  Timer timer;
  float* device = nullptr;
  CHECK(cudaMalloc(&device, HOST_ONLY_BYTES));
  run(device, device, 1'000);
  cout << sum(y) << " in " << timer.seconds() << '\n';
}
