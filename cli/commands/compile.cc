#include <algorithm>

#include "base/text.h"
#include "cli/commands/sharing.h"
#include "cli/output.h"
#include "cli/query.h"
#include "server/build_system.h"
#include "tuner/search/resources.h"

namespace warptune {
namespace {

using Settings = std::vector<std::pair<std::string, std::string>>;

// The kernel that is named; or else the default, or the first, that has all of these parameters.
uint32_t ChooseKernel(const Space& space, const std::string& name, const Settings& settings) {
  std::vector<std::string> names;
  for (const KernelSpace& kernel : space.kernels()) names.push_back(kernel.kernel().name);
  if (!name.empty()) return FindName("kernel for this problem", name, names);

  const auto fits = [&](uint32_t index) {
    return std::ranges::all_of(settings, [&](const auto& setting) {
      const auto parameters = NamesOf(space.kernels()[index].kernel().parameters);
      return std::ranges::count(parameters, Lower(setting.first), Lower) > 0;
    });
  };
  const uint32_t usual = space.Default().value_or(Point{}).kernel;
  for (uint32_t index = 0; index < names.size() && !fits(usual); ++index) {
    if (fits(index)) return index;
  }
  return usual;
}

Point ChoosePoint(const Space& space, const Invocation& call) {
  space.RequirePoints();
  Settings settings;
  for (const std::string& piece : Split(Join(call.All("--config")), ",")) {
    settings.push_back(SplitAssignment("--config", piece));
  }
  const uint32_t index = ChooseKernel(space, call.Text("--kernel"), settings);
  if (const auto usual = space.Default(); usual && usual->kernel == index && settings.empty()) {
    return *usual;
  }

  const KernelSpace& kernel = space.kernels()[index];
  std::map<size_t, uint32_t> fixed;
  for (const auto& [name, text] : settings) {
    const size_t parameter = FindName("parameter", name, NamesOf(kernel.kernel().parameters));
    const Value::List& values = kernel.values()[parameter];
    fixed[parameter] = &ParseSetting(name, text, values) - values.data();
  }
  Point point{index, kernel.DeclaredDefault(fixed)};
  if (const Formula* broken = kernel.Broken(point.digits)) {
    throw broken->where.Complain(
        fmt::format("{} breaks \"{}\"", FormatCandidate(space.ToCandidate(point)), broken->text));
  }
  return point;
}

int RunCompile(const Invocation& call) {
  const v1::Query query = ReadQuery(call);
  const auto source = LoadLocally(query);
  const Home home = UserHome();
  if (call.Has("--output")) CheckDestination(call.Text("--output"), home.database());
  BuildSystem build_system(home);
  const v1::Device target = call.Has("--arch") ? build_system.host.ForArch(call.Text("--arch"))
                                               : build_system.host.Find(call.Text("--device"));
  const Problem problem(source, query, target);
  const Space space(problem);
  const Point point = ChoosePoint(space, call);
  const v1::Candidate candidate = space.ToCandidate(point);
  const Recipe recipe = PlanPoint(space, point).recipe;

  const Build build = build_system.pool.Get(recipe, call.interrupt());
  if (build.failure) {
    throw Failed("{} does not compile:\n{}", FormatCandidate(candidate), build.failure->message());
  }
  const std::string& code = build.binary.code();
  if (call.Has("--output")) ReplaceFile(call.Text("--output"), code);
  std::vector<std::string> warnings;
  for (const auto& warning : PerformanceWarning::Reported(build.binary.log())) {
    warnings.push_back(warning.text);
  }

  if (call.json()) {
    Json object = ToJson(candidate);
    object.update({{"binary_bytes", code.size()},
                   {"arch", target.arch()},
                   {"toolchain", target.toolchain()},
                   {"build_key", recipe.key},
                   {"cached", build.compile_ms == 0},
                   {"warnings", warnings},
                   {"log", build.binary.log()}});
    PrintJson(object);
  } else {
    fmt::print(stderr, "{}", build.binary.log());
    std::vector<std::vector<std::string>> rows = {
        {"kernel", FormatCandidate(candidate)},
        {"target", target.arch() + ", " + target.toolchain()},
        {"binary", FormatBytes(static_cast<double>(code.size()))}};
    for (const std::string& warning : warnings) rows.push_back({"warning", warning});
    PrintTable(rows);
  }
  return 0;
}

}  // namespace

Command CompileCommand() {
  return {"compile", "Compile one configuration, for a device that need not be attached",
          "gemm --shape 4096x4096x4096 --dtype bf16 --arch sm_90a -o gemm.cubin",
          QueryParameters({
              {"--arch", "ARCH", "sm_80, sm_90a, gfx90a, x86-64-v4... (default: the device's)"},
              kDeviceParameter,
              {"--kernel", "NAME", "Which of the template's kernels (default: the default)"},
              {"--config", "K=V,...", "Parameters to change from the default", Parameter::kValues},
              {"-o,--output", "FILE", "Where to write the binary"},
          }),
          RunCompile};
}

}  // namespace warptune
