#include "server/catalog.h"

#include "tuner/formats/t1.h"

namespace warptune {

std::shared_ptr<const Template> Catalog::Get(const std::string& name) {
  constexpr size_t kMaxLoaded = 256;
  std::shared_ptr<const Template> source;
  if (const std::lock_guard lock(mutex_); loaded_.contains(name)) source = loaded_[name];
  if (source && !source->folder.Changed()) return source;

  source = std::make_shared<const Template>(OpenTemplate(name));
  const std::lock_guard lock(mutex_);
  if (loaded_.size() >= kMaxLoaded) loaded_.clear();
  return loaded_[name] = source;
}

}  // namespace warptune
