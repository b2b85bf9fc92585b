#include "runtime/dtype.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/text.h"

namespace warptune {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are copied as low bytes");

using enum DType::Class;

// The tolerances of the narrow floats are two steps of the format at 1, and one for fp8.
constexpr DType kDTypes[] = {
    {"f32", 4, kFloat, 8, 1e-4},      {"f16", 2, kFloat, 5, 0x1p-9},
    {"bf16", 2, kFloat, 8, 0x1p-6},   {"f64", 8, kFloat, 11, 1e-10},
    {"f8e4m3", 1, kFloat, 4, 0x1p-3}, {"f8e5m2", 1, kFloat, 5, 0x1p-2},
    {"i8", 1, kSigned, 0, 0},         {"u8", 1, kUnsigned, 0, 0},
    {"i32", 4, kSigned, 0, 0},        {"u32", 4, kUnsigned, 0, 0},
    {"i64", 8, kSigned, 0, 0},        {"u64", 8, kUnsigned, 0, 0},
    {"i16", 2, kSigned, 0, 0},        {"u16", 2, kUnsigned, 0, 0},
    {"bool", 1, kBool, 0, 0},
};

constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
    {"float", "f32"}, {"single", "f32"},  {"half", "f16"},        {"double", "f64"},
    {"f8", "f8e4m3"}, {"e4m3", "f8e4m3"}, {"f8e4m3fn", "f8e4m3"}, {"e5m2", "f8e5m2"},
    {"int", "i32"},   {"long", "i64"},    {"short", "i16"},
};

constexpr std::pair<std::string_view, std::string_view> kPrefixes[] = {
    {"torch.", ""}, {"bfloat", "bf"}, {"float", "f"}, {"fp", "f"}, {"uint", "u"}, {"int", "i"},
};

// A float of one or two bytes.
class NarrowFormat {
 public:
  explicit NarrowFormat(const DType& dtype)
      : mantissa_(8 * dtype.bytes - 1 - dtype.exponent_bits),
        bias_((1 << (dtype.exponent_bits - 1)) - 1),
        nan_((1u << (8 * dtype.bytes - 1)) - 1),
        // e4m3 has no infinity, and only one NaN.
        past_finite_(dtype.exponent_bits == 4 ? nan_ : nan_ + 1 - (1u << mantissa_)),
        saturates_(dtype.bytes == 1) {}

  double Decode(uint64_t code) const {
    const uint64_t magnitude = code & nan_;
    double value = std::bit_cast<double>((magnitude << (52 - mantissa_)) + Rebias());
    if (magnitude >> mantissa_ == 0) value = static_cast<double>(magnitude) * SubnormalStep();
    if (magnitude >= past_finite_) value = std::numeric_limits<double>::infinity();
    if (magnitude > past_finite_ || magnitude == nan_) value = std::nan("");
    return code > nan_ ? -value : value;
  }

  uint64_t Encode(double value) const {
    if (std::isnan(value)) return nan_;
    const auto bits = std::bit_cast<uint64_t>(std::abs(value));
    const int dropped = 52 - mantissa_;
    uint64_t code = 0;
    if (bits < Rebias() + (uint64_t{1} << 52)) {
      code = std::llrint(std::abs(value) / SubnormalStep());
    } else {
      const uint64_t half = (uint64_t{1} << (dropped - 1)) - 1 + (bits >> dropped & 1);
      code = (bits - Rebias() + half) >> dropped;
    }
    if (code >= past_finite_) code = past_finite_ - saturates_;
    return std::signbit(value) ? code + nan_ + 1 : code;
  }

 private:
  uint64_t Rebias() const { return static_cast<uint64_t>(1023 - bias_) << 52; }
  double SubnormalStep() const {
    return std::bit_cast<double>(static_cast<uint64_t>(1024 - bias_ - mantissa_) << 52);
  }

  int mantissa_;
  int bias_;
  uint32_t nan_;
  uint32_t past_finite_;
  bool saturates_;
};

// A memcpy of a known size is one move, and verification does billions.
void CopyElement(void* to, const void* from, int bytes) {
  switch (bytes) {
    case 1:
      std::memcpy(to, from, 1);
      break;
    case 2:
      std::memcpy(to, from, 2);
      break;
    case 4:
      std::memcpy(to, from, 4);
      break;
    default:
      std::memcpy(to, from, 8);
  }
}

}  // namespace

double DType::Load(const std::byte* element) const {
  uint64_t bits = 0;
  CopyElement(&bits, element, bytes);
  const int unused = 64 - 8 * bytes;
  if (type_class == kUnsigned || type_class == kBool) return static_cast<double>(bits);
  if (type_class == kSigned) {
    return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
  }
  if (bytes == 8) return std::bit_cast<double>(bits);
  if (bytes == 4) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return NarrowFormat(*this).Decode(bits);
}

void DType::Store(double value, std::byte* element) const {
  uint64_t bits = 0;
  if (type_class == kBool) {
    bits = value != 0;
  } else if (!is_float()) {
    bits = std::llrint(value);
  } else if (bytes == 8) {
    bits = std::bit_cast<uint64_t>(value);
  } else if (bytes == 4) {
    bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  } else {
    bits = NarrowFormat(*this).Encode(value);
  }
  CopyElement(element, &bits, bytes);
}

void DType::Store(const Value& value, std::byte* element) const {
  if (is_float()) {
    Store(value.AsFloat(), element);
    return;
  }
  const __int128_t integer = value.AsInteger();
  const __int128_t count = __int128_t{1} << value_bits();
  const __int128_t lowest = type_class == kSigned ? -count / 2 : 0;
  if (integer < lowest || integer >= lowest + count) {
    throw InvalidInput("overflow: {} does not fit in {}", value.Repr(), name);
  }
  CopyElement(element, &integer, bytes);
}

std::span<const DType> AllDTypes() { return kDTypes; }

const DType* FindDType(std::string_view spelling) {
  std::string name = Lower(Trim(spelling));
  std::erase(name, '_');
  for (const auto& [prefix, shorter] : kPrefixes) {
    if (name.size() > prefix.size() && name.starts_with(prefix)) {
      name.replace(0, prefix.size(), shorter);
    }
  }
  for (const auto& [alias, canonical] : kSpellings) {
    if (name == alias) name = canonical;
  }
  for (const DType& dtype : kDTypes) {
    if (dtype.name == name) return &dtype;
  }
  return nullptr;
}

const DType& GetDType(std::string_view spelling) {
  if (const DType* dtype = FindDType(spelling)) return *dtype;
  throw InvalidInput("unknown dtype '{}'; {}", spelling, Suggest(spelling, NamesOf(AllDTypes())));
}

}  // namespace warptune
