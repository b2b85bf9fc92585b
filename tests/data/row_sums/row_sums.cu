#define ARGUMENTS \
  T_sums *sums, const T *x, const T_weights *weights, long long pitch, int rows, int columns

WT_INLINE float term(const T* x, const T_weights* weights, long long pitch, int column) {
  const float weight = weights != nullptr ? weights[column] : 1;
  return (OPTION_SIGN_MINUS ? -weight : weight) * float(x[blockIdx.x * pitch + column]);
}

extern "C" __global__ void whole_rows(ARGUMENTS) {
#ifdef SHAPE_COLUMNS
  columns = SHAPE_COLUMNS;
#endif
  float sum = 0;
  for (int column = 0; column < columns; ++column) sum += term(x, weights, pitch, column);
  sums[2 * blockIdx.x] = sum;
}

#ifdef PARTS
extern "C" __global__ void add_atomically(ARGUMENTS, float* partial) {
  atomicAdd(&partial[blockIdx.x], term(x, weights, pitch, blockIdx.y));
}

extern "C" __global__ void sum_parts(ARGUMENTS, float* partial) {
  float sum = 0;
  for (int column = threadIdx.x; column < columns; column += PARTS) {
    sum += term(x, weights, pitch, column);
  }
  partial[blockIdx.x * PARTS + threadIdx.x] = sum;
  // STRAY
}

extern "C" __global__ void combine(T_sums* sums, const float* partial) {
  float sum = 0;
  for (int part = 0; part < PARTS; ++part) sum += partial[blockIdx.x * PARTS + part];
  sums[2 * blockIdx.x] = sum;
}
#endif
