#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "db/misses.h"
#include "server/lookup/lookup.h"

namespace warptune {

// Counts lookups whose problem needs tuning. Counting touches no file. Thread-safe.
class MissCounter {
 public:
  explicit MissCounter(Database& database) : database_(database) {}
  ~MissCounter() { Flush(); }

  void Count(const Answer& answer);

  // Stores the counts so far. If the database cannot be written, they wait for the next time.
  void Flush();

  // A number that grows whenever misses for this kind of device are stored.
  uint64_t Flushes(const std::string& device_key);

 private:
  Database& database_;
  std::mutex flushing_;
  std::mutex mutex_;
  MissesByContext unstored_;
  std::map<std::string, uint64_t> flushes_;
};

// Null if this node lacks it, as a hub may.
std::shared_ptr<const Template> TemplateOf(const v1::Miss& miss, Catalog& catalog);

// Whether it has a winner, and its search is not unfinished. With a `source`, only a winner of its
// present kernels counts.
bool IsTuned(const std::string& context_key, const v1::Context& context, const Template* source,
             Store& store);

// Every node's stored misses that are not tuned yet, the most frequent first: those of one
// template, or all if the name is empty.
std::vector<v1::Miss> OpenMisses(const std::string& template_name, Store& store, Catalog& catalog);

}  // namespace warptune
