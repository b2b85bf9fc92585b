#pragma once

#include <string>

#include "tuner/formats/translation.h"
#include "tuner/manifest/template.h"

namespace warptune {

// T1 is the JSON in which Kernel Tuner, KTT and BAT describe a tuning problem. warptune translates
// it into a native manifest. Each of these throws InvalidInput, with the T1 file's line and field.

// Whether a TEMPLATE is a file that holds JSON, or is named as if it did.
bool IsT1File(const std::string& name);

// Only the parameters and the constraints, so it needs no source, and refuses no language.
SpaceSpec ReadT1Space(const fs::path& file);

// For a manifest in `destination`, a folder.
Translation TranslateT1(const fs::path& file, const fs::path& destination);

// Loads whatever a TEMPLATE can be: a T1 file, or what LoadTemplate takes.
Template OpenTemplate(const std::string& name);

}  // namespace warptune
