#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "base/files.h"
#include "warptune/internal/worker.pb.h"

namespace warptune {

// Compiled code on disk, by build key. Entries carry a version and a checksum and appear by rename,
// so any number of threads and processes can share the folder. When it outgrows its bound, the
// entries that were used least recently go.
class BinaryCache {
 public:
  BinaryCache(fs::path folder, uint64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  // A damaged entry is a miss.
  std::optional<internal::Binary> Get(const std::string& key) const;

  // Cheap, and so only a hint: Get() may still miss.
  bool Has(const std::string& key) const;

  // Failing to store is no error, since the caller has the code.
  void Put(const std::string& key, const internal::Binary& binary);

 private:
  void Trim();

  fs::path folder_;
  uint64_t max_bytes_;
  std::mutex mutex_;
  uint64_t room_bytes_ = 0;  // what may be added before the folder is measured again
};

}  // namespace warptune
