namespace stats {

template <class T>
struct Input {
  const bool invert;
  const T* values;
  const bool* mask;
  uint16_t n;
  int2 weights;
  int16_t shift;
};

// As NumPy lays out a structured scalar.
struct __attribute__((packed)) Packed {
  uint8_t tag;
  double scale;
};

template <class T, int BLOCK>
__global__ void histogram(int* counts, int64_t pitch, bool* counted, Input<T> in, Packed packed) {
  const int column = blockIdx.x * BLOCK + threadIdx.x, i = blockIdx.y * in.n + column;
  if (column >= in.n || packed.tag != 7) return;
  counted[i] = in.mask[i] != in.invert;
  const int weight = packed.scale * (in.values[i] > 0 ? in.weights.y : in.weights.x);
  if (counted[i]) atomicAdd(&counts[blockIdx.y * pitch + ((in.values[i] + in.shift) & 7)], weight);
}

}  // namespace stats
