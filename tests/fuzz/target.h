#pragma once

#include <google/protobuf/message.h>

#include <string_view>
#include <vector>

#include "base/files.h"

namespace warptune::fuzz {

// A parser under test. It may refuse its input by throwing InvalidInput. Any other exception is a
// finding, as is a sanitizer's report. It opens no connection and runs nothing.
struct Target {
  std::string_view name;
  void (*run)(std::string_view input);
  const google::protobuf::Message* prototype = nullptr;  // if the input is a serialised message
};

std::vector<Target> LanguageTargets();
std::vector<Target> FormatTargets();
std::vector<Target> ServiceTargets();
std::vector<Target> EmulatorTargets();
std::vector<Target> PlantedTargets();

// Reports a finding, and does not return, unless the oracle holds.
void Require(bool holds, std::string_view oracle);

// Whether `read` returns rather than refuses.
template <class Read>
bool Accepts(const Read& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    if (error.code() != Error::Code::kInvalidInput) throw;
    return false;
  }
}

// Require, for an oracle that calls a parser: a refusal would else pass for one of the input.
template <class Check>
void RequireOf(const Check& check, std::string_view oracle) {
  bool holds = false;
  Require(Accepts([&] { holds = check(); }) && holds, oracle);
}

// The only folder that targets write to.
const fs::path& Scratch();

// Writes a file there.
fs::path Plant(const fs::path& name, std::string_view contents);

// Changes one field, at any depth. Protobuf is not instrumented, so changing bytes finds little.
// It draws on libFuzzer's own randomness, so a target that called it could not be replayed.
void Mutate(google::protobuf::Message& message, unsigned seed);

}  // namespace warptune::fuzz

// libFuzzer's own mutation. Returns the new size.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);
