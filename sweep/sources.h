#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sweep/item.h"
#include "sweep/model_problems.h"

// Where a sweep's problems come from. The readers throw InvalidInput, with the file and the line.
namespace warptune {

using SweepNotes = std::function<void(const std::string&)>;

// A TOML or CSV file, or a model's name, folder or config, as docs/sweeps.md describes them. The
// template, dtype and options of `defaults` fill in what a file leaves open.
std::vector<SweepItem> ReadSweep(const std::string& name, const v1::Query& defaults,
                                 const ModelUse& use, Api& api, const SweepNotes& note);

std::vector<SweepItem> ReadSweepToml(const std::string& text, const std::string& file,
                                     const v1::Query& defaults, TemplateFinder& templates);
std::vector<SweepItem> ReadShapeTable(std::string_view text, const std::string& file,
                                      const v1::Query& defaults, TemplateFinder& templates,
                                      const SweepNotes& note);

// What lookups asked for in vain: one problem for each bucket of shapes that has no winner, the
// most valuable first. With a `template_name`, only of that.
std::vector<SweepItem> ListMissedItems(const std::string& template_name, Api& api,
                                       const SweepNotes& note);

}  // namespace warptune
