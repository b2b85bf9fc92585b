#pragma once

#include <string>
#include <string_view>

#include "tuner/formats/translation.h"
#include "tuner/manifest/template.h"

namespace warptune {

// T1 is the JSON in which Kernel Tuner, KTT and BAT describe a tuning problem. warptune translates
// it into a native manifest. Each of these throws InvalidInput, with the T1 file's line and field.

enum class T1Outputs { kVerified, kUnverified };

// After a T1 file's path, this names the same problem with outputs that are not compared. As a part
// of the name, it reaches whichever process reads the file.
inline constexpr std::string_view kUnverifiedSuffix = "#unverified";

// Whether a TEMPLATE is a file that holds JSON, or is named as if it did.
bool IsT1File(const std::string& name);

// Only the parameters and the constraints, so it needs no source, and refuses no language.
SpaceSpec ReadT1Space(const std::string& name);

// For a manifest in `destination`, a folder.
Translation TranslateT1(const fs::path& file, const fs::path& destination, T1Outputs outputs);

// Loads whatever a TEMPLATE can be: a T1 file, or what LoadTemplate takes.
Template OpenTemplate(const std::string& name);

}  // namespace warptune
