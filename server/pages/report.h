#pragma once

#include "proto/api.h"
#include "server/catalog.h"
#include "server/pages/ceiling_store.h"
#include "server/pages/miss_values.h"

namespace warptune::pages {

// Finds the built-in and installed templates. A stored name may be another node's word, so it is
// never opened as a path.
TemplateFinder InstalledTemplates(Catalog& catalog);

// What the page shows of a home, as the three kinds of JSON text that its script asks for. It only
// reads. Thread-safe, if its sources are.
class Report {
 public:
  struct Sources {
    Api& service;  // for this host's devices
    Api* daemon;   // for jobs and misses; null if none answers
    Store& store;
    TemplateFinder templates;
    CeilingStore ceilings;
    // Gets a device of this host whose ceilings a roofline needs, and the store lacks. It may
    // measure them, and otherwise says why not.
    std::function<std::string(const v1::Device&)> unmeasured;
    ModelFinder models;
  };

  explicit Report(Sources sources) : sources_(std::move(sources)) {}

  // Devices, jobs, misses and models; the last three of one template, if it is named.
  std::string Status(const std::string& template_name = "");

  Listing List(const Choice& choice) { return index_.List(choice); }
  static std::string Problems(const Choice& choice, const Listing& listing);

  // Throws NotFound.
  std::string Problem(const std::string& key);

 private:
  Json LabelJson(const v1::Context& context) const;
  Json DevicesJson() const;
  Json JobsJson(const std::string& template_name) const;
  Json MissesJson(const v1::ListMissesResponse& misses, const ModelFinder& models) const;
  Json ModelsJson(const std::string& template_name, const v1::ListMissesResponse& misses,
                  const ModelFinder& models) const;
  Json RoofJson(const v1::Context& context) const;

  const Sources sources_;
  ProblemIndex index_{sources_.store, sources_.templates};
};

}  // namespace warptune::pages
