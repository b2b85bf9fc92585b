#include "runtime/outline.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "base/digest.h"
#include "base/text.h"
#include "runtime/backend.h"
#include "runtime/layout.h"
#include "runtime/real_function.h"

namespace warptune {
namespace {

void ResolveShape(const Outline& outline, const v1::Query& query, v1::Problem& problem) {
  auto& shape = *problem.mutable_shape();
  const size_t listed = query.dimensions_size();
  if (listed > outline.shape.size()) {
    throw InvalidInput("shape: {} sizes are too many for {}, which has {}", listed, outline.name,
                       Join(outline.shape));
  }
  for (size_t i = 0; i < listed; ++i) shape[outline.shape[i]] = query.dimensions(i);
  for (const auto& [spelling, size] : query.shape()) {
    const std::string& name = outline.shape[FindName("dimension", spelling, outline.shape)];
    if (!shape.insert({name, size}).second) throw InvalidInput("shape: {} is given twice", name);
  }
  shape.insert(outline.shape_defaults.begin(), outline.shape_defaults.end());
  for (const std::string& name : outline.shape) {
    if (!shape.contains(name)) {
      throw InvalidInput("shape: {} is missing; {} has {}", name, outline.name,
                         Join(outline.shape));
    }
    if (shape[name] < 1)
      throw InvalidInput("shape: {} must be positive, not {}", name, shape[name]);
  }
}

// A preset's name, or an expression in its canonical form.
Value ParseExpressionSetting(const OptionSpec& option, const std::string& text) {
  const std::string_view word = Trim(text);
  const bool is_variable = option.any_names ? !option.presets.contains(std::string(word))
                                            : std::ranges::count(option.variables, word) > 0;
  if (IsIdentifier(word) && !is_variable && !option.presets.empty()) {
    return ParseSetting(option.name, text, option.values);
  }
  try {
    return Value(RealFunction(text, option).canonical_text());
  } catch (const Error& error) {
    throw InvalidInput("{}: {}", option.name, error.what());
  }
}

// Naming a variable in one's own expression turns on the switch of that name, if there is one.
void SwitchOnVariables(const Outline& outline, const OptionSpec& option, v1::Problem& problem) {
  auto& options = *problem.mutable_options();
  const auto given = options.find(option.name);
  if (given == options.end() || option.presets.contains(given->second.string_value())) return;
  const RealFunction function(given->second.string_value(), option);
  for (const OptionSpec& other : outline.options) {
    const bool is_switch = other.values.size() == 2 && other.default_value.is_bool();
    if (!is_switch || !function.Uses(other.name)) continue;
    if (!options.insert({other.name, Value(true).ToProto()}).first->second.bool_value()) {
      throw InvalidInput("{0} uses {1}, but the option {1} is off", option.name, other.name);
    }
  }
}

void ResolveOptions(const Outline& outline, const v1::Query& query, v1::Problem& problem) {
  auto& options = *problem.mutable_options();
  for (const auto& [spelling, text] : query.options()) {
    const OptionSpec& option =
        outline.options[FindName("option", spelling, NamesOf(outline.options))];
    const Value value = option.is_expression() ? ParseExpressionSetting(option, text)
                                               : ParseSetting(option.name, text, option.values);
    if (!options.insert({option.name, value.ToProto()}).second) {
      throw InvalidInput("the option {} is given twice", option.name);
    }
  }
  for (const OptionSpec& option : outline.options) {
    if (option.is_expression()) SwitchOnVariables(outline, option, problem);
  }
  for (const OptionSpec& option : outline.options) {
    options.insert({option.name, option.default_value.ToProto()});
    if (option.implicit && option.ValueIn(problem) == option.default_value) {
      options.erase(option.name);
    }
  }
}

// It goes into facts, which other nodes print.
std::string TagOf(const v1::Query& query) {
  constexpr size_t kMaxTagBytes = 200;
  const std::string_view tag = Trim(query.tag());
  if (tag.size() > kMaxTagBytes || Printable(tag) != tag ||
      tag.find_first_of("\t\n") != std::string_view::npos) {
    throw InvalidInput("a tag is one line of text, of at most {} bytes", kMaxTagBytes);
  }
  return std::string(tag);
}

// A boolean or a number, if that is what it spells in full.
Value ParseAnySetting(const std::string& text) {
  if (text == "true" || text == "false") return Value(text == "true");
  if (const std::optional<int64_t> integer = ParseInteger(text)) return Value(*integer);
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [parsed, error] = std::from_chars(text.data(), end, number);
  const bool is_number = error == std::errc() && parsed == end && std::isfinite(number);
  return is_number ? Value(number) : Value(text);
}

}  // namespace

Outline Outline::Of(const v1::Signature& signature) {
  Outline outline{.name = signature.name()};
  outline.shape.assign(signature.shape().begin(), signature.shape().end());
  outline.shape_defaults.insert(signature.shape_defaults().begin(),
                                signature.shape_defaults().end());
  for (const v1::Signature::Form& form : signature.forms()) outline.dtypes.push_back(form.dtype());
  for (const v1::Signature::Option& option : signature.options()) {
    OptionSpec& spec = outline.options.emplace_back(OptionSpec{.name = option.name()});
    spec.values = Value::List(option.values().begin(), option.values().end());
    spec.default_value = Value(option.default_value());
    spec.variables.assign(option.variables().begin(), option.variables().end());
    spec.presets.insert(option.presets().begin(), option.presets().end());
    spec.axes.assign(option.axes().begin(), option.axes().end());
    spec.any_names = option.any_names();
  }
  return outline;
}

v1::Problem ResolveVariant(const Outline& outline, const v1::Query& query) {
  v1::Problem problem;
  ResolveOptions(outline, query, problem);
  const DType& dtype = GetDType(query.dtype().empty() ? outline.dtypes.at(0) : query.dtype());
  if (std::ranges::count(outline.dtypes, dtype.name) == 0) {
    throw InvalidInput("{} takes {}, not {}", outline.name, Join(outline.dtypes), dtype.name);
  }
  problem.set_dtype(std::string(dtype.name));
  problem.set_alignment(kFullAlignment);
  return problem;
}

v1::Problem ResolveProblem(const Outline& outline, const v1::Query& query,
                           const v1::Device& device) {
  v1::Problem problem;
  ResolveShape(outline, query, problem);
  problem.MergeFrom(ResolveVariant(outline, query));

  if (!v1::CacheMode_IsValid(query.cache())) throw InvalidInput("unknown cache mode");
  const v1::CacheMode usual = BackendOf(device).usual_cache;
  problem.set_cache(query.cache() == v1::CACHE_MODE_UNSPECIFIED ? usual : query.cache());

  if (const uint32_t alignment = query.alignment(); std::has_single_bit(alignment)) {
    problem.set_alignment(std::min(alignment, kFullAlignment));
  } else if (alignment != 0) {
    throw InvalidInput("alignment must be a power of two, not {}", alignment);
  }
  problem.set_deterministic(query.deterministic());
  problem.set_tag(TagOf(query));
  return problem;
}

v1::Problem FunctionProblem(const v1::Query& query, v1::CacheMode usual_cache) {
  v1::Problem problem;
  *problem.mutable_shape() = query.shape();
  for (const auto& [name, size] : query.shape()) {
    if (size < 1) throw InvalidInput("shape: {} must be positive, not {}", name, size);
  }
  for (const auto& [name, text] : query.options()) {
    (*problem.mutable_options())[name] = ParseAnySetting(text).ToProto();
  }
  const DType* dtype = FindDType(query.dtype());
  problem.set_dtype(dtype != nullptr        ? std::string(dtype->name)
                    : query.dtype().empty() ? "any"
                                            : query.dtype());
  problem.set_cache(usual_cache);
  problem.set_alignment(kFullAlignment);
  problem.set_tag(query.tag());
  return problem;
}

double SpecializationDistance(const v1::Problem& a, const v1::Problem& b) {
  const auto text = [](const v1::Problem& problem) {
    const auto found = problem.options().find(kSpecialization);
    return found == problem.options().end() ? std::string() : Value(found->second).Text();
  };
  return text(a) == text(b) ? 0 : 1;
}

bool BringsAnswers(const v1::Capture& capture) {
  return std::ranges::any_of(capture.buffers(), [](const v1::Capture::Buffer& buffer) {
    return buffer.has_answer_offset() || buffer.has_output_offset();
  });
}

std::string FunctionKey(const v1::Function& function) {
  return KeyBuilder()
      .Add("version", function.version())
      .Add("standard", v1::Function::Standard_Name(function.standard()))
      .Finish();
}

}  // namespace warptune
