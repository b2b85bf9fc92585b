#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warptune {

struct CsvRow {
  int line;
  std::vector<std::string> cells;  // trimmed
};

// The rows that are not blank. Throws InvalidInput, with the line, for a quote that is left open.
std::vector<CsvRow> ParseCsv(std::string_view text, char delimiter, const std::string& file,
                             int first_line);

// A cell that a spreadsheet shows as this text, and never takes for a formula. ParseCsv undoes it.
std::string CsvText(std::string_view text);

}  // namespace warptune
