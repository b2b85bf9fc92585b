// warptune's own files and messages.

#include <sys/socket.h>
#include <unistd.h>

#include "base/digest.h"
#include "client/snapshot/snapshot.h"
#include "db/merge.h"
#include "db/store.h"
#include "server/daemon/keyring.h"
#include "server/fleet/export_file.h"
#include "server/fleet/exported_results.h"
#include "server/fleet/inspection.h"
#include "sweep/sources.h"
#include "tests/fuzz/target.h"
#include "tuner/build/binary_cache.h"
#include "tuner/build/channel.h"
#include "tuner/manifest/template.h"

namespace warptune::fuzz {
namespace {

// The readers of sweeps ask a service only for its templates.
class TemplateLister final : public Api {
 public:
#define X(name)                                                            \
  v1::name##Response name(const v1::name##Request& /*request*/) override { \
    v1::name##Response response;                                           \
    Fill(response);                                                        \
    return response;                                                       \
  }
  WARPTUNE_UNARY_METHODS(X)
#undef X
  void Tune(const v1::TuneRequest& /*request*/, const JobObserver& /*observer*/) override {}
  void Watch(const v1::WatchRequest& /*request*/, const Watcher& /*watcher*/) override {}

 private:
  static void Fill(google::protobuf::Message& /*response*/) { Require(false, "it is not called"); }

  static void Fill(v1::ListTemplatesResponse& response) {
    for (const char* name : {"gemm", "softmax"}) {
      const Template source = LoadTemplate(name);
      v1::TemplateSummary& summary = *response.add_templates();
      summary.set_name(name);
      summary.mutable_shape()->Add(source.shape.begin(), source.shape.end());
      for (const OptionSpec& option : source.options) summary.add_options(option.name);
    }
  }
};

TemplateFinder& Finder() {
  static TemplateLister lister;
  static TemplateFinder finder(lister, Scratch());
  return finder;
}

void CheckItems(const std::vector<SweepItem>& items) {
  Require(items.size() <= kMaxSweepItems, "a sweep keeps to its limit");
  for (const SweepItem& item : items) {
    const v1::Query& query = item.request.query();
    Require(!query.template_name().empty() && query.dimensions().empty(), "sizes have names");
  }
}

void FuzzSweep(std::string_view input) {
  CheckItems(ReadSweepToml(std::string(input), "input", {}, Finder()));
}

void FuzzShapeTable(std::string_view input) {
  CheckItems(ReadShapeTable(input, "input", {}, Finder(), [](const std::string&) {}));
}

void FuzzExport(std::string_view input) {
  const fs::path file = Plant("input", input);
  const bool recognised = ExportReader::Recognises(file);
  ExportReader reader(file, "input");
  Require(recognised, "what opens as an export is recognised as one");
  while (!reader.Next().empty()) {
  }
}

// Whatever passes inspection can be stored, or ranked without being stored. Nothing is committed.
void FuzzFacts(std::string_view input) {
  v1::Page page;
  if (!Parse(input, page)) return;
  MissCounts misses;
  for (const v1::Page::Group& group : page.groups()) {
    v1::MissCount& miss = *misses.Add();
    *miss.mutable_context() = group.context();
    miss.set_origin(Digest(""));
    miss.set_count(group.facts_size());
  }
  const Delivery delivery = Inspect(page, misses);
  size_t passed = delivery.misses.size();
  for (const Delivery::Group& group : delivery.groups) passed += group.rows.size();
  Require(passed + delivery.refused == CountFacts(page) + misses.size(),
          "each is passed or refused");

  static Store store(Scratch() / "warptune.db");
  FactLog log(store.database());
  Require(Accepts([&] { Merge(log).Add(delivery, true); }), "what passes can be merged");

  ExportWriter writer(Plant("input", ""), false);
  writer.Add(page);
  writer.Finish();
  ReadExportedResults(Scratch() / "input", {});
}

// The input is tried as a file, and as the contents of one whose checksum holds.
void FuzzSnapshot(std::string_view input) {
  Accepts([&] { client::ReadSnapshotFile(Plant("input", input)); });
  const fs::path file = Plant(
      "input", fmt::format("warptune-snapshot 1 {} {}\n{}", input.size(), Digest(input), input));
  const std::unique_ptr<Source> source = client::OpenSnapshot(file);
  const v1::SnapshotContents contents = client::ReadSnapshotFile(file);
  for (const v1::SnapshotContents::Section& section : contents.sections()) {
    v1::LookupRequest request;
    v1::Query& query = *request.mutable_query();
    query.set_template_name(section.signature().name());
    for (const std::string& name : section.signature().shape()) (*query.mutable_shape())[name] = 48;
    Accepts([&] { source->Lookup(request); });
    for (const auto& option : section.signature().options()) {
      (*query.mutable_options())[option.name()] = Value(option.value()).Text();
    }
    Accepts([&] { source->Lookup(request); });
  }
}

void FuzzCacheEntry(std::string_view input) {
  const std::string key = Digest("key");
  BinaryCache cache(Scratch(), 1 << 20);
  internal::Binary binary;
  binary.set_code(std::string(input));
  cache.Put(key, binary);
  Require(cache.Get(key).value().code() == input, "an entry is read back");
  const std::string entry = ReadFile(Scratch() / key).value();
  for (const std::string& damaged : {entry.substr(0, input.size()), entry + "x"}) {
    Plant(key, damaged);
    Require(!cache.Get(key), "a damaged entry is a miss");
  }
  // This may well be a hit: the fuzzer learns a checksum from the comparison with it.
  Plant(key, input);
  cache.Get(key);
}

// A worker that a kernel has corrupted may send anything.
void FuzzChannel(std::string_view input) {
  int ends[2];
  Require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "there is a socket pair");
  const UniqueFd reading(ends[0]);
  Require(write(UniqueFd(ends[1]).get(), input.data(), input.size()) == std::ssize(input),
          "the input fits in a socket");
  MessageReader reader;
  internal::Binary message;
  while (reader.Read(reading.get(), message) != MessageReader::Status::kClosed) {
  }
}

void FuzzSettings(std::string_view input) {
  DaemonConfig::Read({Scratch()}, {{"--config", Plant("input", input)}}).RequireCoherent();
}

void FuzzTokens(std::string_view input) {
  const fs::path file = Plant("input", input);
  Accepts([&] { ReadPem(file); });
  const Keyring keyring({.token_files = {{Role::kTune, file}}});
  const std::string token = ReadToken(file);
  if (token.starts_with('#')) return;
  Require(keyring.Identify({"Bearer " + token}).role == Role::kTune,
          "a client and a daemon read the same token from one file");
}

}  // namespace

std::vector<Target> ServiceTargets() {
  return {{"sweep", FuzzSweep},
          {"shape_table", FuzzShapeTable},
          {"export", FuzzExport},
          {"facts", FuzzFacts, &v1::Page::default_instance()},
          {"snapshot", FuzzSnapshot, &v1::SnapshotContents::default_instance()},
          {"cache_entry", FuzzCacheEntry},
          {"channel", FuzzChannel},
          {"settings", FuzzSettings},
          {"tokens", FuzzTokens}};
}

}  // namespace warptune::fuzz
