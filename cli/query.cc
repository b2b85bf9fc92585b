#include "cli/query.h"

#include <algorithm>

#include "base/text.h"
#include "server/catalog.h"
#include "server/daemon/config.h"
#include "tuner/formats/shape_text.h"
#include "tuner/formats/t1.h"
#include "tuner/manifest/problem.h"

namespace warptune {
namespace {

void ReadShape(const std::string& text, v1::Query& query) try {
  ParseShape(text, query);
} catch (const Error& error) {
  throw InvalidInput("--shape: {}", error.what());
}

bool IsBuiltinName(const std::string& text) {
  return std::ranges::count(BuiltinTemplateNames(), Lower(text)) > 0;
}

std::string UnverifiedName(const std::string& name) {
  if (!IsT1File(name)) {
    throw InvalidInput(R"(--unverified: {} is no T1 file; in a manifest, write reference = "none")",
                       name);
  }
  return name.ends_with(kUnverifiedSuffix) ? name : name + std::string(kUnverifiedSuffix);
}

}  // namespace

std::vector<Parameter> QueryParameters(const std::vector<Parameter>& others) {
  std::vector<Parameter> all = {
      {"TEMPLATE", "", "A built-in or installed name, a folder, a manifest or a T1 file",
       Parameter::kRequired},
      {"--shape", "SIZES", "M=512,N=512,K=512, or 512x512x512", Parameter::kValues},
      {"--dtype", "NAME", "f32, f16, bf16... (default: the template's first)"},
      {"--option", "K=V", "One of the template's options; may be repeated", Parameter::kValues},
      {"--cache", "MODE", "Time with cold or warm caches (default: cold on a GPU, warm on a CPU)"},
      {"--alignment", "BYTES", "What every buffer's address is a multiple of (default: 16)"},
      {"--deterministic", "", "Exclude kernels whose results vary", Parameter::kSwitch},
      {"--tag", "TEXT", "Tells the problem from others of its shape, such as by its data"},
      {"--unverified", "", "For a T1 file: compare no outputs", Parameter::kSwitch},
  };
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

v1::Query ReadQuery(const Invocation& call) {
  v1::Query query;
  const std::string name = TemplateArgument(call.Text("TEMPLATE"));
  query.set_template_name(call.Has("--unverified") ? UnverifiedName(name) : name);
  for (const std::string& shape : call.All("--shape")) ReadShape(shape, query);
  query.set_dtype(call.Text("--dtype"));
  ReadOptions(call, query);
  if (call.Has("--cache")) {
    const size_t mode = FindName("cache mode", call.Text("--cache"), {"cold", "warm"});
    query.set_cache(mode == 0 ? v1::COLD : v1::WARM);
  }
  query.set_alignment(call.Integer("--alignment", 1));
  query.set_deterministic(call.Has("--deterministic"));
  query.set_tag(call.Text("--tag"));
  return query;
}

std::string TemplateArgument(const std::string& text) {
  std::error_code ignored;
  const bool is_path =
      text.find('/') != std::string::npos || fs::exists(text, ignored) || IsT1File(text);
  return is_path && !IsBuiltinName(text) ? fs::absolute(text).native() : text;
}

std::string StoredName(const std::string& text) try {
  return text.empty() ? text : OpenTemplate(text).name;
} catch (const Error& error) {
  if (error.code() != Error::Code::kInvalidInput) throw;
  return text;
}

void ReadOptions(const Invocation& call, v1::Query& query) {
  for (const std::string& text : call.All("--option")) {
    const auto [option, value] =
        SplitAssignment("--option", IsIdentifier(text) ? text + "=true" : text);
    if (!query.mutable_options()->insert({option, value}).second) {
      throw InvalidInput("--option: {} is given twice", option);
    }
  }
}

std::shared_ptr<const Template> LoadLocally(const v1::Query& query) {
  const std::string& name = query.template_name();
  // Only an installed template needs the home and its settings.
  const bool needs_settings = !name.starts_with('/') && !IsBuiltinName(name);
  return Catalog(needs_settings ? DaemonConfig::Read(Home::Locate()).templates : "").Get(name);
}

std::pair<std::string, std::string> SplitAssignment(const std::string& flag,
                                                    const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos)
    throw InvalidInput("{}: expected name=value, got '{}'", flag, text);
  return {std::string(Trim(text.substr(0, equals))), std::string(Trim(text.substr(equals + 1)))};
}

}  // namespace warptune
