#include "tuner/worker/trivial_answers.h"

#include <algorithm>

#include "tuner/worker/parts.h"

namespace warptune {
namespace {

// Fewer results than this can be equal by chance, as those of a ReLU are.
constexpr int64_t kEqualByChance = 32;

Summary SummarizeAllSets(const TestBuffer& buffer) {
  Summary all;
  for (const TestBuffer::Answer& answer : buffer.answers()) all.Add(answer.summary);
  return all;
}

bool IsWritten(const TestBuffer& buffer) {
  return std::ranges::any_of(buffer.answers(), &TestBuffer::Answer::changed);
}

bool AdmitsZeros(const TestBuffer::Answer& answer) {
  return answer.tolerance.Admits(0, answer.summary.Peak()) && answer.tolerance.noise == HUGE_VAL;
}

// What is trivial about an output that the reference writes. Empty if nothing is.
std::string DescribeTriviality(const TestBuffer& output) {
  const Summary all = SummarizeAllSets(output);
  if (all.finite < all.elements) return "";
  if (all.lowest == all.highest) {
    return fmt::format(
        "every element of '{}' is {}", output.name(),
        output.rule().confidential() ? "the same" : fmt::format("{:.7g}", all.lowest));
  }
  return std::ranges::all_of(output.answers(), AdmitsZeros)
             ? fmt::format("every element of '{}' is within its tolerance of 0", output.name())
             : "";
}

// Whether the operation itself may leave no other answer, whatever the inputs are: it has none, it
// has few results, or it normalises rows of one element.
bool MayBeRight(const TestBuffer& output, std::span<const TestBuffer> buffers) {
  const TestBuffer* largest = nullptr;
  bool zeros = true;
  for (const TestBuffer& buffer : buffers) {
    if (!buffer.is_input()) continue;
    zeros = zeros && buffer.StartsAsZeros();
    if (largest == nullptr || CountElements(buffer.layout()) > CountElements(largest->layout())) {
      largest = &buffer;
    }
  }
  if (largest == nullptr || CountElements(largest->layout()) == 0) return true;
  const auto& dims = largest->layout().dims;
  const bool one_column = dims.size() > 1 && dims.back() == 1;
  return !zeros && (one_column || SummarizeAllSets(output).elements < kEqualByChance);
}

}  // namespace

void RefuseTrivialAnswers(std::span<const TestBuffer> buffers) {
  // An `inout` buffer that stays as it was is only an input, unless all outputs do.
  const bool idle = std::ranges::none_of(buffers, IsWritten);
  for (const TestBuffer& buffer : buffers) {
    if (!buffer.is_output() || buffer.rule().unchecked() || CountElements(buffer.layout()) == 0)
      continue;
    const std::string triviality = idle ? fmt::format("'{}' stays as it was", buffer.name())
                                   : IsWritten(buffer) ? DescribeTriviality(buffer)
                                                       : "";
    if (triviality.empty() || buffer.rule().may_be_constant() || MayBeRight(buffer, buffers)) {
      continue;
    }
    throw KernelError(v1::Failure::WRONG_RESULT,
                      fmt::format("{}, so these inputs can verify nothing. Choose others with "
                                  "`input`, or give '{}' `may_be_constant` where this is right",
                                  triviality, buffer.name()));
  }
}

}  // namespace warptune
