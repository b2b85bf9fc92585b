#include "tuner/measure/real_inputs.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <numeric>
#include <sstream>

#include "base/digest.h"
#include "base/private_digest.h"
#include "base/text.h"
#include "runtime/layout.h"
#include "tuner/build/planner.h"
#include "tuner/measure/capture.h"
#include "tuner/measure/setup.h"

namespace warptune {
namespace {

using CapturedBuffer = v1::Capture::Buffer;

const CapturedBuffer& BufferIn(const v1::Capture& capture, const std::string& name) {
  const auto buffer = std::ranges::find(capture.buffers(), name, &CapturedBuffer::name);
  if (buffer == capture.buffers().end()) throw InvalidInput("the capture lacks '{}'", name);
  return *buffer;
}

int64_t DenseBytes(const BufferLayout& layout) {
  return std::accumulate(layout.dims.begin(), layout.dims.end(), int64_t{layout.dtype->bytes},
                         std::multiplies());
}

// Tells floats that were computed from bits that were left behind.
class FloatScreen {
 public:
  explicit FloatScreen(const DType& dtype)
      : least_normal_(std::ldexp(1, 2 - (1 << (dtype.exponent_bits - 1)))),
        wide_(dtype.exponent_bits >= 8) {}

  void Add(double value) {
    const double size = std::abs(value);
    nan_ |= std::isnan(value);
    if (size == 0 || !std::isfinite(value)) return;
    ++nonzero_;
    subnormal_ += size < least_normal_;
    huge_ |= size > kFarFromOne;
    tiny_ |= size < 1 / kFarFromOne;
  }

  // Random bits span every exponent, and addresses and integers read as subnormal numbers. The
  // narrow types have so few exponents that their real data do the same.
  std::string_view Objection() const {
    if (nan_) return "holds NaNs";
    const bool unwritten = wide_ && ((huge_ && tiny_) || 100 * subnormal_ > nonzero_);
    return unwritten ? "looks like memory that was never written" : "";
  }

 private:
  static constexpr double kFarFromOne = 0x1p60;

  double least_normal_;
  bool wide_, nan_ = false, huge_ = false, tiny_ = false;
  int64_t nonzero_ = 0, subnormal_ = 0;
};

std::string_view ObjectionToFloats(std::istream& file, const BufferLayout& layout) {
  constexpr int64_t kChunkBytes = 1 << 20;
  const DType& dtype = *layout.dtype;
  FloatScreen screen(dtype);
  std::vector<std::byte> chunk;
  for (int64_t left = DenseBytes(layout); left > 0 && file; left -= kChunkBytes) {
    chunk.resize(std::min(left, kChunkBytes));
    file.read(reinterpret_cast<char*>(chunk.data()), std::ssize(chunk));
    for (size_t at = 0; at < chunk.size(); at += dtype.bytes) screen.Add(dtype.Load(&chunk[at]));
  }
  return screen.Objection();
}

}  // namespace

RealInputs::RealInputs(const Problem& problem, v1::Capture given)
    : capture(std::move(given)),
      compared(BringsAnswers(capture) || problem.source().standard != Standard::kNothing) {
  const bool offer = !BringsAnswers(capture);
  const v1::LaunchPlan plan = PlanReference(problem).plan;
  if (offer && problem.source().standard == Standard::kCaller) RequireInputs(problem, plan);
  DescribeRealSetup(problem, plan, capture);

  KeyBuilder inputs, verdicts;
  try {
    RequireRoomToTune(problem);  // A small view can have large strides.
    std::fstream file = OpenCapture(capture, std::ios::in);
    for (const v1::Argument& argument : plan.arguments()) {
      if (!IsCallerBuffer(argument)) continue;
      const CapturedBuffer& buffer = BufferIn(capture, argument.name());
      const auto digest_at = [&](uint64_t offset) {
        file.seekg(static_cast<std::streamoff>(offset));
        return PrivateDigest(file, DenseBytes(BufferLayout::Of(argument, problem.scope())));
      };
      if (buffer.has_input_offset()) inputs.Add(buffer.name(), digest_at(buffer.input_offset()));
      if (buffer.has_answer_offset())
        verdicts.Add(buffer.name(), digest_at(buffer.answer_offset()));
      // Nothing tells what a caller's judgement depends on, so none is taken to hold again.
      if (buffer.has_output_offset()) verdicts.Add("judged", Digest(capture.token()));
      verdicts.Add("buffer", buffer.SerializeAsString());
    }
  } catch (const Error& error) {
    if (offer) throw NotFound("{}", error.what());
    throw;
  }
  const auto& scalars = problem.scope().entries();
  std::stringstream settings;
  for (const auto& [name, value] : std::map<std::string, Value>(scalars.begin(), scalars.end())) {
    settings << name << '=' << value.Repr() << ',';
  }
  key = inputs.Add("scalars", PrivateDigest(settings)).Finish() + "/" + verdicts.Finish();
}

bool DiffersOnlyInAnswers(std::string_view key, std::string_view other) {
  return key != other && key.substr(0, key.find('/')) == other.substr(0, other.find('/'));
}

internal::Setup DescribeRealSetup(const Problem& problem, const v1::LaunchPlan& reference,
                                  const v1::Capture& capture) {
  const bool has_answers = BringsAnswers(capture);
  internal::Setup setup = DescribeSetup(problem, reference);
  for (const v1::Argument& argument : reference.arguments()) {
    if (!IsCallerBuffer(argument)) continue;
    const CapturedBuffer& buffer = BufferIn(capture, argument.name());
    const bool judged = buffer.has_answer_offset() || buffer.unchecked();
    if (argument.kind() == v1::Argument::OUT ? has_answers && !judged
                                             : !buffer.has_input_offset()) {
      throw InvalidInput("the capture lacks the elements of '{}'", argument.name());
    }
    internal::BufferRule& rule = setup.mutable_rules()->at(argument.name());
    rule.clear_inputs();
    rule.clear_wide_input();
    rule.clear_answer();
    ApplyCapture(capture, buffer, rule);
    if (!has_answers && !problem.source().runs_reference()) rule.set_unchecked(true);
  }
  if (setup.rules_size() != capture.buffers_size()) {
    throw InvalidInput("the capture has a buffer that {} does not take", problem.source().name);
  }
  return setup;
}

void RefusePlaceholders(const Problem& problem, const v1::LaunchPlan& reference,
                        const v1::Capture& capture) {
  std::fstream file = OpenCapture(capture, std::ios::in);
  for (const v1::Argument& argument : reference.arguments()) {
    if (!IsCallerBuffer(argument) || argument.kind() == v1::Argument::OUT) continue;
    const BufferLayout layout = BufferLayout::Of(argument, problem.scope());
    if (!layout.dtype->is_float()) continue;
    file.seekg(static_cast<std::streamoff>(BufferIn(capture, argument.name()).input_offset()));
    const std::string_view objection = ObjectionToFloats(file, layout);
    if (!objection.empty()) throw NotFound("'{}' {}", argument.name(), objection);
  }
}

}  // namespace warptune
