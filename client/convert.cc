#include "client/convert.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace warptune::client {
namespace {

// In the order of DType.
constexpr std::string_view kDTypeNames[] = {"f64",    "f32", "f16", "bf16", "f8e4m3",
                                            "f8e5m2", "i8",  "u8",  "i32",  "u32",
                                            "i64",    "u64", "i16", "u16",  "bool"};

Error::Code PublicCode(warptune::Error::Code code) {
  using enum warptune::Error::Code;
  if (code == kInvalidInput || code == kNotFound) return Error::Code::kInvalidInput;
  if (code == kUnavailable || code == kExhausted) return Error::Code::kUnavailable;
  return code == kCancelled ? Error::Code::kCancelled : Error::Code::kFailed;
}

Evidence PublicEvidence(v1::Evidence::Kind kind) {
  if (kind == v1::Evidence::PROBLEM) return Evidence::kProblem;
  if (kind == v1::Evidence::CLASS) return Evidence::kClass;
  if (kind == v1::Evidence::VOUCHED) return Evidence::kVouched;
  return kind == v1::Evidence::REFERENCE ? Evidence::kReference : Evidence::kNone;
}

Choice ChoiceOf(Match match, const v1::Candidate& candidate) {
  return {.match = match, .kernel = candidate.kernel(), .config = ToConfig(candidate.config())};
}

}  // namespace

std::string_view Name(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return index < std::size(kDTypeNames) ? kDTypeNames[index] : "unknown";
}

int SizeOf(DType dtype) {
  return Public([&] { return Described(dtype).bytes; });
}

std::optional<DType> ParseDType(std::string_view spelling) {
  const warptune::DType* dtype = FindDType(spelling);
  if (dtype == nullptr) return std::nullopt;
  return static_cast<DType>(std::ranges::find(kDTypeNames, dtype->name) - kDTypeNames);
}

std::string_view Name(Match match) {
  constexpr std::string_view kNames[] = {"exact", "nearest", "sibling", "default", "reference"};
  return kNames[static_cast<size_t>(match)];
}

std::string_view Name(Evidence evidence) {
  constexpr std::string_view kNames[] = {"none", "problem", "class", "vouched", "reference"};
  return kNames[static_cast<size_t>(evidence)];
}

const warptune::DType& Described(DType dtype) {
  const auto found = std::ranges::find(AllDTypes(), Name(dtype), &warptune::DType::name);
  if (found == AllDTypes().end()) throw InvalidInput("unknown dtype {}", static_cast<int>(dtype));
  return *found;
}

std::string DeviceName(Device device) {
  switch (device.backend) {
    case Backend::kCpu:
      return "cpu";
    case Backend::kCuda:
      return fmt::format("cuda:{}", device.ordinal);
    case Backend::kHip:
      return fmt::format("hip:{}", device.ordinal);
  }
  throw InvalidInput("unknown backend {}", static_cast<int>(device.backend));
}

std::string FormatDims(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ", ")); }

std::string TemplateName(const std::string& name) {
  if (name.find_first_of("/.") == std::string::npos) return name;
  const fs::path path = fs::absolute(name).lexically_normal();
  return path.has_filename() ? path : path.parent_path();
}

v1::Query ToQuery(const Problem& problem) {
  v1::Query query;
  query.set_template_name(TemplateName(problem.template_name));
  query.mutable_shape()->insert(problem.shape.begin(), problem.shape.end());
  query.set_dtype(problem.dtype);
  query.mutable_options()->insert(problem.options.begin(), problem.options.end());
  query.set_alignment(problem.alignment);
  query.set_deterministic(problem.deterministic);
  query.set_tag(problem.tag);
  return query;
}

v1::TuneRequest ToRequest(const TuneOptions& options) {
  v1::TuneRequest request;
  request.set_budget(options.budget);
  request.set_time_s(options.time_s);
  request.set_timeout_s(options.timeout_s);
  request.set_strategy(options.strategy);
  if (options.seed) request.set_seed(*options.seed);
  request.set_retune(options.retune);
  return request;
}

decltype(Choice::config) ToConfig(const google::protobuf::Map<std::string, v1::Value>& settings) {
  decltype(Choice::config) config;
  for (const auto& [name, value] : settings) {
    auto& setting = config[name];
    if (value.has_bool_value()) setting = value.bool_value();
    if (value.has_int_value()) setting = int64_t{value.int_value()};
    if (value.has_float_value()) setting = value.float_value();
    if (value.has_string_value()) setting = value.string_value();
  }
  return config;
}

Choice ToChoice(const v1::LookupResponse& response) {
  Match match = Match::kDefault;
  if (response.match() == v1::LookupResponse::EXACT) match = Match::kExact;
  if (response.match() == v1::LookupResponse::NEAREST) match = Match::kNearest;
  if (response.match() == v1::LookupResponse::SIBLING) match = Match::kSibling;
  if (response.match() == v1::LookupResponse::REFERENCE) match = Match::kReference;
  Choice choice = ChoiceOf(match, response.candidate());
  choice.verified = response.verified();
  choice.predicted = response.predicted();
  choice.time_us = response.time_us();
  choice.evidence = PublicEvidence(response.evidence().kind());
  return choice;
}

Tuned ToTuned(const v1::Job& job) {
  Tuned tuned{ChoiceOf(Match::kExact, job.result().candidate()),
              job.result().default_time_us(),
              job.progress().evaluated(),
              {job.progress().failures().begin(), job.progress().failures().end()}};
  tuned.choice.verified = !job.result().unverified();
  tuned.choice.evidence = tuned.choice.verified ? Evidence::kProblem : Evidence::kNone;
  tuned.choice.time_us = job.result().timing().median_us();
  return tuned;
}

void RethrowPublic() {
  try {
    throw;
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const warptune::Error& error) {
    throw Error(PublicCode(error.code()), error.what());
  } catch (const std::exception& error) {
    throw Error(Error::Code::kFailed, error.what());
  }
}

}  // namespace warptune::client
