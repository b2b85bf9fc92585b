#pragma once

#include "runtime/layout.h"
#include "warptune/internal/worker.pb.h"

namespace warptune {

// Between a file and the buffer at `data`. Both throw Unavailable if the file has gone, is too
// short, or is not the one that was meant.
void ReadElements(const internal::FilePart& part, const BufferLayout& layout, std::byte* data);
void WriteElements(const internal::FilePart& part, const BufferLayout& layout,
                   const std::byte* data);

// For a whole ArrayFile, which a manifest names.
void ReadArrayFile(const std::string& path, const BufferLayout& layout, std::byte* data);

}  // namespace warptune
