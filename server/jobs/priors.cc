#include "server/jobs/priors.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "base/text.h"
#include "server/latest_trials.h"
#include "tuner/search/priors.h"

namespace warptune {
namespace {

constexpr size_t kMaxContextsRead = 32;

// As far as another device of the same vendor, a few shapes away.
constexpr double kImportRemoteness = 6;

// Triton's files give a kernel's name without its module.
bool NamesIt(const v1::Context& imported, const v1::Context& here) {
  return ("." + here.template_name()).ends_with("." + imported.template_name());
}

// In about doublings of one dimension. Files leave their sizes unnamed, so they are paired by rank.
double DistanceTo(const v1::Context& imported, const v1::Problem& problem) {
  const std::vector<std::string> words = Split(imported.imported().problem(), " ,.=x");
  std::multiset<int64_t, std::greater<>> theirs, ours;
  for (const std::string& word : words) {
    if (const int64_t size = ParseInteger(word).value_or(0); size > 0) theirs.insert(size);
  }
  for (const auto& [name, size] : problem.shape()) ours.insert(size);
  double sum = std::abs(std::ssize(ours) - std::ssize(theirs));
  for (auto a = ours.begin(), b = theirs.begin(); a != ours.end() && b != theirs.end(); ++a, ++b) {
    sum += std::abs(std::log2(*a) - std::log2(*b));
  }
  for (const std::string& dtype : Split(problem.dtype(), ",")) {
    if (std::ranges::count(words, dtype) == 0) sum += 2;
  }
  return sum;
}

// The least is the closest. Imports are all as remote, so their names and problems decide.
using PriorRank = std::tuple<double, bool, double>;
PriorRank RankAsPrior(const v1::Context& context, const v1::Context& here) {
  if (!context.has_imported()) return {Remoteness(here, context), false, 0};
  return {kImportRemoteness, !NamesIt(context, here), DistanceTo(context, here.problem())};
}

// A file of another tuner's may name no kernel, so its parameters have to tell.
bool IsAbout(const v1::Context& imported, const Space& space) {
  const auto& varied = imported.imported().varied();
  return NamesIt(imported, space.problem().context()) ||
         std::ranges::any_of(space.kernels(), [&](const KernelSpace& each) {
           const std::vector<std::string> names = NamesOf(each.kernel().parameters);
           return std::ranges::all_of(varied, [&](const std::string& name) {
             return std::ranges::count(names, name) > 0;
           });
         });
}

}  // namespace

void RecallPriors(const Space& space, Store& store, const std::string& inputs_key, Hints& hints) {
  const v1::Context& here = space.problem().context();
  std::multimap<PriorRank, std::string> keys;  // of equals, the newest first
  for (const auto& [key, context] : store.Contexts("")) {
    // An emulator's times say nothing of a device's.
    const bool related = context.has_imported() ? IsAbout(context, space)
                                                : context.template_name() == here.template_name() &&
                                                      (here.emulated() || !context.emulated());
    if (!related) continue;
    const PriorRank rank = RankAsPrior(context, here);
    keys.emplace_hint(keys.lower_bound(rank), rank, key);
  }

  // This context's trials of these very kernels and inputs are the search's own history.
  const std::string own_key = ContextKey(here);
  std::set<std::string> current;
  for (const KernelSpace& kernel : space.kernels()) current.insert(kernel.kernel().key);

  const std::vector<Legend> legends = LegendsOf(space);
  size_t read = 0;
  for (const auto& [rank, key] : keys) {
    if (hints.priors.size() == kMaxPriors || read++ == kMaxContextsRead) break;
    const auto is_own = [&, same_context = key == own_key](const v1::Trial& trial) {
      return same_context && current.contains(trial.candidate().kernel_key()) &&
             (trial.has_failure() || trial.inputs_key() == inputs_key);
    };
    Prior prior = ToPrior(LatestTrials(key, store, is_own), legends);
    const auto timed = [](const Observation& each) { return each.time_us.has_value(); };
    if (prior.size() >= kLeastPriorTrials && std::ranges::any_of(prior, timed)) {
      hints.priors.push_back(std::move(prior));
      hints.remoteness.push_back(std::get<0>(rank));
    }
  }
}

}  // namespace warptune
