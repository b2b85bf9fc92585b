#pragma once

#include <optional>

#include "db/store.h"
#include "server/pages/page_json.h"
#include "tuner/manifest/template.h"

namespace warptune::pages {

// In these, `source` is the context's template if this host has it, and otherwise null.

// A context in the words that the page lists it by. With the template, dimensions are in its order,
// and whatever has its default is left out.
struct Label {
  std::string template_name, shape, dtype, options, device, toolchain;
  bool emulated;

  Label(const v1::Context& context, const Template* source);

  Json ToJson() const;

  // What a Filter searches.
  std::string Words() const;
};

// Admits the labels that have all of its words, in any case. A word such as "M=64" must be whole.
// The page's script filters by the same rule.
class Filter {
 public:
  explicit Filter(std::string_view text);

  bool admits_all() const { return needles_.empty(); }
  bool Admits(const std::string& words) const;

 private:
  std::vector<std::string> needles_;
};

// How a context's races came out.
struct Outcome {
  std::optional<v1::Race> race;  // the one that decides
  bool stale = false;            // its winner's kernel has changed, or it relied on a revoked node

  Outcome(Store& store, const std::string& context_key, const v1::Context& context,
          const Template* source);

  // The winner, its time and the default's, and the work that the problem takes.
  Json ToJson(const v1::Context& context, const std::shared_ptr<const Template>& source) const;
};

}  // namespace warptune::pages
