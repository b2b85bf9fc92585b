#include <algorithm>

#include "base/text.h"
#include "client/snapshot/snapshot.h"
#include "expr/substitution.h"
#include "runtime/outline.h"
#include "runtime/ranking.h"

namespace warptune::client {
namespace {

using Section = v1::SnapshotContents::Section;

std::string OptionsOf(const Section& section) {
  SettingMap options;
  for (const auto& option : section.signature().options()) options[option.name()] = option.value();
  return FormatSettings(options);
}

class SnapshotSource final : public Source {
 public:
  explicit SnapshotSource(const fs::path& path) : path_(path), contents_(ReadSnapshotFile(path)) {}

  std::string name() const override { return "the snapshot " + path_.native(); }

  v1::ListDevicesResponse ListDevices(const v1::ListDevicesRequest& /*request*/) override {
    v1::ListDevicesResponse response;
    *response.mutable_devices() = contents_.devices();
    return response;
  }

  v1::DescribeResponse Describe(const v1::DescribeRequest& request) override {
    const v1::Query& query = request.query();
    v1::DescribeResponse response;
    // A caller that has no device yet wants the parameters, which no option changes.
    *response.mutable_signature() = Find(query, query.device().empty()).signature();
    return response;
  }

  v1::LookupResponse Lookup(const v1::LookupRequest& request) override {
    if (request.query().has_function()) return FunctionAnswerFrom(contents_, request.query());
    const Section& section = Find(request.query(), false);
    v1::Query query = request.query();
    const v1::Problem problem = ResolveProblem(Outline::Of(section.signature()), query,
                                               contents_.devices(section.device()));
    *query.mutable_shape() = problem.shape();
    query.set_dtype(problem.dtype());
    query.set_alignment(problem.alignment());
    query.set_tag(problem.tag());
    if (auto answer = AnswerFrom(contents_, section, query, request.at_best())) return *answer;
    throw InvalidInput("{} has no kernel for {} {} in {}, with '{}' and an alignment of {}", name(),
                       section.signature().name(), FormatSizes(query.shape()), query.dtype(),
                       OptionsOf(section), query.alignment());
  }

  v1::GetBinaryResponse GetBinary(const v1::GetBinaryRequest& request) override {
    for (const auto& binary : contents_.binaries()) {
      if (binary.build_key() != request.build_key()) continue;
      v1::GetBinaryResponse response;
      response.set_binary(binary.code());
      return response;
    }
    throw InvalidInput("{} lacks the binary {}", name(), request.build_key());
  }

 private:
  // By its name or its path; or, if it has moved since, by the name of its folder.
  std::vector<const Section*> SectionsOf(const fs::path& wanted) const {
    const auto folder = [](const fs::path& path) {
      return (path.filename() == "template.toml" ? path.parent_path() : path).filename();
    };
    std::vector<const Section*> same, moved;
    std::set<std::string> names;
    for (const Section& section : contents_.sections()) {
      const std::string& own = *names.insert(section.signature().name()).first;
      if (wanted == section.path() || wanted == own) same.push_back(&section);
      if (wanted.is_absolute() && folder(wanted) == folder(section.path()))
        moved.push_back(&section);
    }
    if (same.empty() && moved.empty()) {
      throw InvalidInput("{} has no template '{}'; it has {}", name(), wanted.native(),
                         Join(names));
    }
    return same.empty() ? moved : same;
  }

  const Section& Find(const v1::Query& query, bool any_options) const {
    const std::vector<const Section*> sections = SectionsOf(query.template_name());
    const Section& first = *sections.front();
    v1::Query settings;
    *settings.mutable_options() = query.options();
    const std::string wanted =
        FormatSettings(ResolveVariant(Outline::Of(first.signature()), settings).options());

    std::vector<std::string> others;
    for (const Section* section : sections) {
      const std::string& uuid = contents_.devices(section->device()).uuid();
      if (!query.device().empty() && query.device() != uuid) continue;
      if (OptionsOf(*section) == wanted) return *section;
      if (section->answers_size() > 0) others.push_back("'" + OptionsOf(*section) + "'");
    }
    if (any_options) return first;
    throw InvalidInput("{} has no {} with '{}' for this device{}{}", name(),
                       first.signature().name(), wanted, others.empty() ? "" : "; it has ",
                       Join(others));
  }

  fs::path path_;
  v1::SnapshotContents contents_;
};

// The shape and the scalars, for which the examples stand in.
Scope ScopeOf(const v1::Signature& signature, const v1::Query& query) {
  Scope scope;
  for (const auto& [name, size] : query.shape()) scope.Set(name, Value(int64_t{size}));
  for (const auto& [name, value] : query.scalars()) scope.Set(name, Value(value));
  const auto overload =
      std::ranges::find(signature.forms(), query.dtype(), &v1::Signature::Form::dtype);
  if (overload == signature.forms().end()) return scope;
  for (const v1::Argument& scalar : overload->arguments()) {
    if (!scalar.has_value() || scope.Find(scalar.name()) != nullptr) continue;
    const v1::Expr folded = Substitute(scalar.value(), scope);
    if (folded.op() == v1::Expr::CONSTANT) scope.Set(scalar.name(), Value(folded.value()));
  }
  return scope;
}

}  // namespace

std::optional<v1::LookupResponse> AnswerFrom(const v1::SnapshotContents& contents,
                                             const Section& section, const v1::Query& query,
                                             v1::LookupResponse::Match at_best) {
  std::vector<KnownAnswer> answers;
  for (const auto& answer : section.answers()) {
    if (answer.response().context().problem().dtype() != query.dtype()) continue;
    if (!Admits(at_best, answer.response().match())) continue;
    answers.push_back({&answer.response(), &contents.plans(answer.plan()), answer.fallback()});
  }
  v1::Problem wanted;
  *wanted.mutable_shape() = query.shape();
  wanted.set_dtype(query.dtype());
  wanted.set_alignment(query.alignment());
  wanted.set_tag(query.tag());
  wanted.set_deterministic(query.deterministic() && !section.signature().deterministic());
  return Closest(answers, wanted, ScopeOf(section.signature(), query),
                 contents.devices(section.device()));
}

std::unique_ptr<Source> OpenSnapshot(const fs::path& path) {
  return std::make_unique<SnapshotSource>(path);
}

}  // namespace warptune::client
