#include "server/lookup/differences.h"

#include <algorithm>

#include "base/text.h"
#include "server/lookup/policy.h"
#include "tuner/manifest/kernel_parts.h"

namespace warptune {
namespace {

using Fields = std::map<std::string, std::string>;

std::vector<std::string> KernelChanges(const Fields& then, const Fields& now) {
  std::vector<std::string> changes;
  for (const auto& [part, digest] : now) {
    if (!then.contains(part)) {
      changes.push_back(part + " is new");
    } else if (then.at(part) != digest) {
      changes.push_back(part + " changed");
    }
  }
  for (const auto& [part, digest] : then) {
    if (!now.contains(part)) changes.push_back(Printable(part, 200) + " is gone");
  }
  if (changes.empty()) changes.emplace_back("the manifest changed");
  return changes;
}

Fields FieldsOf(const v1::Context& context) {
  const v1::Problem& problem = context.problem();
  Fields fields = {{"dtype", problem.dtype()},
                   {"cache", Lower(v1::CacheMode_Name(problem.cache()))},
                   {"alignment", std::to_string(problem.alignment())},
                   {"deterministic", problem.deterministic() ? "true" : "false"},
                   {"device", context.device_key()}};
  if (!problem.tag().empty()) fields["tag"] = problem.tag();
  for (const auto& [name, value] : problem.options())
    fields["option " + name] = Value(value).Text();
  return fields;
}

std::string ObjectionToSettings(const v1::Candidate& candidate, const KernelSpace& space) {
  const std::vector<ParameterSpec>& parameters = space.kernel().parameters;
  for (const auto& [name, value] : candidate.config()) {
    if (std::ranges::count(parameters, name, &ParameterSpec::name) == 0) {
      return name + " is no longer a parameter";
    }
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    const auto setting = candidate.config().find(parameters[i].name);
    if (setting == candidate.config().end()) return parameters[i].name + " is a new parameter";
    if (const Value value(setting->second); std::ranges::count(space.values()[i], value) == 0) {
      return fmt::format("{}={} is not among its values here", parameters[i].name, value.Text());
    }
  }
  const Formula* broken = space.Broken(*space.DigitsOf(candidate.config()));
  return broken == nullptr ? "" : fmt::format("it breaks the constraint \"{}\"", broken->text);
}

}  // namespace

std::vector<std::string> ChangesSince(const v1::Context& there, const v1::Race& race,
                                      const Problem& now) {
  std::vector<std::string> changes;
  const v1::Candidate& winner = race.entrants(0).candidate();
  const Kernel* kernel = KernelOf(now.source(), winner);
  if (kernel == nullptr) {
    changes.push_back(fmt::format("the kernel {} is gone", winner.kernel()));
  } else if (kernel->key != winner.kernel_key() && race.winner_parts().empty()) {
    changes.emplace_back("the kernel's source or manifest changed");
  } else if (kernel->key != winner.kernel_key()) {
    changes = KernelChanges({race.winner_parts().begin(), race.winner_parts().end()},
                            KernelParts(now.source(), *kernel));
  }
  if (there.toolchain() != now.context().toolchain()) {
    changes.push_back(fmt::format("the toolchain was {}, and is {}", there.toolchain(),
                                  now.context().toolchain()));
  }
  return changes;
}

std::vector<std::string> Differences(const v1::Context& there, const v1::Context& here) {
  Fields theirs = FieldsOf(there), ours = FieldsOf(here);
  for (const auto& [name, value] : theirs) ours.try_emplace(name, "unset");
  std::vector<std::string> differences;
  for (const auto& [name, value] : ours) {
    const std::string& other = theirs.try_emplace(name, "unset").first->second;
    if (other != value) differences.push_back(fmt::format("{} is {}, not {}", name, other, value));
  }
  return differences;
}

std::string WhyIllegal(const v1::Candidate& candidate, const Space& space) {
  const Problem& problem = space.problem();
  const Kernel* kernel = KernelOf(problem.source(), candidate);
  if (kernel == nullptr) return "the template no longer has its kernel";
  if (const auto objection = Objection(*kernel, problem)) return kernel->name + " " + *objection;
  const auto settings = std::ranges::find(space.kernels(), kernel,
                                          [](const KernelSpace& each) { return &each.kernel(); });
  return ObjectionToSettings(candidate, *settings);
}

}  // namespace warptune
