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

}  // namespace signature
}  // namespace wt
