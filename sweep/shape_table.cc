#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "sweep/sources.h"
#include "tuner/formats/csv.h"
#include "tuner/formats/shape_text.h"
#include "tuner/manifest/formula.h"

namespace warptune {
namespace {

// "Compile timeout" is "compile_timeout". Dimensions and options are compared in this form too.
std::string HeadingKey(std::string_view heading) {
  const std::string key = Join(Split(Lower(heading), " _-"), "_");
  return key == "type" || key == "data_type" || key == "datatype" ? "dtype" : key;
}

// These may head the column of templates, or that of an option, as in `reduce`.
bool MayNameTemplate(std::string_view heading) {
  return HeadingKey(heading) == "op" || HeadingKey(heading) == "operation";
}

bool IsGeneralColumn(const std::string& key) {
  return key == "template" || key == "dtype" || key == "shape" ||
         std::ranges::count(SweepSettings(), key) > 0;
}

template <class Names>
const std::string* NameOfColumn(const Names& names, const std::string& heading) {
  auto found = std::ranges::find(names, heading);
  if (found == names.end()) found = std::ranges::find(names, HeadingKey(heading), HeadingKey);
  return found == names.end() ? nullptr : &*found;
}

// Spreadsheets write 4096 as 4096.0, 4,096, 4.096,00 or 4 096. A size is whole, which tells a
// thousands separator from a decimal one, unless just three zeros follow it.
int64_t SizeInCell(const std::string& cell) {
  if (const std::optional<int64_t> size = ParseInteger(cell)) return *size;
  std::vector<std::string> groups = Split(cell, "., '_\u202f\u2009\u2019");
  const bool fraction = groups.size() > 1 && cell.find_last_of(".,") != std::string::npos &&
                        cell.substr(cell.find_last_of(".,") + 1) == groups.back();
  if (fraction && groups.size() == 2 && groups[0].size() <= 3 && groups[1] == "000") {
    throw InvalidInput("'{}' could be {} or {}000; write it without a separator", cell, groups[0],
                       groups[0]);
  }
  // In 1,024,000 the last separator is like the first, and so no decimal one.
  if (fraction && groups.back().find_first_not_of('0') == std::string::npos &&
      std::ranges::count(cell, cell[cell.find_last_of(".,")]) == 1) {
    groups.pop_back();
  }
  const auto is_triple = [](const std::string& group) { return group.size() == 3; };
  const bool grouped = !groups.empty() && cell.starts_with(groups[0]) &&
                       (groups.size() == 1 || (groups[0].size() <= 3 && groups[0][0] != '0')) &&
                       std::all_of(groups.begin() + 1, groups.end(), is_triple);
  if (const auto size = grouped ? ParseInteger(Join(groups, "")) : std::nullopt) return *size;
  const bool scientific = Lower(cell).find("e+") != std::string::npos;
  throw InvalidInput("expected a whole number, got '{}'{}", cell,
                     scientific ? ", which may have been rounded; save all of its digits" : "");
}

// A spreadsheet's errors start with # too, and a row that has one must not vanish.
bool IsCommentRow(const CsvRow& row) {
  const std::string& first = row.cells.front();
  const bool error = first == "#N/A" || (first.find(' ') == std::string::npos &&
                                         (first.ends_with('!') || first.ends_with('?')));
  return first.starts_with('#') && !error;
}

// Whether the last problem's sizes are the sums of all the others'. Those of one proportion, such
// as the cubes of 1024, 2048 and 3072, often add up by chance.
bool EndsInSums(const std::vector<SweepItem>& items) {
  const auto& last = items.back().request.query().shape();
  std::map<std::string, double> sums;
  bool proportional = true;
  for (size_t i = 0; i + 1 < items.size(); ++i) {
    std::set<double> ratios;
    for (const auto& [name, size] : items[i].request.query().shape()) {
      if (!last.contains(name)) return false;
      sums[name] += static_cast<double>(size);
      if (size != 0) ratios.insert(static_cast<double>(last.at(name)) / static_cast<double>(size));
    }
    proportional = proportional && ratios.size() <= 1;
  }
  return !proportional && std::ranges::all_of(sums, [&](const auto& sum) {
    return sum.second == static_cast<double>(last.at(sum.first));
  });
}

class ShapeTable {
 public:
  ShapeTable(CsvRow header, const std::string& file, v1::Query defaults, TemplateFinder& templates)
      : written_header_(header.cells),
        header_(std::move(header)),
        file_(file),
        defaults_(std::move(defaults)),
        templates_(templates) {
    NameTemplateColumn();
    std::set<std::string> seen;
    for (const std::string& heading : header_.cells) {
      if (!heading.empty() && !seen.insert(Key(heading)).second) {
        throw Location{file, header_.line, heading}.Complain("there are two such columns");
      }
    }
    if (!seen.contains("template") && defaults_.template_name().empty()) {
      defaults_.set_template_name(GuessTemplate());
    }
  }

  SweepItem Read(const CsvRow& row) {
    SweepItem item{.origin = fmt::format("{}:{}", file_, row.line)};
    v1::Query& query = *item.request.mutable_query() = defaults_;
    const Location where{file_, row.line};
    const size_t named =
        std::ranges::find(header_.cells, "template", HeadingKey) - header_.cells.begin();
    if (named < std::min(row.cells.size(), header_.cells.size()) && !row.cells[named].empty()) {
      query.set_template_name(row.cells[named]);
    }
    if (query.template_name().empty()) throw where.Complain("the row names no template");
    const v1::TemplateSummary& source =
        *where.Blame([&] { return &templates_.Find(query.template_name()); });

    for (size_t i = 0; i < row.cells.size(); ++i) {
      if (row.cells[i].empty()) continue;
      if (i >= header_.cells.size()) {
        throw where.Complain(
            fmt::format("cell {} has no heading; a comma inside a cell needs quotes", i + 1));
      }
      Location{file_, row.line, header_.cells[i]}.Blame(
          [&] { ReadCell(header_.cells[i], row.cells[i], source, item.request); });
    }
    where.Blame([&] { SpellAs(source, query); });
    return item;
  }

  // By its first text, but for settings and options: a template or a reduction could be called
  // "sum".
  RowLabel LabelOf(const CsvRow& row, const std::set<std::string>& option_keys) const {
    for (size_t i = 0; i < std::min(row.cells.size(), header_.cells.size()); ++i) {
      const std::string key = HeadingKey(header_.cells[i]);
      const bool text = row.cells[i].find_first_not_of("0123456789., ") != std::string::npos;
      if (text && !IsGeneralColumn(key) && !option_keys.contains(key)) {
        return ClassifyRowLabel(row.cells[i]);
      }
    }
    return RowLabel::kPlain;
  }

  bool RepeatsHeader(const CsvRow& row) const { return row.cells == written_header_; }
  const std::set<std::string>& ignored() const { return ignored_; }

 private:
  void NameTemplateColumn() {
    const auto column = std::ranges::find_if(header_.cells, MayNameTemplate);
    if (column == header_.cells.end()) return;
    const std::string& given = defaults_.template_name();
    const bool is_option =
        std::ranges::count(header_.cells, "template", HeadingKey) > 0 ||
        (!given.empty() && NameOfColumn(templates_.Find(given).options(), *column));
    if (!is_option) *column = "template";
  }

  // A template may have both an `n` and an `N`.
  static std::string Key(const std::string& heading) {
    return IsGeneralColumn(HeadingKey(heading)) ? HeadingKey(heading) : heading;
  }

  // The one with the most of its dimensions among the columns. M, N and K are gemm's by custom.
  std::string GuessTemplate() const {
    std::multimap<std::ptrdiff_t, std::string, std::greater<>> by_matches;
    for (const v1::TemplateSummary& each : templates_.Installed()) {
      const auto matches = [&](const std::string& cell) {
        return NameOfColumn(each.shape(), cell) != nullptr;
      };
      by_matches.emplace(std::ranges::count_if(header_.cells, matches), each.name());
    }
    const std::ptrdiff_t most = by_matches.begin()->first;
    std::vector<std::string> names;
    for (const auto& [matches, name] : by_matches) {
      if (matches == most) names.push_back(name);
    }
    if (most >= 3 && std::ranges::count(names, "gemm") > 0) return "gemm";
    if (most >= 2 && names.size() == 1) return names.front();
    throw Location{file_, header_.line}.Complain(
        "the columns do not tell which template is meant; give --template, or a template column");
  }

  void ReadCell(const std::string& heading, const std::string& cell,
                const v1::TemplateSummary& source, v1::TuneRequest& request) {
    v1::Query& query = *request.mutable_query();
    const std::string key = HeadingKey(heading);
    if (const std::string* dimension = NameOfColumn(source.shape(), heading)) {
      if (!query.mutable_shape()->insert({*dimension, SizeInCell(cell)}).second) {
        throw InvalidInput("{} is given twice", *dimension);
      }
    } else if (const std::string* option = NameOfColumn(source.options(), heading)) {
      (*query.mutable_options())[*option] = cell;
    } else if (key == "shape") {
      ParseShape(cell, query);
    } else if (key == "dtype") {
      query.set_dtype(cell);
    } else if (!IsGeneralColumn(key)) {
      ignored_.insert(heading.empty() ? "(no heading)" : heading);
    } else if (key != "template") {
      const bool whole = key == "budget" || key == "alignment" || key == "seed";
      ApplySetting(key, whole ? std::to_string(SizeInCell(cell)) : cell, request);
    }
  }

  std::vector<std::string> written_header_;
  CsvRow header_;
  const std::string& file_;
  v1::Query defaults_;
  TemplateFinder& templates_;
  std::set<std::string> ignored_;
};

}  // namespace

std::vector<SweepItem> ReadShapeTable(std::string_view text, const std::string& file,
                                      const v1::Query& defaults, TemplateFinder& templates,
                                      const SweepNotes& note) {
  const std::vector<v1::TemplateSummary> likely =
      defaults.template_name().empty() ? templates.Installed()
                                       : std::vector{templates.Find(defaults.template_name())};
  std::set<std::string> keys, option_keys;
  for (const v1::TemplateSummary& each : likely) {
    for (const std::string& dimension : each.shape()) keys.insert(HeadingKey(dimension));
    for (const std::string& option : each.options()) option_keys.insert(HeadingKey(option));
  }
  const auto is_known = [&](const std::string& heading) {
    const std::string key = HeadingKey(heading);
    return IsGeneralColumn(key) || MayNameTemplate(key) || keys.contains(key) ||
           option_keys.contains(key);
  };
  const auto count_known = [&](const auto& cells) {
    return std::ranges::count_if(cells, is_known);
  };
  const auto found = FindCsvTable(text, file, count_known, kMaxSweepItems + 1);
  if (!found) {
    throw InvalidInput(
        "{} has no header that names a template's dimensions, such as M,N,K. For a template of "
        "your own, give --template",
        file);
  }

  ShapeTable table(found->rows.front(), file, defaults, templates);
  std::vector<SweepItem> items;
  RowLabel last_label = RowLabel::kPlain;
  for (const CsvRow& row : found->rows) {
    if (table.RepeatsHeader(row) || IsCommentRow(row)) continue;
    const RowLabel label = table.LabelOf(row, option_keys);
    if (label == RowLabel::kTotal) {
      note(fmt::format("{}:{}: left out a row of totals", file, row.line));
      continue;
    }
    items.push_back(table.Read(row));
    last_label = label;
  }
  if (items.size() > 2 && (last_label == RowLabel::kStatistic || EndsInSums(items))) {
    throw InvalidInput(
        "{}: the last row seems to sum up the others; remove it, or move it up if it is a problem",
        items.back().origin);
  }
  if (!table.ignored().empty()) {
    note(fmt::format("{}: ignored columns that the template has no use for: {}", file,
                     Join(table.ignored())));
  }
  return items;
}

}  // namespace warptune
