#pragma once

#include <optional>
#include <string>
#include <string_view>

// NVRTC and hiprtc have no standard library, and only CUDA has CUDA's headers.
namespace warptune {

// The text of a header that does for kernels, on every backend, what the one of this name does
// under nvcc. Nothing if there is none.
std::optional<std::string> StandInFor(std::string_view header);

// Whether the header belongs to one of the CUDA toolkit's template libraries.
bool IsToolkitLibrary(std::string_view header);

// Whether the header is a well-known one that only host code can use.
bool IsHostHeader(std::string_view header);

}  // namespace warptune
