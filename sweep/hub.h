#pragma once

#include <string>

#include "tuner/formats/text_file.h"

namespace warptune {

// Whether it can name a model on Hugging Face's hub, and is unlikely to be a mistyped path.
bool IsHubName(const std::string& name);

// The model's config.json, from Hugging Face's cache or else from its hub. It leaves the cache as
// it is. Throws InvalidInput, or Unavailable if the hub cannot be reached.
TextFile ReadHubConfig(const std::string& name);

}  // namespace warptune
