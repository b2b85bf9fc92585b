#include <algorithm>
#include <cctype>
#include <map>

#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "tuner/formats/t1.h"
#include "tuner/manifest/source/draft.h"

namespace warptune {
namespace {

// {0} is the template's name, and {1} the entries' prefix.
constexpr std::string_view kBlankManifest = R"toml(# docs/templates.md describes every key.
name = "{0}"
shape = ["N"]
dtypes = ["f32"]

argument = [
  {{ name = "y", kind = "out", dims = ["N"] }},
  {{ name = "x", kind = "in", dims = ["N"] }},
  {{ name = "n", kind = "scalar", type = "i64", value = "N" }},
]

# Defines the right answer, and is never tuned.
[reference]
source = "reference.cu"
entry = "{1}_reference"
grid = ["ceil_div(N, 256)"]
block = [256]

[[kernel]]
name = "portable"
source = "kernel.cu"
entry = "{1}_kernel"
parameters = {{ BLOCK = [64, 128, 256, 512], ITEMS = [1, 2, 4, 8] }}
constraints = ["BLOCK * ITEMS <= 2048"]
default = {{ BLOCK = 256, ITEMS = 1 }}
grid = ["ceil_div(N, BLOCK * ITEMS)"]
block = ["BLOCK"]
)toml";

constexpr std::string_view kBlankReference =
    R"(extern "C" __global__ void {0}_reference(T* y, const T* x, long long n) {{
  const long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] * x[i];
}}
)";

constexpr std::string_view kBlankKernel = R"(// Each parameter is a macro, and T is the dtype.
extern "C" __global__ void {0}_kernel(T* y, const T* x, long long n) {{
  for (int item = 0; item < ITEMS; ++item) {{
    const long long i = ((long long)blockIdx.x * ITEMS + item) * BLOCK + threadIdx.x;
    if (i < n) y[i] = x[i] * x[i];
  }}
}}
)";

using NewFiles = std::map<std::string, std::string>;

NewFiles BlankTemplate(const fs::path& folder) {
  std::string name = fs::weakly_canonical(fs::absolute(folder) / "x").parent_path().filename();
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  const std::string prefix = IsIdentifier(name) ? name : "op_" + name;
  return {{"template.toml", fmt::format(kBlankManifest, name, prefix)},
          {"reference.cu", fmt::format(kBlankReference, prefix)},
          {"kernel.cu", fmt::format(kBlankKernel, prefix)}};
}

// What could not be carried over heads the manifest, and is added to `notes`.
NewFiles TemplateFromT1(const fs::path& file, const fs::path& folder, T1Outputs outputs,
                        std::vector<std::string>& notes) {
  const Translation translation = TranslateT1(file, folder, outputs);
  for (const Error& refusal : translation.refusals)
    notes.push_back(fmt::format("left out: {}", refusal.what()));
  notes.insert(notes.end(), translation.notes.begin(), translation.notes.end());
  std::string comments = "# From a T1 file. docs/templates.md describes every key.\n";
  for (const std::string& line : Split(Printable(Join(notes, "\n"), SIZE_MAX), "\n"))
    comments += "# " + line + "\n";
  return {{"template.toml", comments + translation.ToToml()}};
}

NewFiles FilesFor(const Invocation& call, const fs::path& folder, std::vector<std::string>& notes) {
  const fs::path from = call.Text("--from");
  const bool unverified = call.Has("--unverified");
  if (unverified && (from.empty() || IsCudaSource(from))) {
    throw InvalidInput(R"(--unverified is for T1 files; in a manifest, write reference = "none")");
  }
  if (IsCudaSource(from)) {
    ManifestDraft draft = ManifestDraft::Of(from, call.Text("--entry"), folder);
    notes = std::move(draft.notes);
    return {{"template.toml", std::move(draft.toml)}};
  }
  if (call.Has("--entry")) throw InvalidInput("--entry needs a source, as in --from kernel.cu");
  if (!call.Has("--from")) return BlankTemplate(folder);
  return TemplateFromT1(from, folder, unverified ? T1Outputs::kUnverified : T1Outputs::kVerified,
                        notes);
}

// A part that was left behind would stand in the way of the next attempt.
std::vector<std::string> WriteAllOrNone(const fs::path& folder, const NewFiles& files) {
  CreateDirectories(folder);
  std::vector<std::string> written;
  try {
    for (const auto& [name, text] : files) WriteFile(written.emplace_back(folder / name), text);
  } catch (const Error&) {
    std::error_code ignored;
    for (const std::string& path : written) fs::remove(path, ignored);
    throw;
  }
  return written;
}

int RunInit(const Invocation& call) {
  const fs::path folder = call.Text("FOLDER");
  if (folder.empty() || (fs::exists(folder) && !fs::is_directory(folder))) {
    throw InvalidInput(
        "'{}' is not a folder; to start from a source or a T1 file, write: init FOLDER --from FILE",
        folder.native());
  }
  std::vector<std::string> notes;
  const NewFiles files = FilesFor(call, folder, notes);
  for (const auto& [name, text] : files) {
    if (fs::exists(fs::symlink_status(folder / name)))
      throw InvalidInput("{} already exists", (folder / name).native());
  }
  const std::vector<std::string> written = WriteAllOrNone(folder, files);
  try {
    LoadTemplate(fs::absolute(folder));
  } catch (const Error& error) {
    notes.push_back(fmt::format("the template needs an edit: {}", error.what()));
  }

  for (const std::string& note : notes) PrintNote(note);
  if (call.json()) {
    PrintJson({{"files", written}, {"notes", notes}});
  } else {
    fmt::print("wrote {}\n", Join(written));
  }
  return 0;
}

}  // namespace

Command InitCommand() {
  return {
      "init",
      "Write a template to start from",
      "convolution --from convolution_t1.json",
      {
          {"FOLDER", "", "Where to write it; no file there is overwritten", Parameter::kRequired},
          {"--from", "FILE", "A CUDA source, or a T1 file (default: a small working example)"},
          {"--entry", "NAME", "Which of the source's kernels (default: its only one)"},
          {"--unverified", "", "For a T1 file: compare no outputs", Parameter::kSwitch},
      },
      RunInit};
}

}  // namespace warptune
