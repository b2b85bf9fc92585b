// The types of <stddef.h> and <stdint.h>. It may be included again, to declare a name that the
// prelude left to the kernel's source.

typedef decltype(sizeof 0) size_t;
typedef decltype((char*)0 - (char*)0) ptrdiff_t;

// clang-format off
#define WT_INTEGER_TYPES(Signed, Unsigned, name) \
  typedef Signed name##_t;                       \
  typedef Unsigned u##name##_t;
typedef signed char int8_t;   typedef unsigned char uint8_t;
typedef short int16_t;        typedef unsigned short uint16_t;
typedef int int32_t;          typedef unsigned uint32_t;
// Each compiler's own headers declare these too, and must agree.
#if defined(__CUDACC_RTC__) || defined(__HIP__)
WT_INTEGER_TYPES(long long, unsigned long long, int64)
#else
WT_INTEGER_TYPES(__INT64_TYPE__, __UINT64_TYPE__, int64)
#endif
WT_INTEGER_TYPES(int64_t, uint64_t, intptr)
WT_INTEGER_TYPES(int64_t, uint64_t, intmax)
#undef WT_INTEGER_TYPES
// clang-format on

typedef unsigned short ushort;
typedef unsigned uint;
