#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "tuner/manifest/template.h"

namespace warptune {

// Keeps templates loaded, and loads one again when any of its files has changed. Thread-safe.
class Catalog {
 public:
  std::shared_ptr<const Template> Get(const std::string& name);

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Template>> loaded_;
};

}  // namespace warptune
