#pragma once

#include <string>

namespace warptune {

// Checks that `text` is a function's name and nothing more, such as `ns::scale<float, 2 * BLOCK>`,
// and gives it with regular spacing. Throws InvalidInput.
std::string ParseEntryName(const std::string& text);

}  // namespace warptune
