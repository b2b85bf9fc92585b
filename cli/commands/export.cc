#include "base/text.h"
#include "cli/commands/sharing.h"
#include "cli/output.h"
#include "cli/query.h"
#include "server/fleet/recordings.h"
#include "server/fleet/transfer.h"
#include "tuner/formats/gzip_file.h"

namespace warptune {
namespace {

struct ExportFormat {
  std::string name;
  std::string extension;
  std::string (*write)(const Recordings&);  // null for warptune's own
};

ExportFormat ChooseExportFormat(const Invocation& call, const fs::path& file) {
  const std::vector<ExportFormat> formats = {
      {"native", "", nullptr}, {"t4", ".json", WriteT4}, {"csv", ".csv", WriteCsvResults}};
  if (call.Has("--format")) {
    return formats[FindName("format", call.Text("--format"), NamesOf(formats))];
  }
  for (const ExportFormat& format : formats) {
    if (Lower(file.extension().native()) == format.extension) return format;
  }
  return formats.front();
}

size_t WriteNativeExport(const Invocation& call, Store& store, const fs::path& path, bool gzipped) {
  v1::Selection selection = ReadSelection(call);
  selection.set_template_name(StoredName(selection.template_name()));
  const ExportFilter filter{selection, !call.Has("--winners")};
  const ExportCounts counts = ExportFacts(store, filter, path, gzipped, call.interrupt());
  for (const char* flag : {"--template", "--device", "--toolchain"}) {
    if (counts.records > counts.removals || !call.Has(flag)) continue;
    throw NotFound("{}: there are no results for '{}'", flag, call.Text(flag));
  }
  return counts.records;
}

size_t WriteTrials(const Invocation& call, Store& store, const ExportFormat& format,
                   const fs::path& path, bool gzipped) {
  for (const char* flag : {"--device", "--toolchain", "--winners"}) {
    if (call.Has(flag))
      throw InvalidInput("{} is for the native format, not {}", flag, format.name);
  }
  const Recordings recordings = CollectRecordings(StoredName(call.Text("--template")), store);
  if (recordings.parts.empty() && call.Has("--template")) {
    throw NotFound("--template: there are no results for '{}'", call.Text("--template"));
  }
  GzipWriter file(path, gzipped);
  file.Write(format.write(recordings));
  file.Close();
  return recordings.size();
}

int RunExport(const Invocation& call) {
  const fs::path file = call.Text("FILE");
  const bool gzipped = file.extension() == ".gz";
  const ExportFormat format = ChooseExportFormat(call, gzipped ? file.stem() : file);
  Store store(UserHome().database());
  CheckDestination(file, store.database().path());

  size_t records = 0;
  WriteWhole(file, [&](const fs::path& path) {
    records = format.write == nullptr ? WriteNativeExport(call, store, path, gzipped)
                                      : WriteTrials(call, store, format, path, gzipped);
  });
  if (format.write == nullptr && IsStandardOutput(file)) return 0;  // A report would spoil it.
  if (call.json()) {
    PrintJson({{"records", records}, {"format", format.name}});
  } else {
    fmt::print("wrote {} records to {}\n", records, file.native());
  }
  return 0;
}

}  // namespace

Command ExportCommand() {
  return {"export", "Write the stored facts to a file", "gemm.wt --template gemm",
          WithSelectionParameters({
              {"FILE", "", "Gzipped if its name ends in .gz", Parameter::kRequired},
              {"--format", "NAME",
               "native, t4 or csv (default: t4 for .json, csv for .csv, else native)"},
              {"--winners", "", "Leave out the trials", Parameter::kSwitch},
          }),
          RunExport};
}

}  // namespace warptune
