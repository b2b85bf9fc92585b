// The common parts of <type_traits>, for compilers that lack it.
#pragma once

// Their names are reserved ones, so that no kernel's parameter is a macro of the same name.
// clang-format off
namespace wt::standard {

template <class _Type, _Type _Value>
struct integral_constant {
  using value_type = _Type;
  using type = integral_constant;
  static constexpr _Type value = _Value;
  __device__ constexpr operator _Type() const { return _Value; }
  __device__ constexpr _Type operator()() const { return _Value; }
};
template <bool _Value> using bool_constant = integral_constant<bool, _Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
template <class...> using void_t = void;

template <bool, class = void> struct enable_if {};
template <class _Type> struct enable_if<true, _Type> { using type = _Type; };
template <bool _If, class _Type = void> using enable_if_t = typename enable_if<_If, _Type>::type;

template <bool, class _Then, class> struct conditional { using type = _Then; };
template <class _Then, class _Else> struct conditional<false, _Then, _Else> { using type = _Else; };
template <bool _If, class _Then, class _Else>
using conditional_t = typename conditional<_If, _Then, _Else>::type;

#define WT_TRANSFORM(name, ...)                                     \
  template <class _Type> struct name { using type = __VA_ARGS__; }; \
  template <class _Type> using name##_t = typename name<_Type>::type;
#define WT_STRIP(name, pattern) template <class _Type> struct name<pattern> { using type = _Type; };
WT_TRANSFORM(remove_const, _Type)      WT_STRIP(remove_const, const _Type)
WT_TRANSFORM(remove_volatile, _Type)   WT_STRIP(remove_volatile, volatile _Type)
WT_TRANSFORM(remove_reference, _Type)  WT_STRIP(remove_reference, _Type&)
                                       WT_STRIP(remove_reference, _Type&&)
WT_TRANSFORM(remove_pointer, _Type)    WT_STRIP(remove_pointer, _Type*)
                                       WT_STRIP(remove_pointer, _Type* const)
WT_TRANSFORM(remove_cv, remove_const_t<remove_volatile_t<_Type>>)
template <class _Type> __device__ _Type __by_value(_Type);
template <class _Type> __device__ _Type&& declval();
WT_TRANSFORM(decay, decltype(__by_value(declval<_Type>())))
WT_TRANSFORM(make_signed, _Type)
WT_TRANSFORM(make_unsigned, _Type)
#define WT_SIGNS(Signed, Unsigned)                                     \
  template <> struct make_signed<Unsigned> { using type = Signed; };   \
  template <> struct make_unsigned<Signed> { using type = Unsigned; };
WT_SIGNS(signed char, unsigned char) WT_SIGNS(short, unsigned short) WT_SIGNS(int, unsigned)
WT_SIGNS(long, unsigned long) WT_SIGNS(long long, unsigned long long)
template <> struct make_signed<char> { using type = signed char; };
template <> struct make_unsigned<char> { using type = unsigned char; };
#undef WT_SIGNS
#undef WT_STRIP
#undef WT_TRANSFORM

template <class _Left, class _Right> constexpr bool is_same_v = signature::kSame<_Left, _Right>;
template <class _Left, class _Right> struct is_same : bool_constant<is_same_v<_Left, _Right>> {};
template <class _Type, class... _Some>
constexpr bool __is_among = (is_same_v<remove_cv_t<_Type>, _Some> || ...);

#define WT_PREDICATE(name, ...)                                   \
  template <class _Type> constexpr bool name##_v = (__VA_ARGS__); \
  template <class _Type> struct name : bool_constant<name##_v<_Type>> {};
WT_PREDICATE(is_void, __is_among<_Type, void>)
WT_PREDICATE(is_const, !is_same_v<_Type, remove_const_t<_Type>>)
WT_PREDICATE(is_pointer, !is_same_v<remove_cv_t<_Type>, remove_pointer_t<remove_cv_t<_Type>>>)
WT_PREDICATE(is_reference, !is_same_v<_Type, remove_reference_t<_Type>>)
WT_PREDICATE(is_floating_point, __is_among<_Type, float, double, long double>)
WT_PREDICATE(is_unsigned, __is_among<_Type, bool, unsigned char, unsigned short, unsigned,
                                     unsigned long, unsigned long long> ||
                          (__is_among<_Type, char> && char(-1) > 0))
WT_PREDICATE(is_integral, is_unsigned_v<_Type> ||
                          __is_among<_Type, char, signed char, short, int, long, long long>)
WT_PREDICATE(is_arithmetic, is_integral_v<_Type> || is_floating_point_v<_Type>)
WT_PREDICATE(is_signed, is_arithmetic_v<_Type> && !is_unsigned_v<_Type>)
WT_PREDICATE(is_enum, __is_enum(_Type))
WT_PREDICATE(is_trivially_copyable, __is_trivially_copyable(_Type))
#undef WT_PREDICATE

}  // namespace wt::standard
// clang-format on
