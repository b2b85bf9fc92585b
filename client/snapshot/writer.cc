#include <algorithm>

#include "base/clock.h"
#include "client/snapshot/snapshot.h"
#include "runtime/device.h"
#include "runtime/layout.h"

namespace warptune::client {
namespace {

std::string SettingsKey(const v1::Query& query) {
  std::string key = query.device() + '\0' + query.template_name();
  for (const auto& [name, value] :
       std::map<std::string, std::string>(query.options().begin(), query.options().end())) {
    key.append(1, '\0').append(name).append("=").append(value);
  }
  return key;
}

bool SameSettings(const v1::Signature& a, const v1::Signature& b) {
  const auto value = [](const v1::Signature::Option& option) { return Value(option.value()); };
  return a.name() == b.name() && std::ranges::equal(a.options(), b.options(), {}, value, value);
}

}  // namespace

void SnapshotWriter::Add(const v1::Query& query, const v1::LookupResponse& answer) {
  added_.emplace_back(query, answer);
  Store(query, answer, false);
  AddDefaults(query);
}

void SnapshotWriter::AddDefaults(const v1::Query& query) {
  const v1::Signature signature = SectionFor(query).signature();
  groups_.try_emplace(fmt::format("{} {} {}", sections_.at(SettingsKey(query)), query.dtype(),
                                  query.deterministic()),
                      query);
  // A client reads a transposed tensor by the signature of the layout that its caller named.
  for (const v1::Signature::Option& option : signature.options()) {
    if (option.name() != "layout") continue;
    v1::Query other = query;
    other.clear_options();
    for (const auto& each : signature.options())
      (*other.mutable_options())[each.name()] = Value(each.value()).Text();
    for (const v1::Value& value : option.values()) {
      (*other.mutable_options())["layout"] = Value(value).Text();
      SectionFor(other);
    }
  }
}

v1::SnapshotContents::Section& SnapshotWriter::SectionFor(const v1::Query& query) {
  auto& sections = *contents_.mutable_sections();
  const std::string key = SettingsKey(query);
  if (sections_.contains(key)) return sections[sections_.at(key)];

  const auto named = std::ranges::find(devices_, query.device(), &v1::Device::uuid);
  if (named == devices_.end()) throw InvalidInput("there is no device '{}'", query.device());
  v1::Device device = *named;
  device.set_uuid(DeviceKey(device));  // It stands for all of its kind.
  const auto& devices = contents_.devices();
  const size_t place =
      std::ranges::find(devices, device.uuid(), &v1::Device::uuid) - devices.begin();
  if (std::cmp_equal(place, devices.size())) *contents_.add_devices() = device;

  v1::SnapshotContents::Section section;
  section.set_device(place);
  if (query.template_name().starts_with('/')) section.set_path(query.template_name());
  *section.mutable_signature() = source_.Describe(query);
  const int index =
      std::ranges::find_if(sections,
                           [&](const auto& other) {
                             return other.device() == place && other.path() == section.path() &&
                                    SameSettings(other.signature(), section.signature());
                           }) -
      sections.begin();
  if (index == sections.size()) sections.Add(std::move(section));
  return sections[sections_[key] = index];
}

void SnapshotWriter::Store(const v1::Query& query, v1::LookupResponse answer, bool fallback) {
  v1::SnapshotContents::Answer& stored = *SectionFor(query).add_answers();
  const auto [plan, is_new] = plans_.try_emplace(answer.plan().SerializeAsString(), plans_.size());
  if (is_new) {
    *contents_.add_plans() = answer.plan();
    const std::string& key = answer.plan().build_key();
    if (std::ranges::count(contents_.binaries(), key, &v1::SnapshotContents::Binary::build_key) ==
        0) {
      // At once, while the source still knows how to build it.
      std::string code = source_.Binary(key);
      v1::SnapshotContents::Binary& binary = *contents_.add_binaries();
      binary.set_build_key(key);
      binary.set_code(std::move(code));
    }
  }
  stored.set_plan(plan->second);
  stored.set_fallback(fallback);
  answer.clear_plan();
  *stored.mutable_response() = std::move(answer);
}

// Nothing if the source has no such answer.
std::optional<v1::LookupResponse> SnapshotWriter::Ask(const v1::Query& query,
                                                      v1::LookupResponse::Match match) try {
  ThrowIfStopped(stop_);
  v1::LookupRequest request;
  *request.mutable_query() = query;
  request.set_uncounted(true);
  request.set_prove(true);
  request.set_at_best(match);
  return source_.Lookup(request);
} catch (const warptune::Error& error) {
  using enum warptune::Error::Code;
  if (error.code() == kInvalidInput || error.code() == kFailed) return std::nullopt;
  throw;
}

// Makes sure that the file has the default's kernel for the query, if not the same configuration;
// and the reference, unless that kernel is vouched for. False if it is no problem of its template.
bool SnapshotWriter::Cover(const v1::Query& query) {
  const auto keep = [&](const v1::LookupResponse& answer) {
    const auto held = AnswerFrom(contents_, SectionFor(query), query, answer.match());
    if (!held || held->candidate().kernel() != answer.candidate().kernel() ||
        held->plan().alignment() != answer.plan().alignment()) {
      Store(query, answer, true);
    }
  };
  const std::optional<v1::LookupResponse> usual = Ask(query, v1::LookupResponse::DEFAULT);
  if (!usual) return false;
  keep(*usual);
  if (usual->evidence().vouched()) return true;
  if (const auto reference = Ask(query, v1::LookupResponse::REFERENCE)) keep(*reference);
  return true;
}

// Tries the size in each dimension alone, and in as many at once as the template allows.
void SnapshotWriter::CoverSize(const v1::Query& query, const v1::Signature& signature,
                               int64_t size) {
  v1::Query many = query;
  for (const std::string& name : signature.shape()) {
    v1::Query one = query;
    (*one.mutable_shape())[name] = size;
    Cover(one);
    const int64_t before = std::exchange((*many.mutable_shape())[name], size);
    if (!Cover(many)) (*many.mutable_shape())[name] = before;
  }
}

// Guards and defaults ask for sizes that are round, small or large, and for aligned addresses. So
// this tries sizes of each kind, in the query's own shape and in a large one.
void SnapshotWriter::CoverOtherShapes(v1::Query query) {
  const v1::Signature signature = SectionFor(query).signature();
  const auto& defaults = signature.shape_defaults();
  query.clear_scalars();
  query.set_alignment(kFullAlignment);
  query.mutable_shape()->insert(defaults.begin(), defaults.end());
  for (const std::string& name : signature.shape()) query.mutable_shape()->insert({name, 64});

  v1::Query large = query;
  for (const std::string& name : signature.shape()) {
    if (defaults.contains(name)) continue;
    const int64_t before = std::exchange((*large.mutable_shape())[name], 512);
    if (!Cover(large)) (*large.mutable_shape())[name] = before;
  }
  v1::Query unaligned = query;
  unaligned.set_alignment(GetDType(query.dtype()).bytes);
  for (const v1::Query* base : {&large, &query, &unaligned}) {
    for (const int64_t size : {512, 1, 257, 100'003}) CoverSize(*base, signature, size);
  }
}

// That of the answers which are not vouched for, as bytes.
std::string SnapshotWriter::EvidenceHeld() const {
  std::string bytes;
  for (const auto& section : contents_.sections()) {
    for (const auto& answer : section.answers()) {
      const v1::Evidence& evidence = answer.response().evidence();
      if (!evidence.vouched()) std::ignore = evidence.AppendToString(&bytes);
    }
  }
  return bytes;
}

void SnapshotWriter::GatherAgain() {
  for (auto& section : *contents_.mutable_sections()) section.clear_answers();
  contents_.clear_plans();
  contents_.clear_binaries();
  plans_.clear();
  for (const auto& [query, answer] : added_) {
    const auto now = answer.evidence().vouched() ? answer : Ask(query, {});
    if (now) Store(query, *now, false);
  }
  for (const auto& [key, query] : groups_) CoverOtherShapes(query);
}

const v1::SnapshotContents& SnapshotWriter::Write(const fs::path& path) {
  for (const auto& [key, query] : groups_) CoverOtherShapes(query);
  // The check for one answer can add to the evidence of an earlier one, or end the trust in it.
  for (std::string before; EvidenceHeld() != before;) {
    before = EvidenceHeld();
    GatherAgain();
  }
  if (contents_.plans().empty() && contents_.function_answers().empty())
    throw InvalidInput("there are no kernels to put in a snapshot");
  WriteSnapshotFile(path, contents_);
  return contents_;
}

}  // namespace warptune::client
