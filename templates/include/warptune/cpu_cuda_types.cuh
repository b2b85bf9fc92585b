// CUDA's vector types on the CPU, with the same sizes and alignments.
#pragma once

// clang-format off
#define WT_VECTOR_TYPES(name, Scalar)                                                          \
  struct name##1 { Scalar x; };                                                                \
  struct alignas(2 * sizeof(Scalar)) name##2 { Scalar x, y; };                                 \
  struct name##3 { Scalar x, y, z; };                                                          \
  struct alignas(sizeof(Scalar) < 4 ? 4 * sizeof(Scalar) : 16) name##4 { Scalar x, y, z, w; }; \
  inline name##1 make_##name##1(Scalar x) { return {x}; }                                      \
  inline name##2 make_##name##2(Scalar x, Scalar y) { return {x, y}; }                         \
  inline name##3 make_##name##3(Scalar x, Scalar y, Scalar z) { return {x, y, z}; }            \
  inline name##4 make_##name##4(Scalar x, Scalar y, Scalar z, Scalar w) { return {x, y, z, w}; }
WT_VECTOR_TYPES(uint, unsigned)
#ifndef WT_NO_VECTOR_TYPES  // The build says so if the kernel names none, which saves time.
WT_VECTOR_TYPES(char, signed char)     WT_VECTOR_TYPES(uchar, unsigned char)
WT_VECTOR_TYPES(short, short)          WT_VECTOR_TYPES(ushort, unsigned short)
WT_VECTOR_TYPES(int, int)
WT_VECTOR_TYPES(long, long)            WT_VECTOR_TYPES(ulong, unsigned long)
WT_VECTOR_TYPES(longlong, long long)   WT_VECTOR_TYPES(ulonglong, unsigned long long)
WT_VECTOR_TYPES(float, float)          WT_VECTOR_TYPES(double, double)
#endif
#undef WT_VECTOR_TYPES
    // clang-format on

    struct dim3 {
  unsigned x, y, z;

  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 sizes) : x(sizes.x), y(sizes.y), z(sizes.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
