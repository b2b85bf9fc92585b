#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"
#include "proto/api.h"

namespace warptune {

// At 30 s each, so many would keep a device busy for a week.
inline constexpr size_t kMaxSweepItems = 20'000;

// One problem of a sweep, on no device in particular.
struct SweepItem {
  v1::TuneRequest request;
  std::string origin;      // the file and line that asked for it, if any did
  std::string device_key;  // if set, it is wanted only on this kind of device
  std::map<std::string, std::string> host_options;  // that it also has on a CPU
};

// "gemm K=8,M=8,N=8 f32 layout=nt", in the query's own words.
std::string FormatQuery(const v1::Query& query);

// The same for queries that say the same. Those of one `Family` differ only in their shapes.
std::string QueryFamily(const v1::Query& query);
std::string QueryIdentity(const v1::Query& query);

// Tells the readers of sweep files what a template's problems consist of.
class TemplateFinder {
 public:
  // Relative paths start from `folder`.
  TemplateFinder(Api& api, fs::path folder) : api_(api), folder_(std::move(folder)) {}

  // By a name or a path. The summary's name is the one to ask the service for. Throws InvalidInput.
  const v1::TemplateSummary& Find(const std::string& name);

  // Those that go by a name.
  const std::vector<v1::TemplateSummary>& Installed();

 private:
  Api& api_;
  fs::path folder_;
  std::vector<v1::TemplateSummary> installed_;
  std::map<std::string, v1::TemplateSummary> opened_;
};

// Points the query at the template, and spells its dimensions, options and dtype as that does.
// Throws InvalidInput for a name that the template lacks.
void SpellAs(const v1::TemplateSummary& source, v1::Query& query);

// What a sweep file can say of a problem, besides its template, shape, dtype and options.
const std::vector<std::string>& SweepSettings();

// Sets one of those from its text. Throws InvalidInput.
void ApplySetting(const std::string& name, const std::string& text, v1::TuneRequest& request);

}  // namespace warptune
