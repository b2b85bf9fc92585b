#include "server/pages/report.h"

#include <algorithm>
#include <set>

#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/commands/sharing.h"
#include "cli/output.h"
#include "cli/query.h"
#include "runtime/device.h"
#include "server/daemon/config.h"
#include "server/pages/document.h"
#include "server/service.h"
#include "server/survey_json.h"

namespace warptune {
namespace {

constexpr size_t kUsualDetails = 200;

// Measures a device's ceilings when the flag says so, and remembers why it could not.
class CeilingPolicy {
 public:
  CeilingPolicy(const Invocation& call, const Home& home)
      : stop_(call.interrupt()), ceilings_(home) {
    if (!call.Has("--ceilings")) return;
    mode_ = static_cast<Mode>(
        FindName("--ceilings value", call.Text("--ceilings"), {"auto", "measure", "stored"}));
  }

  // Under "measure", waits for one device of each kind and measures it.
  void Refresh(const v1::ListDevicesResponse& found) {
    if (mode_ != kMeasure) return;
    std::set<std::string> done;
    for (const v1::Device& device : found.devices()) {
      if (device.emulated() || !done.insert(DeviceKey(device)).second) continue;
      PrintNote(fmt::format("measuring the ceilings of {}, once no tuner has it", device.id()));
      while (!TryToMeasure(device)) SleepFor(std::chrono::milliseconds(200), stop_);
    }
  }

  // Under "auto", tries once. Returns why there may still be none.
  std::string Supply(const v1::Device& device) {
    if (mode_ != kAuto) return "The report was written without measuring.";
    const auto [excuse, fresh] = excuses_.try_emplace(DeviceKey(device));
    if (!fresh) return excuse->second;
    try {
      PrintNote(fmt::format("measuring the ceilings of {}, for the first time", device.id()));
      if (!TryToMeasure(device)) excuse->second = "The device was in use.";
    } catch (const Error& error) {
      ThrowIfStopped(stop_);
      excuse->second = fmt::format("Measuring failed: {}.", error.what());
    }
    if (!excuse->second.empty()) PrintNote("the page has no roofline. " + excuse->second);
    return excuse->second;
  }

 private:
  enum Mode { kAuto, kMeasure, kStored };

  bool TryToMeasure(const v1::Device& device) {
    const std::optional<Load> load = gauge_(device, stop_);
    return ceilings_.TryToMeasure(device, load && load->busy, stop_);
  }

  const std::stop_token stop_;
  const pages::CeilingStore ceilings_;
  const Gauge gauge_ = SystemGauge();
  Mode mode_ = kAuto;
  std::map<std::string, std::string> excuses_;  // by the device's key
};

// The template that the caller names, if it is still there. Its results may outlive it.
std::shared_ptr<const Template> NamedTemplate(const std::string& name, Catalog& catalog) try {
  return name.empty() ? nullptr : catalog.Get(TemplateArgument(name));
} catch (const Error& error) {
  if (error.code() != Error::Code::kInvalidInput) throw;
  return nullptr;
}

Json SurveysJson(const v1::ListDevicesResponse& found, const pages::CeilingStore& ceilings) {
  Json surveys = Json::object();
  for (const v1::Device& device : found.devices()) {
    if (const auto survey = ceilings.Find(DeviceKey(device), device.toolchain())) {
      surveys[device.id()] = pages::Json(*survey);
    }
  }
  return surveys;
}

int RunReport(const Invocation& call) {
  const fs::path output = call.Text("--output");
  pages::Choice choice{.filter = Join(call.All("--filter"), " ")};
  if (call.Has("--problems")) choice.most = call.Integer("--problems", 0);
  const size_t most_details = call.Has("--details") ? call.Integer("--details", 0) : kUsualDetails;

  const Home home = UserHome();
  CheckDestination(output, home.database());
  CeilingPolicy ceilings(call, home);
  Service service(home, {}, DaemonConfig::Read(home).templates);
  const std::unique_ptr<Api> daemon = ConnectToDaemon(home);
  const std::shared_ptr<const Template> named =
      NamedTemplate(call.Text("TEMPLATE"), service.catalog());
  choice.template_name = named ? named->name : call.Text("TEMPLATE");
  const auto find_template =
      [&, installed = pages::InstalledTemplates(service.catalog())](const std::string& name) {
        return named && name == named->name ? named : installed(name);
      };
  const auto find_model = [&](const v1::Context& context) {
    return service.models().Fresh(context, Models::kBriefFit, call.interrupt(),
                                  /*fewest_problems=*/1);
  };
  pages::Report report(
      {service, daemon.get(), service.store(), find_template, pages::CeilingStore(home),
       [&](const v1::Device& device) { return ceilings.Supply(device); }, find_model});

  const pages::Listing listing = report.List(choice);
  if (!named && !choice.template_name.empty() && listing.chosen == 0) {
    service.catalog().Get(choice.template_name);  // It says what is wrong with the name.
  }
  ceilings.Refresh(service.ListDevices({}));
  std::map<std::string, std::string> data = {
      {"problems", pages::Report::Problems(choice, listing)}};
  const size_t details = std::min(most_details, listing.keys.size());
  for (const std::string& key : std::span(listing.keys).first(details)) {
    ThrowIfStopped(call.interrupt());
    data["problem/" + key] = report.Problem(key);
  }
  data["status"] = report.Status(choice.template_name);
  const std::string html = pages::MakeDocument(data).html;
  ReplaceFile(output, html);

  if (IsStandardOutput(output)) return 0;
  if (call.json()) {
    PrintJson({{"file", output.native()},
               {"bytes", html.size()},
               {"problems", listing.chosen},
               {"listed", listing.keys.size()},
               {"detailed", details},
               {"trials", listing.trials},
               {"ceilings", SurveysJson(service.ListDevices({}), pages::CeilingStore(home))}});
  } else {
    fmt::print("wrote {} ({}); problems: {}, listed: {}, in detail: {}\n",
               Printable(output.native()), FormatBytes(static_cast<double>(html.size())),
               listing.chosen, listing.keys.size(), details);
  }
  return 0;
}

}  // namespace

Command ReportCommand() {
  return {"report",
          "Write what this home knows as one HTML page",
          "gemm --filter bf16 -o report.html",
          {{"TEMPLATE", "", "Only this template's problems"},
           {"-o,--output", "FILE", "The page to write", Parameter::kRequired},
           {"--filter", "WORDS", "Only problems with all of these words, such as 'bf16 M=4096'",
            Parameter::kValues},
           {"--problems", "N", "List the latest N problems (default: 10000)"},
           {"--details", "N", "Chart the latest N of those (default: 200)"},
           {"--ceilings", "MODE",
            "auto (the default) measures those that a roofline lacks, if the device is free; "
            "measure does so anew, and waits; stored runs nothing"}},
          RunReport};
}

}  // namespace warptune
