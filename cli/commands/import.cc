#include <fstream>
#include <list>

#include "base/text.h"
#include "cli/commands/sharing.h"
#include "cli/output.h"
#include "server/fleet/export_file.h"
#include "server/fleet/recordings.h"
#include "server/fleet/transfer.h"
#include "tuner/formats/triton_cache.h"

namespace warptune {
namespace {

// The files of one `import`. Other tuners' are read at once, so that a bad one stops all the rest.
class ImportInputs {
 public:
  void Add(const std::string& name) {
    std::error_code missing;
    if (fs::is_directory(name, missing)) {
      for (const fs::path& file : FindTritonTimings(name)) AddResults(file, file.native());
      return;
    }
    const fs::path path = fs::is_fifo(name, missing) ? Spool(name) : fs::path(name);
    if (fs::is_regular_file(path, missing) && ExportReader::Recognises(path)) {
      exports.push_back({path, name});
      return;
    }
    AddResults(path, name);
  }

  std::vector<ImportFile> exports;
  Recordings recordings;
  std::vector<std::string> notes;  // one for each file that was interrupted

 private:
  void AddResults(const fs::path& path, const std::string& name) {
    Recordings more = ReadRecordings(path, name);
    if (more.interrupted) notes.push_back(name + " ends early; its whole records were read");
    std::ranges::move(more.parts, std::back_inserter(recordings.parts));
  }

  // A pipe can be read only once, and may never end.
  fs::path Spool(const std::string& name) {
    constexpr size_t kMaxPipedExportBytes = size_t{16} << 30;
    TemporaryDirectory::RemoveAbandoned();
    fs::path path = spools_.emplace_back().path() / "input";
    std::ifstream pipe(name, std::ios::binary);
    if (!pipe) throw InvalidInput("cannot read {}", name);
    std::ofstream copy(path, std::ios::binary);
    std::string block(1 << 20, '\0');
    for (size_t bytes = 0, limit = 0; pipe;) {
      pipe.read(block.data(), std::ssize(block));
      if (!copy.write(block.data(), pipe.gcount()).flush())
        throw SystemError("write", path.native());
      if (bytes == 0) {
        limit = ExportReader::Recognises(path) ? kMaxPipedExportBytes : Recordings::kMaxFileBytes;
      }
      bytes += pipe.gcount();
      if (bytes > limit) throw TooLarge(name, limit);
    }
    return path;
  }

  static Recordings ReadRecordings(const fs::path& path, const std::string& name) {
    try {
      return Recordings::Read(path);
    } catch (const Error& error) {
      const std::string_view message = error.what();
      if (!message.starts_with(path.native())) throw;
      throw Error(error.code(), name + std::string(message.substr(path.native().size())));
    }
  }

  std::list<TemporaryDirectory> spools_;
};

int RunImport(const Invocation& call) {
  if (!call.Has("FILE")) throw InvalidInput("FILE is required");
  ImportInputs inputs;
  for (const std::string& name : call.All("FILE")) inputs.Add(name);
  if (call.Has("--template") && !inputs.exports.empty()) {
    throw InvalidInput("--template is for other tuners' files, and {} is warptune's own",
                       inputs.exports.front().name);
  }
  for (Recording& part : inputs.recordings.parts) {
    if (call.Has("--template")) part.subject.name = Printable(call.Text("--template"));
  }

  Store store(UserHome().database());
  ImportCounts counts;
  if (!inputs.exports.empty()) {
    counts = ImportFacts(store, inputs.exports, call.Has("--removals"), call.interrupt());
  }
  counts.records += inputs.recordings.size();
  if (!inputs.recordings.parts.empty()) counts.added += ImportRecordings(inputs.recordings, store);

  for (const std::string& note : inputs.notes) PrintNote(note);
  if (counts.withheld > 0) {
    PrintNote(
        fmt::format("left out {} revocations or prunes; --removals applies them", counts.withheld));
  }
  if (call.json()) {
    PrintJson({{"records", counts.records},
               {"added", counts.added},
               {"removed", counts.removed},
               {"withheld", counts.withheld},
               {"interrupted", !inputs.notes.empty()}});
  } else {
    fmt::print("read {} records, of which {} are new{}{}\n", counts.records, counts.added,
               counts.removed > 0 ? fmt::format(", and removed {}", counts.removed) : "",
               inputs.exports.empty() ? "; searches will start from them" : "");
  }
  return 0;
}

}  // namespace

Command ImportCommand() {
  return {
      "import",
      "Store the facts in exports, or another tuner's results for searches to start from",
      "shard-*.wt",
      {
          {"FILE", "",
           "Exports, T4, CSV, or Triton's, KTT's or Kernel Tuner's results; may be gzipped",
           Parameter::kValues},
          {"--template", "NAME", "The name for another tuner's results (default: the file's)"},
          {"--removals", "", "Apply the exports' revocations and prunes too", Parameter::kSwitch},
      },
      RunImport};
}

}  // namespace warptune
