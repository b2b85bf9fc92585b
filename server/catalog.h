#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "tuner/manifest/template.h"

namespace warptune {

// Keeps templates loaded, and loads one again when any of its files has changed. Thread-safe.
class Catalog {
 public:
  // Each subfolder of `installed` that has a manifest goes by its name, like a built-in template.
  explicit Catalog(fs::path installed = {}) : installed_(std::move(installed)) {}

  // The query's function, or else the template that it names. Throws InvalidInput.
  std::shared_ptr<const Template> Get(const v1::Query& query);

  // By a name or a path. Throws InvalidInput.
  std::shared_ptr<const Template> Get(const std::string& name);

  // Whether this is the name of a built-in or installed template, and so no code of the caller's.
  bool IsInstalled(const std::string& name) const;

  // The built-in templates, and then the installed ones that load.
  std::vector<std::string> Names();

  // Why each of the other installed ones is of no use.
  std::vector<std::string> Faults();

 private:
  template <class Make>
  std::shared_ptr<const Template> GetOrMake(const std::string& key, const Make& make);

  bool IsBuiltin(const std::string& name) const;
  std::vector<fs::path> Folders() const;
  fs::path FolderOf(const std::string& name) const;  // empty if it is not installed
  Template Load(const std::string& name) const;
  std::string FaultOf(const fs::path& folder);

  const std::vector<std::string> builtin_ = BuiltinTemplateNames();
  const fs::path installed_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Template>> loaded_;
};

}  // namespace warptune
