#include "client/snapshot/snapshot.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands/sharing.h"
#include "cli/output.h"
#include "cli/query.h"
#include "client/convert.h"
#include "runtime/device.h"
#include "server/query.h"
#include "sweep/plan.h"
#include "tuner/manifest/problem.h"

namespace warptune {
namespace {

// Decides what goes into a snapshot.
class SnapshotCollector {
 public:
  explicit SnapshotCollector(const Invocation& call)
      : interrupt_(call.interrupt()), devices_(api_->Devices()), writer_(*api_, interrupt_) {
    if (!call.Text("--device").empty()) devices_ = ChooseDevices(call.All("--device"), *api_);
    for (const std::string& text : call.All("--template")) {
      v1::DescribeRequest request;
      v1::Query& query = *request.mutable_query();
      query.set_template_name(client::TemplateName(TemplateArgument(text)));
      const v1::Signature signature = api_->Describe(request).signature();
      paths_[signature.name()] = query.template_name();
      chosen_[signature.name()] = signature;
    }
  }

  const v1::SnapshotContents& Write(const fs::path& path) {
    const v1::ListMissesResponse missed = api_->ListMisses({});
    const v1::ListResultsResponse tuned = api_->ListResults({});
    const v1::ListTemplatesResponse installed = api_->ListTemplates({});
    for (const auto& each : installed.templates()) paths_.try_emplace(each.name(), each.name());
    for (const v1::Miss& miss : missed.misses()) {
      if (!miss.template_path().empty())
        paths_.try_emplace(miss.context().template_name(), miss.template_path());
    }
    for (const v1::Result& result : tuned.results()) Add(result.context());
    for (const v1::Miss& miss : missed.misses()) Add(miss.context());
    for (const auto& [name, signature] : chosen_) {
      if (!included_.contains(name)) AddDefaults(signature);
    }
    for (const auto& [name, reason] : left_out_) {
      PrintNote(Printable(fmt::format("problems of {} are left out: {}", name, reason)));
    }
    return writer_.Write(path);
  }

  const std::map<std::string, std::string>& left_out() const { return left_out_; }

 private:
  // What a client would be given for the context's problem now.
  void Add(const v1::Context& context) {
    const std::string& name = context.template_name();
    const auto device = std::ranges::find(devices_, context.device_key(), DeviceKey);
    if (device == devices_.end() || (!chosen_.empty() && !chosen_.contains(name))) return;
    // The name may be another node's word, so it is never opened as a path.
    if (!paths_.contains(name)) {
      left_out_.try_emplace(name, "it is not installed; give its path as --template");
      return;
    }
    v1::Context problem = context;
    problem.clear_toolchain();
    problem.mutable_problem()->clear_cache();
    if (!seen_.insert(ContextKey(problem)).second) return;

    v1::LookupRequest request;
    v1::Query& query = *request.mutable_query() = QueryOf(problem);
    query.set_device(device->uuid());
    query.set_template_name(paths_.at(name));
    request.set_uncounted(true);
    request.set_prove(true);
    v1::LookupResponse answer;
    ThrowIfStopped(interrupt_);
    try {
      answer = api_->Lookup(request);
    } catch (const Error& error) {
      if (error.code() != Error::Code::kInvalidInput && error.code() != Error::Code::kNotFound)
        throw;
      left_out_.try_emplace(name, error.what());
      return;
    }
    writer_.Add(query, answer);
    included_.insert(name);
  }

  void AddDefaults(const v1::Signature& signature) {
    for (const v1::Signature::Form& form : signature.forms()) {
      v1::Query query;
      query.set_template_name(paths_.at(signature.name()));
      query.set_dtype(form.dtype());
      query.set_device(devices_.front().uuid());
      writer_.AddDefaults(query);
    }
  }

  std::stop_token interrupt_;
  std::unique_ptr<Api> api_ = OpenApi();
  std::vector<v1::Device> devices_;
  client::SnapshotWriter writer_;
  std::map<std::string, v1::Signature> chosen_;  // these four are by the template's name
  std::map<std::string, std::string> paths_, left_out_;
  std::set<std::string> included_;
  std::set<std::string> seen_;
};

int RunSnapshot(const Invocation& call) {
  const fs::path path = call.Text("FILE");
  CheckDestination(path, Home::Locate().database());
  SnapshotCollector collector(call);
  const v1::SnapshotContents& contents = collector.Write(path);

  int winners = 0, others = 0;
  std::set<std::string> templates, devices, with_reference;
  for (const auto& section : contents.sections()) {
    templates.insert(section.signature().name());
    devices.insert(DeviceKey(contents.devices(section.device())));
    for (const auto& answer : section.answers()) {
      ++(answer.response().match() == v1::LookupResponse::EXACT ? winners : others);
      if (answer.response().match() == v1::LookupResponse::REFERENCE) {
        with_reference.insert(section.signature().name());
      }
    }
  }
  for (const std::string& name : with_reference) {
    PrintNote(name +
              " will run its slow reference at classes of shape where no kernel has passed "
              "yet; run your job against a daemon first, or vouch for its kernels");
  }
  const uintmax_t bytes = fs::file_size(path);
  if (call.json()) {
    PrintJson({{"file", path.native()},
               {"bytes", bytes},
               {"templates", templates},
               {"devices", devices},
               {"winners", winners},
               {"others", others},
               {"binaries", contents.binaries_size()},
               {"left_out", collector.left_out()}});
  } else {
    PrintTable({{"file", fmt::format("{} ({})", path.native(), FormatBytes(bytes))},
                {"templates", Join(templates)},
                {"devices", Join(devices)},
                {"answers", fmt::format("{} tuned, {} others", winners, others)},
                {"binaries", std::to_string(contents.binaries_size())}});
  }
  return 0;
}

}  // namespace

Command SnapshotCommand() {
  return {
      "snapshot",
      "Write today's kernels to a file that serves clients with no daemon or compiler",
      "job.snapshot --template gemm",
      {{"FILE", "", "Where to write it", Parameter::kRequired},
       {"--template", "TEMPLATE",
        "Only these, by name or path (default: all that were tuned or missed)", Parameter::kValues},
       {"--device", "ID", "Only this kind of device (default: all of this host's)"}},
      RunSnapshot};
}

}  // namespace warptune
