#pragma once

#include <map>
#include <memory>
#include <set>
#include <stop_token>

#include "base/files.h"
#include "client/cache/closest.h"
#include "proto/api.h"
#include "warptune/v1/snapshot.pb.h"

namespace warptune::client {

// Throws InvalidInput if the file is missing, damaged, or of a later version.
v1::SnapshotContents ReadSnapshotFile(const fs::path& path);

// The file appears whole or not at all. Equal contents give equal bytes.
void WriteSnapshotFile(const fs::path& path, const v1::SnapshotContents& contents);

std::unique_ptr<Source> OpenSnapshot(const fs::path& path);

// What a section's answers give for the query, whose shape is complete and whose dtype is set.
std::optional<v1::LookupResponse> AnswerFrom(const v1::SnapshotContents& contents,
                                             const v1::SnapshotContents::Section& section,
                                             const v1::Query& query,
                                             v1::LookupResponse::Match at_best);

// The answer for a function's query, whose device is a device key: that of its problem or else of
// the nearest, if it is legal. Failing that, it is the function's first legal configuration.
v1::LookupResponse FunctionAnswerFrom(const v1::SnapshotContents& contents, const v1::Query& query);

// Gathers answers, and all that it takes to serve them without their source.
class SnapshotWriter {
 public:
  // The source must outlive it. After a stop, the next lookup throws Cancelled.
  explicit SnapshotWriter(Source& source, std::stop_token stop = {})
      : source_(source), stop_(std::move(stop)), devices_(source.Devices()) {}

  // The query names its device by UUID, and its dtype in the short form. Any other shape of its
  // template, dtype and options will be served too, by a default or the reference.
  void Add(const v1::Query& query, const v1::LookupResponse& answer);

  // Only the latter, for a query without a shape.
  void AddDefaults(const v1::Query& query);

  void AddFunctionAnswer(const v1::LookupResponse& answer) {
    *contents_.add_function_answers() = answer;
  }

  // Fetches the binaries. Throws InvalidInput if there is nothing to write.
  const v1::SnapshotContents& Write(const fs::path& path);

 private:
  v1::SnapshotContents::Section& SectionFor(const v1::Query& query);
  void Store(const v1::Query& query, v1::LookupResponse answer, bool fallback);
  bool Cover(const v1::Query& query);
  std::optional<v1::LookupResponse> Ask(const v1::Query& query, v1::LookupResponse::Match match);
  void CoverSize(const v1::Query& query, const v1::Signature& signature, int64_t size);
  void CoverOtherShapes(v1::Query query);
  std::string EvidenceHeld() const;
  void GatherAgain();

  Source& source_;
  std::stop_token stop_;
  std::vector<v1::Device> devices_;
  std::vector<std::pair<v1::Query, v1::LookupResponse>> added_;
  v1::SnapshotContents contents_;
  std::map<std::string, int> sections_;    // by the query's device, template and options
  std::map<std::string, uint32_t> plans_;  // by their bytes
  std::map<std::string, v1::Query>
      groups_;  // the first query of each section, dtype and determinism
};

}  // namespace warptune::client
