#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "expr/value.h"

namespace warptune {

// An element type. Its name is also its name in kernels, under `wt::` unless it is `bool`.
struct DType {
  std::string_view name;
  int bytes;
  enum class Class { kFloat, kSigned, kUnsigned, kBool } type_class;
  int exponent_bits;
  double relative_tolerance;  // the default, for verification

  bool is_float() const { return type_class == Class::kFloat; }
  int value_bits() const { return type_class == Class::kBool ? 1 : 8 * bytes; }

  double Load(const std::byte* element) const;

  // Floats round to nearest even, and the fp8 types saturate. Integers must fit.
  void Store(double value, std::byte* element) const;

  // The same, but exact for 64-bit integers, and it throws InvalidInput if one does not fit.
  void Store(const Value& value, std::byte* element) const;
};

std::span<const DType> AllDTypes();

// Takes the spellings that people use, in any case: "float32", "FP16", "half", "torch.bfloat16".
// Null if it knows none.
const DType* FindDType(std::string_view spelling);

// The same, but it throws InvalidInput.
const DType& GetDType(std::string_view spelling);

}  // namespace warptune
