#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>

#include "base/digest.h"
#include "base/input.h"
#include "base/text.h"
#include "client/snapshot/snapshot.h"

namespace warptune::client {
namespace {

// The first line is this, the version, and the size and the digest of the rest.
constexpr std::string_view kSnapshotMagic = "warptune-snapshot ";
constexpr int64_t kSnapshotVersion = 2;
constexpr size_t kMaxSnapshotFileBytes = size_t{1} << 31;  // Protobuf's own limit

bool IsConsistent(const v1::Signature& signature) {
  const auto has_choices = [](const v1::Signature::Option& option) {
    return !option.values().empty() || (!option.variables().empty() && option.presets().empty());
  };
  const auto has_parameters = [&](const v1::Signature::Form& overload) {
    return std::ranges::all_of(signature.parameters(), [&](const auto& parameter) {
      return std::cmp_less(parameter.argument(), overload.arguments_size());
    });
  };
  return !signature.forms().empty() && std::ranges::all_of(signature.options(), has_choices) &&
         std::ranges::all_of(signature.forms(), has_parameters);
}

bool IsConsistent(const v1::SnapshotContents& contents) {
  return std::ranges::all_of(contents.sections(), [&](const auto& section) {
    return std::cmp_less(section.device(), contents.devices_size()) &&
           IsConsistent(section.signature()) &&
           std::ranges::all_of(section.answers(), [&](const auto& answer) {
             return std::cmp_less(answer.plan(), contents.plans_size());
           });
  });
}

// Version 1 has neither evidence nor a reference to run instead, so its plans go on serving
// wherever their guards hold. Nor does it say which kernel is the default where. The answer for the
// nearest shape stands for that.
void UpgradeFromVersion1(v1::SnapshotContents& contents) {
  for (v1::SnapshotContents::Section& section : *contents.mutable_sections()) {
    for (int index = 0, count = section.answers_size(); index < count; ++index) {
      v1::LookupResponse& answer = *section.mutable_answers(index)->mutable_response();
      const bool exact = answer.match() == v1::LookupResponse::EXACT;
      answer.mutable_evidence()->set_kind(exact ? v1::Evidence::PROBLEM : v1::Evidence::VOUCHED);
      answer.mutable_evidence()->set_vouched(true);
      if (answer.match() == v1::LookupResponse::DEFAULT) continue;

      v1::SnapshotContents::Answer as_default = section.answers(index);
      as_default.set_fallback(true);
      as_default.mutable_response()->set_match(v1::LookupResponse::DEFAULT);
      as_default.mutable_response()->clear_tuned_for();
      answer.mutable_precedence()->set_default_kernel(answer.candidate().kernel());
      *section.add_answers() = std::move(as_default);
    }
  }
}

}  // namespace

v1::SnapshotContents ReadSnapshotFile(const fs::path& path) {
  const std::optional<std::string> file = ReadFileUpTo(path, kMaxSnapshotFileBytes);
  if (!file) throw InvalidInput("cannot read the snapshot {}", path.native());
  if (!file->starts_with(kSnapshotMagic)) {
    throw InvalidInput("{} is not a snapshot; `warptune snapshot` writes one", path.native());
  }
  const size_t line_end = std::min(file->find('\n'), file->size() - 1);
  const std::string_view line(file->data(), line_end),
      body(file->begin() + line_end + 1, file->end());
  const std::vector<std::string> fields = Split(line.substr(0, 200), " ");
  const int64_t version = fields.size() > 1 ? ParseInteger(fields[1]).value_or(0) : 0;
  if (version > kSnapshotVersion) {
    throw InvalidInput("the snapshot {} has version {}, and this warptune reads only up to {}",
                       path.native(), version, kSnapshotVersion);
  }
  const int64_t size = fields.size() == 4 ? ParseInteger(fields[2]).value_or(0) : INT64_MAX;
  if (std::cmp_less(body.size(), size)) {
    throw InvalidInput("the snapshot {} is truncated", path.native());
  }
  v1::SnapshotContents contents;
  if (version < 1 || std::cmp_not_equal(body.size(), size) || fields[3] != Digest(body) ||
      !contents.ParseFromArray(body.data(), body.size()) || !IsConsistent(contents)) {
    throw InvalidInput("the snapshot {} is damaged: it does not match its checksum", path.native());
  }
  if (version == 1) UpgradeFromVersion1(contents);
  return contents;
}

void WriteSnapshotFile(const fs::path& path, const v1::SnapshotContents& contents) {
  std::string body;
  {
    google::protobuf::io::StringOutputStream bytes(&body);
    google::protobuf::io::CodedOutputStream stream(&bytes);
    stream.SetSerializationDeterministic(true);
    if (!contents.SerializeToCodedStream(&stream)) throw Failed("a snapshot holds at most 2 GiB");
  }
  ReplaceFile(path, fmt::format("{}{} {} {}\n{}", kSnapshotMagic, kSnapshotVersion, body.size(),
                                Digest(body), body));
}

}  // namespace warptune::client
