// A one-thread convolution with a square filter, which both tuners compile. The output's height
// must divide by ROWS, and its width by LANES * VECTORS.
typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4)));

static constexpr int kUnroll = UNROLL;

static inline void convolve(float* out, const float* image, const float* filter, int height,
                            int width, int taps) {
  const int pitch = width + taps - 1;
  for (int y = 0; y < height; y += ROWS) {
    for (int x = 0; x < width; x += LANES * VECTORS) {
      Vector sums[ROWS][VECTORS] = {};
      for (int outer = 0; outer < taps; ++outer) {
#pragma GCC unroll kUnroll
        for (int inner = 0; inner < taps; ++inner) {
          const int i = COLUMNS_FIRST ? inner : outer, j = COLUMNS_FIRST ? outer : inner;
          const float weight = filter[i * taps + j];
          for (int r = 0; r < ROWS; ++r) {
            const Vector* row = (const Vector*)(image + (y + r + i) * pitch + x + j);
            for (int v = 0; v < VECTORS; ++v) sums[r][v] += weight * row[v];
          }
        }
      }
      for (int r = 0; r < ROWS; ++r) {
        Vector* row = (Vector*)(out + (y + r) * width + x);
        for (int v = 0; v < VECTORS; ++v) row[v] = sums[r][v];
      }
    }
  }
}
