#pragma once

#include <bit>
#include <vector>

#include "client/bind/binding.h"
#include "client/device_context.h"

namespace warptune::client {

// All that decides which Call a kernel gives for some arguments, as a sequence of words: a head,
// and then for each argument a tag that tells how many words follow it. It refers to the arguments,
// and reads them twice, which is quicker than copying them once.
class CallKey {
 public:
  using Words = std::vector<uint64_t>;

  // `structural` has a flag for each argument.
  [[gnu::always_inline]] CallKey(uint64_t kernel_id, const uint8_t* structural, Arguments arguments)
      : structural_(structural), arguments_(arguments) {
    uint64_t hash = 0;
    uintptr_t addresses = kFullAlignment;
    bool cuda = false;
    // A rotation and an addition take two cycles, and one multiplication at the end spreads them.
    const auto mix = [&](uint64_t word) { hash = std::rotl(hash, 19) + word; };
    for (const Argument& argument : arguments) {
      Visit(argument, *structural++, mix);
      if (argument.kind() != Argument::Kind::kTensor) continue;
      addresses |= reinterpret_cast<uintptr_t>(argument.tensor().data);
      cuda = argument.tensor().device.backend == Backend::kCuda;
    }
    kernel_ = kernel_id << 16 | arguments.size() << 4 | std::countr_zero(addresses);
    context_ = cuda ? DeviceContext::CurrentCudaContextId() : 0;
    mix(kernel_ + context_);
    hash_ = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
  }

  uint64_t hash() const { return hash_; }

  [[gnu::always_inline]] bool operator==(const Words& words) const {
    if (words[0] != kernel_ || words[1] != context_) return false;
    const uint64_t* next = &words[2];
    const uint8_t* structural = structural_;
    uint64_t difference = 0;
    for (const Argument& argument : arguments_) {
      if (*next != Tag(argument)) return false;
      Visit(argument, *structural++, [&](uint64_t word) { difference |= word ^ *next++; });
    }
    return difference == 0;
  }

  Words ToWords() const {
    Words words{kernel_, context_};
    for (size_t index = 0; index < arguments_.size(); ++index) {
      Visit(arguments_[index], structural_[index], [&](uint64_t word) { words.push_back(word); });
    }
    return words;
  }

 private:
  static uint64_t Tag(const Argument& argument) {
    const auto kind = static_cast<uint64_t>(argument.kind());
    if (argument.kind() != Argument::Kind::kTensor) return kind;
    const Tensor& tensor = argument.tensor();
    return kind | static_cast<uint64_t>(tensor.dtype) << 8 |
           uint64_t{std::bit_cast<uint16_t>(tensor.device)} << 16 | tensor.dims.size() << 32 |
           tensor.strides.size() << 40;
  }

  template <class Take>
  [[gnu::always_inline]] static void Visit(const Argument& argument, bool structural,
                                           const Take& take) {
    take(Tag(argument));
    if (argument.kind() == Argument::Kind::kTensor) {
      for (const int64_t size : argument.tensor().dims) take(size);
      for (const int64_t stride : argument.tensor().strides) take(stride);
    } else if (structural && argument.kind() != Argument::Kind::kNone) {
      const bool real = argument.kind() == Argument::Kind::kReal;
      take(real ? std::bit_cast<uint64_t>(argument.real()) : argument.integer());
    }
  }

  const uint8_t* structural_;
  Arguments arguments_;
  uint64_t kernel_, context_, hash_;
};

}  // namespace warptune::client
