// What the tuner has to know about the emulator's messages.
#pragma once

#include <string>
#include <string_view>

#include "tuner/manifest/problem.h"

namespace warptune {

// Whether a failure's message says that the emulator lacks something, and so nothing of the kernel.
bool IsBeyondEmulator(std::string_view message);

// A binary is shared by all copies of a template, so it cannot know where its sources are. This
// puts the paths of the problem's own files into a message from an emulated device.
void NameRealFiles(const Problem& problem, std::string& message);

}  // namespace warptune
