#include "tuner/manifest/space_spec.h"

#include "base/digest.h"

namespace warptune {

ConfigList ConfigList::Of(std::vector<Value::List> configs, const Location& where) {
  KeyBuilder key;
  for (const Value::List& config : configs) key.Add("config", Value(config).Repr());
  std::string text = fmt::format("one of the {} in the list {:.8}", configs.size(), key.Finish());
  return {{Constant(Value(true)), std::move(text), where}, std::move(configs)};
}

}  // namespace warptune
