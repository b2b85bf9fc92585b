#include "tuner/measure/capture.h"

#include <algorithm>
#include <cctype>

#include "base/files.h"
#include "base/text.h"

namespace warptune {
namespace {

// Those that stand alone. A number in a name or after a file's name tells nothing.
std::string WithoutNumbers(std::string_view text) {
  std::string rest;
  for (auto at = text.begin(); at != text.end();) {
    if (std::isdigit(static_cast<unsigned char>(*at)) != 0 &&
        (rest.ends_with(" -") || rest.empty() ||
         std::string_view(" ([,=").find(rest.back()) != std::string_view::npos)) {
      at = std::find_if_not(at, text.end(), IsWordCharacter);
      rest += '#';
    } else {
      rest += *at++;
    }
  }
  return rest;
}

}  // namespace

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

std::fstream OpenCapture(const v1::Capture& capture, std::ios::openmode mode) {
  std::fstream file;
  if (std::error_code ignored; fs::is_regular_file(capture.path(), ignored)) {
    file.open(capture.path(), mode | std::ios::in | std::ios::binary);
  }
  std::string token(capture.token().size(), '\0');
  if (file.read(token.data(), std::ssize(token)) && token == capture.token()) return file;
  throw Unavailable(
      "the daemon cannot read the caller's memory; for that it has to run on the caller's host, as "
      "its user and in its container");
}

void Conceal(v1::Failure& failure, const v1::Capture* capture) {
  if (failure.kind() != v1::Failure::CRASH && failure.kind() != v1::Failure::OUT_OF_BOUNDS) return;
  const std::string whole = failure.message();
  failure.set_message(WithoutNumbers(whole.substr(0, whole.find('\n'))));
  if (capture == nullptr || failure.message() == whole) return;
  OpenCapture(*capture, std::ios::out).seekp(0, std::ios::end)
      << failure.message() << '\0' << whole << '\0';
}

}  // namespace warptune
