#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "db/database.h"
#include "db/fact_row.h"

namespace warptune {

struct StoredContext {
  std::string key;
  v1::Context context;
};

// The facts that this node knows. Thread-safe.
class Store {
 public:
  explicit Store(fs::path path) : database_(std::move(path)) {}

  Database& database() { return database_; }
  const fs::path& path() const { return database_.path(); }

  // Creates or migrates the file now, and throws if it is unusable.
  void Open();

  // This node's name in the facts that it originates. It changes, with the epoch, if it is revoked
  // or turns out to be a clone's too.
  std::string Origin();

  // The origins that have been revoked.
  std::set<std::string> Revoked();

  // Stamps the fact with this node's name and next sequence number. It is durable on return.
  v1::FactId Append(const std::string& context_key, const v1::Context& context, v1::Fact fact);

  struct Batch {
    StoredContext context;
    std::vector<v1::Fact> facts;
  };

  // Appends, in one transaction, each fact whose `identity` no other in its context has. Returns
  // how many that is.
  size_t AppendNew(std::vector<Batch> batches,
                   const std::function<std::string(const v1::Fact&)>& identity);

  // In the order of their arrival.
  std::vector<v1::Fact> Facts(const std::string& context_key, FactKind kinds);

  // Those of one template, or all if the name is empty; but none that has only verifications.
  std::vector<StoredContext> Contexts(const std::string& template_name);

 private:
  Database database_;
};

}  // namespace warptune
