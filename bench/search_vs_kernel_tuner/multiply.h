// A one-thread GEMM that both tuners compile. M must divide by ROWS, N by 8 * VECTORS, K by DEPTH.
typedef float Vector __attribute__((vector_size(32), aligned(4)));

static inline void multiply(float* c, const float* a, const float* b, int m, int n, int k) {
  for (int k0 = 0; k0 < k; k0 += DEPTH) {
    for (int j = 0; j < n; j += 8 * VECTORS) {
      for (int i = 0; i < m; i += ROWS) {
        Vector sums[ROWS][VECTORS] = {};
        for (int p = k0; p < k0 + DEPTH; ++p) {
          const Vector* row = (const Vector*)(b + p * n + j);
          for (int r = 0; r < ROWS; ++r) {
            for (int v = 0; v < VECTORS; ++v) sums[r][v] += a[(i + r) * k + p] * row[v];
          }
        }
        for (int r = 0; r < ROWS; ++r) {
          Vector* out = (Vector*)(c + (i + r) * n + j);
          for (int v = 0; v < VECTORS; ++v) out[v] = k0 == 0 ? sums[r][v] : out[v] + sums[r][v];
        }
      }
    }
  }
}
