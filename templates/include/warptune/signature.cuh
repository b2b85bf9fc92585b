// Lets the build prove that an entry takes what its manifest passes. Without the proof, an `int`
// parameter would silently read half of an i64.
#pragma once

namespace wt {
namespace signature {

// A parameter's class: pointers are all alike, and other types differ by size and by being floats.
template <class Parameter>
constexpr int kClass = sizeof(Parameter);
template <class Pointee>
constexpr int kClass<Pointee*> = 0;
template <>
constexpr int kClass<float> = -4;
template <>
constexpr int kClass<double> = -8;

template <int... kClasses>
struct Classes {};

template <class Function>
struct Of;
template <class... Parameters>
struct Of<void(Parameters...)> {
  using type = Classes<kClass<Parameters>...>;
};

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

template <class Entry, class Expected>
constexpr bool kMatches = kSame<typename Of<Entry>::type, typename Of<Expected>::type>;

// `take` accepts a name only if that tells which function it is.
struct Probe {
  template <class Function>
  static __device__ void take(Function&);
};

}  // namespace signature
}  // namespace wt

#define WT_REQUIRE_ONE_FUNCTION(label, ...)                                                 \
  template <class, class = void>                                                            \
  constexpr bool wt_is_one_##label = false;                                                 \
  template <class wt_Probe>                                                                 \
  constexpr bool wt_is_one_##label<wt_Probe, decltype(wt_Probe::take(__VA_ARGS__))> = true; \
  static_assert(                                                                            \
      wt_is_one_##label<wt::signature::Probe>,                                              \
      "the entry " #__VA_ARGS__                                                             \
      " is overloaded, or is a template that needs other arguments, as in scale<float>");

#if !WT_CPU
// Instantiates an entry, and leaves its mangled name inside that of an empty kernel.
#define WT_EXPORT_ENTRY(label, ...) \
  template <decltype(__VA_ARGS__)&> \
  __global__ void label() {}        \
  template __global__ void label<__VA_ARGS__>();
#endif
