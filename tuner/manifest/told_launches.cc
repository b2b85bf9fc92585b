#include "tuner/manifest/told_launches.h"

#include "base/error.h"

namespace warptune {
namespace {

std::string Extended(const std::string& values, const Value& next) {
  return values + next.Repr() + ',';
}

// The values of each configuration, in the order of the launches. It gives up beyond `most`.
std::vector<std::string> SpellConfigs(const v1::Function& function, size_t most) {
  std::vector<std::string> configs(function.configs().empty() ? 1 : function.configs_size());
  for (const v1::Function::Parameter& parameter : function.parameters()) {
    std::vector<std::string> longer;
    for (size_t i = 0; i < configs.size() && longer.size() <= most; ++i) {
      if (function.configs().empty()) {
        for (const v1::Value& value : parameter.values()) {
          longer.push_back(Extended(configs[i], Value(value)));
        }
      } else {
        longer.push_back(
            Extended(configs[i], Value(function.configs(i).values().at(parameter.name()))));
      }
    }
    configs = std::move(longer);
  }
  return configs;
}

}  // namespace

ToldLaunches::ToldLaunches(const v1::Query& query) {
  const v1::Launches& launches = query.launches();
  for (const v1::Function::Parameter& parameter : query.function().parameters()) {
    parameters_.push_back(parameter.name());
  }
  std::vector<std::string> configs = SpellConfigs(query.function(), launches.blocks_size());
  if (std::ssize(configs) != launches.blocks_size() ||
      std::ssize(configs) != launches.threads_size()) {
    throw InvalidInput("launches must have the blocks and the threads of each configuration");
  }
  for (int i = 0; i < launches.blocks_size(); ++i) {
    sizes_.try_emplace(std::move(configs[i]), launches.blocks(i), launches.threads(i));
  }
}

v1::LaunchSize ToldLaunches::Of(const Scope& config) const {
  std::string values;
  for (const std::string& name : parameters_) values = Extended(values, *config.Find(name));
  v1::LaunchSize launch;
  if (const auto size = sizes_.find(values); size != sizes_.end()) {
    launch.set_blocks(size->second.first);
    launch.set_threads(size->second.second);
  }
  return launch;
}

}  // namespace warptune
