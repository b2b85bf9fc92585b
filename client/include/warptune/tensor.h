// What a caller passes to a kernel. These are plain values that own no memory.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#define WARPTUNE_API __attribute__((visibility("default")))

namespace warptune::client {

// The only exception that the library throws, std::bad_alloc aside. The message is for the user.
class WARPTUNE_API Error : public std::runtime_error {
 public:
  enum class Code {
    kInvalidInput,  // the call has to change
    kLayout,        // a tensor's strides or address do not suit; a dense, aligned copy would
    kUnavailable,   // the same call may succeed later: no daemon answers, for instance
    kCancelled,
    kFailed,
  };

  Error(Code code, const std::string& message, int parameter = -1)
      : std::runtime_error(message), code_(code), parameter_(parameter) {}

  Code code() const { return code_; }

  // For kLayout, the position of the tensor among the arguments; else -1.
  int parameter() const { return parameter_; }

 private:
  Code code_;
  int parameter_;
};

enum class DType : uint8_t {
  kF64,
  kF32,
  kF16,
  kBF16,
  kF8E4M3,
  kF8E5M2,
  kI8,
  kU8,
  kI32,
  kU32,
  kI64,
  kU64,
  kI16,
  kU16,
  kBool,
};

WARPTUNE_API std::string_view Name(DType dtype);  // as templates spell it: "f32"
WARPTUNE_API int SizeOf(DType dtype);

// Takes "f32", "float32", "torch.float32" and the like.
WARPTUNE_API std::optional<DType> ParseDType(std::string_view spelling);

enum class Backend : uint8_t { kCpu, kCuda, kHip };

struct Device {
  Backend backend = Backend::kCpu;
  uint8_t ordinal = 0;  // as this process numbers its GPUs

  friend bool operator==(Device, Device) = default;
};

// A tensor's sizes or strides, outermost first.
class Dims {
 public:
  static constexpr size_t kMaxRank = 8;

  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const int64_t> values) {
    for (const int64_t value : values) push_back(value);
  }

  void push_back(int64_t value) {
    if (size_ == kMaxRank) throw Error(Error::Code::kInvalidInput, "a tensor has over 8 axes");
    values_[size_++] = value;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t operator[](size_t axis) const { return values_[axis]; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return values_.data() + size_; }

  friend bool operator==(const Dims&, const Dims&) = default;

 private:
  size_t size_ = 0;
  std::array<int64_t, kMaxRank> values_{};
};

class Constant;

struct Tensor {
  const void* data = nullptr;  // of the first element; a kernel writes to it if it is an output
  DType dtype = DType::kF32;
  Device device;
  Dims dims;
  Dims strides = {};  // in elements; none means dense and row-major

  // For an unchanging input, where to keep what kernels prepare from it. Without one, each launch
  // prepares it afresh.
  const Constant* constant = nullptr;
};

// A tensor, a number, or nothing. It refers to the tensor, which must outlive it.
class Argument {
 public:
  enum class Kind : uint8_t { kNone, kTensor, kInteger, kReal };

  Argument() = default;
  Argument(const Tensor& tensor) : kind_(Kind::kTensor), tensor_(&tensor) {}
  Argument(std::integral auto value) : kind_(Kind::kInteger), integer_(value) {}
  Argument(std::floating_point auto value) : kind_(Kind::kReal), real_(value) {}

  Kind kind() const { return kind_; }

  // Only the one that kind() names may be called.
  const Tensor& tensor() const { return *tensor_; }
  int64_t integer() const { return integer_; }
  double real() const { return real_; }

 private:
  Kind kind_ = Kind::kNone;
  union {
    const Tensor* tensor_;
    int64_t integer_ = 0;
    double real_;
  };
};

// One argument for each of Kernel::parameters(), in that order. Those at the end may be left out.
// It refers to them: pass `{c, a, b}`, an array or a vector.
class Arguments : public std::span<const Argument> {
 public:
  using span::span;
  Arguments(std::span<const Argument> all) : span(all) {}
  Arguments(std::initializer_list<Argument> all) : span(all.begin(), all.size()) {}
};

}  // namespace warptune::client
