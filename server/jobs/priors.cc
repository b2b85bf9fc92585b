#include "server/jobs/priors.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "server/latest_trials.h"

namespace warptune {
namespace {

constexpr size_t kMaxPriors = 6;
constexpr size_t kMaxContextsRead = 32;
constexpr size_t kLeastPriorTrials = 4;

// As far as another device of the same vendor, a few shapes away.
constexpr double kImportRemoteness = 6;

// A file of another tuner's may name no kernel, so its parameters have to tell.
bool IsAbout(const v1::Context& imported, const Space& space) {
  const auto& varied = imported.imported().varied();
  return imported.template_name() == space.problem().source().name ||
         std::ranges::any_of(space.kernels(), [&](const KernelSpace& each) {
           const std::vector<std::string> names = NamesOf(each.kernel().parameters);
           return std::ranges::all_of(varied, [&](const std::string& name) {
             return std::ranges::count(names, name) > 0;
           });
         });
}

}  // namespace

std::vector<Prior> RecallPriors(const Space& space, Store& store) {
  const v1::Context& here = space.problem().context();
  std::multimap<double, std::string> keys;  // by remoteness; of equals, the newest first
  for (const auto& [key, context] : store.Contexts("")) {
    // An emulator's times say nothing of a device's.
    const bool related = context.has_imported() ? IsAbout(context, space)
                                                : context.template_name() == here.template_name() &&
                                                      (here.emulated() || !context.emulated());
    if (!related) continue;
    const double remoteness =
        context.has_imported() ? kImportRemoteness : Remoteness(here, context);
    keys.emplace_hint(keys.lower_bound(remoteness), remoteness, key);
  }

  // This context's trials of these very kernels are the search's own history.
  const std::string own_key = ContextKey(here);
  std::set<std::string> current;
  for (const KernelSpace& kernel : space.kernels()) current.insert(kernel.kernel().key);

  const std::vector<Legend> legends = LegendsOf(space);
  std::vector<Prior> priors;
  size_t read = 0;
  for (const auto& [remoteness, key] : keys) {
    if (priors.size() == kMaxPriors || read++ == kMaxContextsRead) break;
    Prior prior = ToPrior(
        LatestTrials(key, store, key == own_key ? current : std::set<std::string>()), legends);
    const auto timed = [](const Observation& each) { return each.time_us.has_value(); };
    if (prior.size() >= kLeastPriorTrials && std::ranges::any_of(prior, timed)) {
      priors.push_back(std::move(prior));
    }
  }
  return priors;
}

}  // namespace warptune
