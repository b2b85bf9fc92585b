#pragma once

#include <optional>
#include <string>

#include "sweep/model_family.h"
#include "tuner/manifest/field.h"

namespace warptune {

// The keys of a config.json that describe its language model, with its family's defaults. All of it
// throws InvalidInput, with the file and the line.
class ModelConfig {
 public:
  ModelConfig(std::string_view text, const std::string& file);

  const ModelFamily& family() const { return family_; }
  const Field& keys() const { return keys_; }
  bool is_nested() const { return &keys_.node() != &top_.node(); }

  // The language model's, or else that of the model around it.
  std::optional<Field> FindAnywhere(const std::string& key) const;

  // The first must be there. The second is 0 if it is null, or if nothing gives it.
  int64_t Size(const std::string& key) const;
  int64_t OptionalSize(const std::string& key) const;

  // Nothing if the family does not have this switch.
  std::optional<bool> Switch(const std::string& key) const;

  // One rank's part of the size under `key`.
  int64_t Divide(const std::string& key, int64_t size, int64_t ranks) const;

 private:
  Field top_, keys_;
  const ModelFamily& family_;
};

}  // namespace warptune
