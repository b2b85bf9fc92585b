#include "tuner/measure/capture.h"

#include "base/error.h"

namespace warptune {

void ApplyCapture(const v1::Capture& capture, const v1::Capture::Buffer& buffer,
                  internal::BufferRule& rule) {
  constexpr size_t kTokenBytes = 16;
  if (capture.token().size() != kTokenBytes) {
    throw InvalidInput("a capture needs a token of {} bytes", kTokenBytes);
  }
  const auto part_at = [&](uint64_t offset) {
    internal::FilePart part;
    part.set_path(capture.path());
    part.set_offset(offset);
    part.set_prefix(capture.token());
    return part;
  };
  const auto read_from = [&](uint64_t offset) {
    internal::Generator generator;
    generator.set_kind(internal::Generator::FILE);
    *generator.mutable_file() = part_at(offset);
    return generator;
  };

  if (rule.inputs().empty()) rule.add_inputs();
  if (buffer.has_input_offset()) *rule.mutable_inputs(0) = read_from(buffer.input_offset());
  if (buffer.has_answer_offset()) *rule.mutable_answer() = read_from(buffer.answer_offset());
  if (buffer.has_output_offset()) *rule.mutable_output() = part_at(buffer.output_offset());
  if (buffer.has_relative_tolerance()) rule.set_relative_tolerance(buffer.relative_tolerance());
  if (buffer.has_absolute_tolerance()) rule.set_absolute_tolerance(buffer.absolute_tolerance());
  rule.set_unchecked(buffer.unchecked());
  rule.set_confidential(true);
}

}  // namespace warptune
