#include "tuner/search/space.h"

#include <fstream>

#include "base/text.h"
#include "cli/commands/sharing.h"
#include "cli/output.h"
#include "cli/query.h"
#include "tuner/build/host.h"
#include "tuner/formats/t1.h"
#include "tuner/search/listing.h"

namespace warptune {
namespace {

Json CountJson(double count) {
  return count < 0x1p63 ? Json(static_cast<int64_t>(count)) : Json(count);
}

std::vector<Count> CountOrList(const std::vector<KernelSpace>& kernels, const Invocation& call) {
  std::vector<Count> counts;
  if (!call.Has("--list")) {
    for (const KernelSpace& kernel : kernels) counts.push_back(kernel.CountLegal());
    return counts;
  }
  CheckDestination(call.Text("--list"), UserHome().database());
  WriteWhole(call.Text("--list"), [&](const fs::path& path) {
    std::ofstream file(path, std::ios::binary);
    if (file) counts = ListConfigurations(kernels, file);
    if (!file.flush()) throw SystemError("write", path.native());
  });
  return counts;
}

void PrintSpace(const std::vector<KernelSpace>& kernels, const Invocation& call) {
  const std::vector<Count> counts = CountOrList(kernels, call);
  Count total;
  double volume = 0;
  Json listed = Json::array();
  std::vector<std::vector<std::string>> rows = {{"KERNEL", "PARAMETERS", "LEGAL", "ALL"}};
  const auto add_row = [&](const std::string& name, const std::string& parameters, Count count,
                           double all) {
    rows.push_back({name, parameters,
                    fmt::format("{}{:.0f}", count.exact ? "" : "about ", count.value),
                    fmt::format("{:.0f}", all)});
  };
  for (size_t i = 0; const KernelSpace& kernel : kernels) {
    const Count count = counts[i++];
    total = {total.value + count.value, total.exact && count.exact};
    volume += kernel.volume();
    add_row(kernel.kernel().name, std::to_string(kernel.values().size()), count, kernel.volume());
    listed.push_back({{"kernel", kernel.kernel().name}, {"count", CountJson(count.value)}});
  }
  if (total.value == 0) RequirePoints(kernels);
  if (kernels.size() > 1) add_row("total", "", total, volume);
  if (call.json()) {
    PrintJson({{"count", CountJson(total.value)},
               {"exact", total.exact},
               {"unconstrained", CountJson(volume)},
               {"kernels", listed}});
  } else {
    PrintTable(rows);
  }
}

// Fills in the dimensions that no space depends on, so that they need not be given.
void AssumeIrrelevantShape(const Template& source, v1::Query& query) {
  std::set<std::string> used;
  for (const Kernel& kernel : source.kernels) {
    for (const auto* conditions :
         {&source.requirements, &kernel.requirements, &kernel.constraints}) {
      for (const Formula& condition : *conditions) used.merge(FreeNames(condition.tree));
    }
    for (const ParameterSpec& parameter : kernel.parameters)
      used.merge(FreeNames(parameter.values.tree));
  }
  for (const ArgumentSpec& argument : source.arguments) {
    if (argument.example && used.contains(argument.name))
      used.merge(FreeNames(argument.example->tree));
  }
  for (const std::string& name : source.shape) {
    if (!used.contains(name)) (*query.mutable_shape())[name] = 1;
  }
}

int RunSpace(const Invocation& call) {
  v1::Query query = ReadQuery(call);
  if (IsT1File(query.template_name())) {
    for (const char* flag : {"--shape", "--option"}) {
      if (call.Has(flag)) throw InvalidInput("{}: a T1 file states its whole problem itself", flag);
    }
    const SpaceSpec kernel = ReadT1Space(query.template_name());
    const Scope nothing;
    PrintSpace({KernelSpace(kernel, nothing)}, call);
    return 0;
  }
  const auto source = LoadLocally(query);
  if (!call.Has("--shape")) AssumeIrrelevantShape(*source, query);
  Host host;
  const Problem problem(
      source, query,
      call.Has("--arch") ? host.ForArch(call.Text("--arch")) : host.Find(call.Text("--device")));
  PrintSpace(Space(problem).kernels(), call);
  return 0;
}

}  // namespace

Command SpaceCommand() {
  return {"space", "Count the configurations that a search can choose from",
          "gemm --shape 4096x4096x4096 --dtype bf16 --arch sm_90a",
          QueryParameters({
              {"--arch", "ARCH", "sm_80, sm_90a, gfx90a, x86-64-v4... (default: the device's)"},
              kDeviceParameter,
              {"--list", "FILE", "Also write the configurations there, as CSV"},
          }),
          RunSpace};
}

}  // namespace warptune
