#pragma once

#include <string>
#include <string_view>

#include "runtime/dtype.h"
#include "tuner/formats/t1_constants.h"

namespace warptune {

// Which of the space-separated `choices` the table's `key` is; empty if it is absent.
std::string T1Choice(const Field& table, std::string_view key, std::string_view choices);

// Translates what a T1 file says that its buffers hold, before a run and after it. Each method
// throws InvalidInput.
struct T1Contents {
  // Gives a buffer's table its `input`.
  void AddInput(const Field& argument, const DType& dtype, DocumentNode& table) const;

  // Gives an output's table the `answer` and the `tolerance` that one of the ReferenceArguments
  // states. The output has `count` elements.
  void AddAnswer(const Field& reference, const DType& dtype, int64_t count,
                 DocumentNode& table) const;

  const T1Constants& constants;
  fs::path folder;  // the way from the manifest to the T1 file
  Translation& translation;
};

}  // namespace warptune
